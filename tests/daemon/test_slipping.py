"""Wheels that turn on while a wall holds the robot. benchmarks/slipping.py tries the same rule in Enki."""

import asyncio
import math

import numpy as np
import pytest

from kheperad.api import Arena, Needs, Physics, Source
from kheperad.api.driver import Setup, driver_for
from kheperad.daemon.safety.contact import Contact
from kheperad.robots.kteam.models import MODELS
from kheperad.rpc.messages import Evaluate, Load, State, Step
from kheperad.sim.single import SimulatedBody
from tests.daemon.virtual_clock import Bench, run

SIDE_MM = 6000
FLAWS = {
    "sound": lambda front, count: (1, 0),
    "weak": lambda front, count: (0.4, 0),
    "offset": lambda front, count: (1, 300),
    "dead in front": lambda front, count: (np.arange(count) != front, 0),
    "dead on its left": lambda front, count: (np.abs(np.arange(count) - front) != 2, 150),
}


def doubted(model, flaw, gap_mm, heading_deg, wheels, cycles):
    """In which cycles. It starts `gap_mm` from the wall that a heading of 0 leads to."""
    robot = driver_for(Setup(model)).robot
    arena, pose = Arena(SIDE_MM, SIDE_MM, stripes=False), (SIDE_MM - robot.diameter_mm / 2 - gap_mm, 3000, heading_deg)
    physics = Physics(wheels_slip=True, speed_noise=0)
    body, rule = SimulatedBody(robot, ("proximity",), arena, physics, np.random.default_rng(0), 1, pose), Contact(robot)
    gain, offset = FLAWS[flaw](np.argmin(np.abs(robot.bearings_deg)), len(robot.bearings_deg))
    flags = []
    for _ in range(cycles):
        body.advance(wheels, 0.1)
        counts = np.array(body.sense("proximity")) * robot.proximity_max * gain + offset
        rule.see(np.minimum(counts, robot.proximity_max).tolist())
        claimed = tuple(body.sense("speeds"))
        flags.append((rule.believed(claimed, 0.1) != claimed, body.collisions > 0))
    return np.array(flags).T


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("model", [*MODELS, "thymio"])
def test_a_robot_is_believed_until_it_touches_a_wall_and_soon_after_not(model, flaw):
    reach_mm = driver_for(Setup(model)).robot.proximity_reach_mm
    for heading, wheels in ((0, (80, 80)), (15, (80, 80)), (180, (-80, -80))):
        if heading == 180 and flaw.startswith("dead"):
            continue
        flags, touched = doubted(model, flaw, 1.5 * reach_mm, heading, wheels, math.ceil(reach_mm * 4.5 / 8) + 10)
        assert not flags[~touched].any() and flags[-10:].all(), heading


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("model", [*MODELS, "thymio"])
def test_a_robot_that_follows_a_wall_closely_is_believed(model, flaw):
    for gap_mm, heading, speed in ((2, 90, 160), (2, -90, 160), (10, -90, 160), (2, 90, -160)):
        assert not doubted(model, flaw, gap_mm, heading, (speed, speed), 60).any()


async def at_a_wall(model, ring, **config):
    bench = Bench(0, model, **config)
    plain, full_scale = bench.board.body.sense, MODELS[model].proximity_max
    bench.board.body.sense = lambda name: [n / full_scale for n in ring] if name == "proximity" else plain(name)
    await bench.reaches(State.IDLE)
    return bench


@pytest.mark.parametrize("sensor", ["proximity", "pixels"])
@pytest.mark.parametrize(
    ("model", "ring"),
    [("epuck", (1826, 300, 60, 60, 60, 60, 300, 1826)), ("khepera", (30, 500, 1023, 1023, 500, 30, 0, 0))],
)
def test_every_way_to_drive_gets_the_speeds_that_are_believed(model, ring, sensor):
    async def main():
        bench, pusher = await at_a_wall(model, ring), Source("s", options={"wheels": (80, 80), "sensors": [sensor]})
        assert 0.5 <= (await bench.daemon.evaluate(Evaluate(pusher, 1, 8))).fitness < 0.56  # standing still is 0.5
        bench, needs = await at_a_wall(model, ring), Needs((sensor,), (0,) * (sensor == "pixels"))
        steps = [await bench.daemon.step(Step("me", (80, 80), needs)) for _ in range(20)]
        assert steps[0].speeds_mm_s[0] > 79 and steps[-1].speeds_mm_s == (0, 0) and steps[-1].sensors["speeds"][0] > 0
        bench = await at_a_wall(model, ring)
        await bench.daemon.load(Load(pusher, start=True))
        await bench.reaches(State.FAULT, within_s=11.5)
        await asyncio.sleep(0.2)
        assert bench.stopped_at and "stalled" in bench.daemon.states.reason

    run(main())


def test_a_controller_that_does_not_use_infrared_gets_its_command_out_before_the_check():
    async def main():
        bench, requests = await at_a_wall("khepera", (0,) * 8), []
        await bench.daemon.load(Load(Source("s", options={"sensors": ["ambient"]}), start=True))
        await asyncio.sleep(0.35)
        bench.wire.on_replied = lambda exchange: requests.append(exchange.request[:1])
        await asyncio.sleep(1)
        assert b"OEDNOEDOEDN" in b"".join(requests)

    run(main())


def test_a_damaged_reading_and_an_offset_that_creeps_up_leave_no_lasting_doubt():
    rule = Contact(MODELS["khepera"].robot())

    def drive(front, wheels, cycles):
        for _ in range(cycles):
            rule.see([200, 200, front, front, 200, 200, 200, 200])
            believed = rule.believed(wheels, 0.1)
        return believed

    for _ in range(10):
        drive(0, (80, 80), 1)
        assert drive(200, (80, 80), 2) == (80, 80)
    assert drive(200, (80, 80), 50) == (80, 80) and drive(290, (80, 80), 50) == (0, 0)
    drive(290, (80, -80), 45)
    assert drive(290, (80, 80), 50) == (80, 80)
