import json

import pytest

from tests.rig import scripted

STEADY = ("--lockstep", "--set", "physics.speed_noise=0", "--set", "physics.lag_s=0")


@pytest.mark.parametrize(
    ("left", "right", "fitness", "expected"),
    [(16, 64, "explicit", 0.6), (16, 64, "implicit", 1.0), (80, -80, "explicit", 0.3), (0, 0, "explicit", 0.5)],
)
def test_fitness_is_that_of_the_measured_speeds(rig, left, right, fitness, expected):
    robot, daemon = rig.pair(*STEADY, "--pose", "250,300,0", reset="scripted")
    options = [f"--option=left={left}", f"--option=right={right}", "--fitness", fitness]
    result = json.loads(daemon.ctl("evaluate", "scripted", *options, "--seconds", "2", "--json").stdout)
    assert result["fitness"] == pytest.approx(expected)
    assert [(epoch["cycles"], epoch["reset_cycles"]) for epoch in result["epochs"]] == [(20, 10)] * 2
    assert daemon.status().state == "idle" and robot.stopped()


def test_pushing_a_wall_scores_as_standing_still(rig):
    _, daemon = rig.pair(*STEADY, "--pose", "250,300,0")
    epoch = daemon.client().evaluate(scripted(left=80, right=80), epochs=1, trace=True).epochs[0]
    driving_cycles = (500 - 27.5 - 250 - 80) / 8
    assert epoch.fitness == pytest.approx(0.5 + 0.5 * driving_cycles / 300, abs=0.003)
    assert (epoch.trace[-1].command_mm_s, epoch.trace[-1].speeds_mm_s) == ((80, 80), (0, 0))


def test_the_reset_goes_on_while_a_sensor_is_saturated(rig):
    _, daemon = rig.pair("--lockstep", "--set", "arena.width_mm=60", "--set", "arena.height_mm=60")
    assert daemon.client().evaluate(scripted(), 1, 1).epochs[0].reset_cycles == 50
