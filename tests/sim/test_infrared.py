import numpy as np
import pytest

from kheperad.api import Arena, Inputs, KheperaError, Needs, Physics
from kheperad.robots.kteam.models import MODELS
from kheperad.sensors.proximity import ring_of
from kheperad.sim.single import SimulatedBody

QUIET = Physics(sensor_noise=0)


@pytest.mark.parametrize(
    ("model", "shares"),
    [
        ("epuck", {0.01: 0.45, 15: 0.15, 30: 0.06}),
        ("khepera3", {20: 0.55, 40: 0.15, 80: 0.03}),
        ("khepera4", {40: 0.8, 80: 0.27, 150: 0.18}),
    ],
)
def test_each_model_sees_a_wall_ahead_as_its_source_has_it(model, shares):
    robot, random = MODELS[model].robot(), np.random.default_rng(0)
    for gap_mm, share in shares.items():
        pose = 1000 - robot.diameter_mm / 2 - gap_mm, 500, 0
        body = SimulatedBody(robot, ("proximity",), Arena(1000, 1000), QUIET, random, 1, pose)
        assert max(body.sense("proximity")) == pytest.approx(share, abs=0.025)


def test_a_kheperas_curve_cannot_be_chosen_for_a_robot_that_has_its_own():
    with pytest.raises(KheperaError, match="has its own"):
        ring_of(MODELS["epuck"].robot(), Physics(infrared="khepera2"))


@pytest.mark.parametrize("model", ["epuck", "khepera3", "khepera4"])
def test_a_kheperas_controller_gets_nothing_in_the_open_and_full_scale_near_a_wall(model):
    robot = MODELS[model].robot()
    channel = Inputs(Needs(("proximity",), khepera_ring=True), robot).channels["proximity"]
    for gap_mm, wanted in ((14, 1023), (300, 0)):
        pose = 1000 - robot.diameter_mm / 2 - gap_mm, 500, 0
        body = SimulatedBody(robot, ("proximity",), Arena(1000, 1000), QUIET, np.random.default_rng(0), 1, pose)
        counts = tuple(round(value * robot.proximity_max) for value in body.sense("proximity"))
        assert max(channel.sample(counts).raw) == pytest.approx(wanted, abs=1)
