"""The robots that are supported. docs/robots.md says how far each figure has been checked."""

from kheperad.api import KHEPERA_BEARINGS_DEG
from kheperad.errors import KheperaError, unknown
from kheperad.protocol.model import Model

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
)

MODELS = {model.name: model for model in (KHEPERA,)}


def model_named(name: str) -> Model:
    if name.lower() not in MODELS:
        raise KheperaError(unknown("model", name, MODELS))
    return MODELS[name.lower()]
