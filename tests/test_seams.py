"""The manual's driver and sensor, and one layout of inputs in the daemon, the Python loop and the compiled loop."""

import asyncio
import sys

import numpy as np
import pytest

from kheperad.api import Arena, Encoding, Inputs, Lamp, Needs, Patch, Physics, Source, Start, installed
from kheperad.api.blocks import StepController, columns
from kheperad.daemon.workers.jobs import Build, Reply, Restart
from kheperad.robots.hardware import Hardware
from kheperad.rpc.messages import Load, State
from kheperad.sim.kernels.steps import batch_of_controller
from kheperad.sim.simulator import Episodes, Simulator, unplaced
from kheperad.sim.single import SimulatedBody
from kheperad.sim.stepping import step_through
from kheperad.tasks.conditions import Conditions
from kheperad.tasks.episode import Trial
from tests.daemon import virtual_clock
from tests.examples import install
from tests.rig import until

STEPS, MOVING_STEPS, MOST_INPUTS = 12, 3, 48
EXACT = Physics(lag_s=0, speed_noise=0, sensor_noise=0)
EVERY_SENSOR = ("pixels", "compass", "floor", "counters", "darkest", "speeds", "ambient", "brightest", "proximity")
NEEDS = [
    *[("khepera", Needs((sensor,), (3, 60, 22) * (sensor == "pixels"))) for sensor in EVERY_SENSOR],
    ("khepera", Needs(("pixels", "floor", "speeds", "compass", "proximity"), (40, 2), camera_every=3)),
    ("khepera", Needs(("proximity", "counters"), motors=False)),
    ("epuck", Needs(("floor", "pixels", "ambient", "proximity"), (0, 30, 59), khepera_ring=True)),
    ("khepera3", Needs(("floor", "counters", "proximity"))),
    ("khepera4", Needs(("proximity", "floor", "ambient"), khepera_ring=True)),
    ("koala", Needs(("speeds", "proximity"), khepera_ring=True)),
]


class Probe(Encoding):
    """Drives a little and stands. It keeps its inputs of the last step, and those of its last step under way."""

    state_size = 1 + 2 * MOST_INPUTS

    def __init__(self, needs):
        self.needs = needs

    @staticmethod
    def step(genome, state, inputs, constants):
        go = np.where(state[0] < MOVING_STEPS, 1.0, 0.0)
        for k in range(len(inputs)):
            state[1 + k] = inputs[k]
            state[1 + MOST_INPUTS + k] += go * (inputs[k] - state[1 + MOST_INPUTS + k])
        state[0] += 1.0
        return 40.0 * go, 16.0 * go


def scene(robot, needs):
    """Near a corner, over grey floor, in lamplight, and facing where a black stretch of wall ends."""
    x = y = 1000 - robot.diameter_mm / 2 - 0.25 * robot.proximity_reach_mm - 9
    start = Start((x, x), (y, y), (130, 130))
    patch, lamp = Patch((x, y), radius_mm=100, grey=0.4), Lamp((800, 700))
    edge = 3000 - x + (1000 - y) / np.tan(np.radians(50))
    dark = (2000, edge) if "darkest" in needs.sensors else (edge, 3000)  # a tie goes to the first pixel
    return Arena(1000, 1000, False, dark_mm=(dark,), lamp=lamp, patches=(patch,), start=start), (x, y, 130)


def in_the_daemon(model, needs, robot, monkeypatch):
    made = []

    class Worker(virtual_clock.ScriptedWorker):
        def submit(self, job, timeout_s):
            reply = asyncio.get_running_loop().create_future()
            if isinstance(job, Build | Restart):
                made.append(StepController(Probe(needs)))
                reply.set_result(Reply(needs=needs))
            else:
                reply.set_result(Reply(tuple(map(float, made[-1].step(job.reading)))))
            return reply

    async def main():
        bench = virtual_clock.Bench(0, model, **{"floor_channel": 5} if model == "khepera" else {})
        driver, (arena, pose) = bench.wire.driver, scene(robot, needs)
        sensors = tuple(
            name for name in ("proximity", "ambient", "pixels", "floor", "compass") if driver.can_read(name)
        )
        bench.board.body = SimulatedBody(robot, sensors, arena, EXACT, np.random.default_rng(0), 0, pose)
        await bench.reaches(State.IDLE)
        await bench.daemon.load(Load(Source("probe"), start=True, steps=STEPS))
        await bench.reaches(State.IDLE)
        await bench.daemon.close()

    monkeypatch.setattr(virtual_clock, "ScriptedWorker", Worker)
    virtual_clock.run(main())
    return np.frombuffer(made[-1].snapshot(), np.float32)


def in_simulation(hardware, needs, robot, compiled):
    conditions = Conditions(robot=hardware, arena=scene(robot, needs)[0], physics=EXACT, trial=Trial(reset="none"))
    simulator, seeds = Simulator(conditions, needs, conditions.checked_task()), np.zeros(1, np.uint32)
    episodes = Episodes(simulator, simulator.scenes([np.random.default_rng(0)]), unplaced(seeds))
    controller = StepController(Probe(needs))
    if compiled:
        episodes.run(batch := batch_of_controller(controller, seeds), STEPS)
        return columns(batch.state, 1)[0]
    step_through(episodes, [controller], STEPS)
    return np.frombuffer(controller.snapshot(), np.float32)


@pytest.fixture
def compass(rig, monkeypatch):
    monkeypatch.syspath_prepend(install(rig, "sensors.md", "compass"))
    installed._entries.cache_clear()
    yield
    installed._entries.cache_clear()
    sys.modules.pop("compass", None)


def test_every_kind_of_needs_gets_the_same_inputs_in_all_three_loops(compass, monkeypatch):
    assert {sensor for _, needs in NEEDS for sensor in needs.sensors} >= set(EVERY_SENSOR)
    for model, needs in NEEDS:
        hardware = Hardware(model, Hardware(model).driver().usual_camera)
        robot = hardware.described(0.1)
        inputs = Inputs(needs, robot)
        daemon = in_the_daemon(model, needs, robot, monkeypatch)
        python, compiled = (in_simulation(hardware, needs, robot, compiled) for compiled in (False, True))
        assert daemon[0] == STEPS and np.array_equal(python, compiled), (model, needs)
        for sensor, channel in inputs.channels.items():
            # The line's own timing moves the robot by a fraction of a millimetre.
            span = np.array(channel.span) + 1 + MOST_INPUTS * (sensor == "speeds")
            close = 0.3 if sensor == "counters" else 0.02
            assert daemon[span] == pytest.approx(compiled[span], abs=close), (model, sensor)
            assert daemon[span].any() == (needs.motors or sensor != "counters"), (model, sensor)


@pytest.mark.system
def test_the_manuals_sensor_is_read_on_the_wire(rig):
    install(rig, "sensors.md", "compass")
    robot, daemon = rig.pair("--lockstep", "--pose", "250,300,90")
    reading = daemon.client().step("test", (0, 0), needs=Needs(("compass",))).reading
    assert reading.compass.raw == (256,) and "I,3" in robot.requests()


@pytest.mark.system
def test_the_manuals_robot_is_driven_and_its_guardian_stops_it(rig):
    install(rig, "drivers.md", "beetle")
    robot, daemon = rig.pair("--model=beetle", "--lockstep", model="beetle")
    assert daemon.client().evaluate(Source("braitenberg"), epochs=1, seconds=10).fitness > 0.6
    daemon.drive(robot)
    daemon.process.kill()
    until(robot.stopped)
    assert {request.split()[0] for request in robot.requests()} == {"GO", "IR", "VEL", "?"}


@pytest.mark.system
def test_a_robot_with_no_wire_is_simulated_and_is_refused_by_the_daemon(rig):
    source = install(rig, "drivers.md", "beetle") / "beetle.py"
    source.write_text(source.read_text().partition("    commands = ")[0])
    result = rig.json("khepera-evolve", "test", "braitenberg", "--set", "robot.model=beetle", "--trials", 2)
    assert result["fitness"] > 0.6
    assert "exists only in the simulator" in rig.run("kheperad", "--model=beetle", "--port=none", ok=False).stderr
