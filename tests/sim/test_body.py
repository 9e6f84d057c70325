"""The kernels against plain geometry."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from kheperad.api import OPTICS, Arena, Box, KheperaError, Lamp, Physics, Post, Wall
from kheperad.robots.kteam.models import KHEPERA
from kheperad.sensors.proximity import INFRARED, ring_of
from kheperad.sim.scenes import segment_rows
from kheperad.sim.single import SimulatedBody

EXACT = Physics(lag_s=0, speed_noise=0, sensor_noise=0)
CLUTTER = Arena(
    boxes=(Box((150, 200), (200, 150)),), posts=(Post((350, 450), 60),), walls=(Wall((300, 0), (300, 150)),)
)


def body(pose=None, physics=EXACT, arena=Arena(), seed=0, camera="paper"):  # noqa: B008
    sensors = "proximity", "ambient", "pixels"
    return SimulatedBody(KHEPERA.robot(OPTICS[camera]), sensors, arena, physics, np.random.default_rng(1), seed, pose)


def nearest_points(arena, x, y):
    for ax, ay, ux, uy, length, *_ in segment_rows(arena):
        along = min(max((x - ax) * ux + (y - ay) * uy, 0), length)
        yield ax + along * ux - x, ay + along * uy - y


def test_it_follows_the_arc_that_its_wheels_imply():
    robot = body((250, 200, 0))
    for _ in range(20):
        robot.advance((40, 80), 0.1)
    angle, radius = 2 * 40 / 53, 60 / (40 / 53)
    expected = 250 + radius * math.sin(angle), 200 + radius * (1 - math.cos(angle)), math.degrees(angle)
    assert robot.pose() == pytest.approx(expected, abs=0.02)


def test_wheels_lag_their_command():
    robot = body((250, 300, 0), Physics(lag_s=0.05, speed_noise=0))
    assert robot.advance((80, 80), 0.05)[0] == pytest.approx(80 * 0.05 / math.e, rel=1e-4)


def test_a_wall_stalls_it_without_sliding_and_it_can_still_turn_and_leave():
    robot = body((460, 300, 45), Physics())
    for _ in range(10):
        robot.advance((80, 80), 0.1)
    stalled = robot.pose()
    assert robot.advance((80, 72), 0.1) == pytest.approx((0, 0), abs=1e-3)
    assert (robot.pose(), robot.sense("speeds"), robot.collisions) == (pytest.approx(stalled, abs=1e-3), [0, 0], 1)
    assert stalled[0] == pytest.approx(500 - 27.5, abs=0.01)
    assert robot.advance((-8, 80), 0.1)[1] == pytest.approx(0.56, abs=0.05)  # a spin, at the slower wheel's pace
    for wheels in [(-80, 80)] * 8 + [(80, 80)] * 5:
        robot.advance(wheels, 0.1)
    assert robot.pose()[0] < 450


def test_no_speed_takes_it_through_or_into_anything():
    robot, random = body(arena=CLUTTER, physics=Physics()), np.random.default_rng(0)
    for wheels in random.uniform(-600, 1016, (3000, 2)):
        robot.advance(tuple(wheels), 0.1)
        x, y, _ = robot.pose()
        assert min(math.hypot(*offset) for offset in nearest_points(CLUTTER, x, y)) > 27
        assert 0 < x < 500 and 0 < y < 600 and not (50 < x < 250 and 125 < y < 275)
    assert robot.collisions > 50


def test_random_starts_cover_the_free_floor_only():
    x, y, heading = np.array([body(arena=CLUTTER, seed=seed).pose() for seed in range(300)]).T
    assert not ((abs(x - 150) < 100) & (abs(y - 200) < 75)).any() and np.hypot(x - 350, y - 450).min() > 80
    assert np.histogram(heading, 4, (-180, 180))[0].min() > 50
    with pytest.raises(KheperaError, match="no room"):
        body(arena=Arena(50, 50))


@pytest.mark.parametrize("name", INFRARED)
def test_infrared_follows_its_formula(name):
    fit, lit = INFRARED[name], 0
    for seed in range(60):
        robot = body(arena=CLUTTER, seed=seed, physics=Physics(name, sensor_noise=0))
        x, y, heading = robot.pose()
        for bearing, gain, floor, value in zip(
            KHEPERA.bearings_deg, fit.gains, fit.floors, robot.sense("proximity"), strict=True
        ):
            signal = 0
            for dx, dy in nearest_points(CLUTTER, x, y):
                facing = math.cos(math.atan2(dy, dx) - math.radians(heading + bearing))
                gap = math.hypot(dx, dy) - 27.5 + fit.beam * 27.5 * (1 - facing)
                signal = max(signal, facing * (max(0, 1 - gap / fit.reach_mm) / (1 + gap / fit.knee_mm)) ** 2)
            assert value == pytest.approx(min(1, floor + gain * signal), abs=0.001)
            lit += signal > 0
    assert lit > 50


def test_a_pixel_is_the_mean_of_the_wall_that_it_sees():
    arena = Arena(stripes=False, dark_mm=((500 + 300, 500 + 600),))  # the upper half of the right-hand wall
    assert body((250, 300, 0), arena=arena, camera="k213").sense("pixels") == [0] * 32 + [1] * 32
    straddling = body((250, 300, -OPTICS["paper"].bearing_deg(7)), arena=arena).sense("pixels")
    assert straddling[6:9] == pytest.approx([0, 0.5, 1], abs=0.03)


def test_ambient_sensors_see_the_lamp_on_its_side():
    light = body((250, 300, 0), arena=Arena(lamp=Lamp((250, 550)))).sense("ambient")
    assert light[0] == pytest.approx(0.5 * math.sin(math.radians(69)), abs=0.002)
    assert light[3:7] == [0, 0, 0, 0]


def test_each_wheel_has_its_gain():
    robot = body((250, 300, 0), replace(EXACT, wheel_gains=(0.9, 1.05)))
    assert robot.advance((80, 80), 0.1) == pytest.approx((7.2, 8.4))


@pytest.mark.parametrize("slides", [False, True])
@pytest.mark.parametrize("slips", [False, True])
def test_what_a_wall_leaves_of_the_motion_and_what_the_encoders_tell(slips, slides):
    robot = body((472.5, 200, 60), replace(EXACT, wheels_slip=slips, slides=slides))
    rolled = np.sum([robot.advance((80, 80), 0.1) for _ in range(10)], axis=0)
    along = 80 * math.sin(math.radians(60)) * slides
    assert robot.pose() == pytest.approx((472.5, 200 + along, 60), abs=0.05)
    told = 80 if slips else along * math.sin(math.radians(60))
    assert rolled == pytest.approx([told] * 2, abs=0.1) and robot.sense("speeds") == pytest.approx([told] * 2, abs=7.9)
    assert robot.collisions == 1


def test_a_body_that_slides_never_enters_a_wall():
    arena = Arena(posts=CLUTTER.posts, walls=(Wall((0, 0), (500, 200)), Wall((300, 300), (300, 450))))
    robot, random = body((250, 250, 0), Physics(slides=True), arena), np.random.default_rng(3)
    for wheels in np.repeat(random.uniform(100, 250, (60, 2)), 15, axis=0):
        robot.advance(tuple(wheels), 0.1)
        assert min(math.hypot(*point) for point in nearest_points(arena, *robot.pose()[:2])) > 27.45
    assert robot.collisions > 5


def test_a_measured_ring_and_camera_replace_the_model_s():
    own = {"gains": (0, 0, 0.5, 0, 0, 0, 0, 0), "floors": (0.1,) * 8, "bearings_deg": (0,) * 8, "knee_mm": (20,) * 8}
    ring = replace(ring_of(KHEPERA.robot(), EXACT), reach_mm=(100,) * 8, **own)
    robot = body((452.5, 300, 0), replace(EXACT, proximity=ring, black=0.2, white=0.6), camera="k213")
    assert robot.sense("proximity") == pytest.approx([0.1, 0.1, 0.1 + 0.5 * 0.4**2, *[0.1] * 5], abs=1e-3)
    assert (min(robot.sense("pixels")), max(robot.sense("pixels"))) == pytest.approx((0.2, 0.6), abs=1e-3)
