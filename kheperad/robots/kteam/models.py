"""The robots that are supported. docs/robots.md says how far each figure has been checked.

The infrared curves are least-squares fits. docs/simulator.md has their basis.
"""

from dataclasses import replace

from kheperad.api import KHEPERA_BEARINGS_DEG
from kheperad.api.driver import Battery
from kheperad.api.robot import Infrared
from kheperad.robots.kteam.command import command
from kheperad.robots.kteam.model import Model

KHEPERA = Model(
    name="khepera",
    title="Khepera I or II",
    bauds=(38400, 9600, 19200, 57600, 115200),
    stop_bits=2,
    bearings_deg=KHEPERA_BEARINGS_DEG,
    proximity_max=1023,
    proximity_reach_mm=50,
    ambient_dark=500,
    speed_unit_mm_s=8,
    speed_limit=127,
    counter_step_mm=0.08,
    wheelbase_mm=53,
    diameter_mm=55,
    floor_mm=((0.0, 0.0),),
    takes_turrets=True,
)

_KOALA_SIDE_DEG = (6.0, 11.0, 17.0, 46.0, 90.0, 90.0, 135.0, 180.0)
KOALA = Model(
    name="koala",
    title="Koala",
    bauds=(38400, 9600, 19200, 57600, 115200),
    stop_bits=2,
    bearings_deg=(*_KOALA_SIDE_DEG, *(-bearing for bearing in _KOALA_SIDE_DEG)),
    proximity_max=1023,
    proximity_reach_mm=250,
    ambient_dark=500,
    speed_unit_mm_s=4.5,
    speed_limit=127,
    counter_step_mm=0.045,
    wheelbase_mm=290,
    diameter_mm=320,
    battery=Battery(command("S", 1, 0, 99999), (1.0,), "mAh", low=300),
)

KHEPERA3 = Model(
    name="khepera3",
    title="Khepera III",
    bauds=(115200,),
    stop_bits=1,
    bearings_deg=(128.0, 75.0, 42.0, 13.0, -13.0, -42.0, -75.0, -128.0, 180.0),
    proximity_max=4095,
    proximity_reach_mm=200,
    infrared=Infrared(gain=7.34, reach_mm=200, knee_mm=10.0, beam_mm=94),
    ambient_dark=4095,
    speed_unit_mm_s=1 / 218.72,
    speed_limit=43000,
    counter_step_mm=0.03068,
    wheelbase_mm=88.5,
    diameter_mm=130,
    floor_mm=((45.0, -10.0), (45.0, 10.0)),
    floor_max=4095,
    floor_sensors=2,
    stamps_readings=True,
    size_prefix=b"l",  # it drops each number's first character, so `D,-5000,-5000` would drive forward
    counters_letter="R",  # `H` overwrites its PID gains
    led_letter="K",  # `L` drives its motors
    pipelines=False,
    battery=Battery(command("V,0", 2, 0, 9999), (1.0, 1e-4), "V", low=6.8),
)
KHEPERA3_BEFORE_3_0 = replace(KHEPERA3, speed_unit_mm_s=1 / 144.01, counter_step_mm=0.04629)

KHEPERA4 = Model(
    name="khepera4",
    title="Khepera IV",
    bauds=(115200,),
    stop_bits=1,
    bearings_deg=(135.0, 90.0, 45.0, 0.0, -45.0, -90.0, -135.0, 180.0),
    proximity_max=1023,
    proximity_reach_mm=200,
    infrared=Infrared(gain=11.1, reach_mm=200, knee_mm=17.3, beam_mm=102, floor=0.15, floor_noise=0.01),
    ambient_dark=1023,
    speed_unit_mm_s=0.6781,
    speed_limit=1200,
    counter_step_mm=0.006781,
    wheelbase_mm=105.4,
    diameter_mm=140,
    floor_mm=((0.0, 54.0), (60.0, 12.0), (60.0, -12.0), (0.0, -54.0)),
    floor_sensors=4,
    counters_letter="R",
    led_letter="K",
    leds=3,
    colour_leds=True,
    pipelines=False,
    battery=Battery(command("V,0", 1, 0, 9999), (1e-3,), "V", low=6.8),
)

EPUCK = Model(
    name="epuck",
    title="e-puck",
    bauds=(115200,),
    stop_bits=1,
    bearings_deg=(-17.0, -46.0, -90.0, -151.0, 151.0, 90.0, 46.0, 17.0),
    proximity_max=4095,
    proximity_reach_mm=40,
    infrared=Infrared(gain=0.606, reach_mm=70, knee_mm=38.0, beam_mm=86, floor=0.015),
    ambient_dark=4095,
    speed_unit_mm_s=0.129,
    speed_limit=1000,
    counter_step_mm=0.129,
    wheelbase_mm=52,
    diameter_mm=72,
    floor_mm=((30.0, 10.0), (30.0, 0.0), (30.0, -10.0)),
    floor_extension=command("M", 3, 0, 1023),
    counters_letter="Q",  # `R` reboots it
    counter_bits=16,
    leds=8,
    measures_speeds=False,
    before_stop=b"\0\n",  # a stray high byte puts it in binary mode, and only a zero ends that
)
EPUCK_WITH_10_VALUES = replace(EPUCK, extra_values=2)
EPUCK2 = replace(EPUCK, title="e-puck2", counter_bits=32, most_zoom=4)

MODELS = {model.name: model for model in (KHEPERA, KOALA, KHEPERA3, KHEPERA4, EPUCK)}
VARIANTS = {
    "khepera3": {"before-3.0": KHEPERA3_BEFORE_3_0},
    "epuck": {"e-puck2": EPUCK2, "ten-values": EPUCK_WITH_10_VALUES, "turned": EPUCK},
}
"""The builds that a virtual robot can be."""
