"""The speed cap and the stall stop, and that neither they nor a bad cable change a fitness in silence."""

import asyncio
import json

import gymnasium
import numpy as np
import pytest

import kheperad.gym  # noqa: F401 (registers the environments)
from kheperad.api import Needs
from kheperad.api.errors import KheperaError
from kheperad.evolve.experiment import load_experiment
from kheperad.rpc.messages import Evaluate, Load, State, StatusRequest, Step
from kheperad.tasks.episode import Trial
from tests.daemon.test_holding import refused
from tests.daemon.test_virtual_clock import driving, virtually
from tests.daemon.virtual_clock import Bench, run
from tests.rig import refusal, scripted, until


@virtually
async def test_the_default_cap_keeps_the_wheels_ratio_and_says_so(bench):
    for wheels, units, notices in ((4000, -2000), (31, -16), 1), ((248, 80), (31, 10), 0):
        await bench.daemon.load(Load(driving(*wheels), start=True))
        await asyncio.sleep(0.5)
        warnings = (await bench.daemon.status(StatusRequest())).warnings
        assert tuple(bench.board.set_points) == units and bench.frames[-1].capped == bool(notices)
        assert sum("--max-speed" in warning for warning in warnings) == notices


@virtually
async def test_a_step_is_capped_and_told(bench):
    seen = [await bench.daemon.step(Step("me", wheels)) for wheels in ((1000, 320), (80, 80))]
    assert [(each.speeds_mm_s, each.capped) for each in seen] == [((248, 80), True), ((80, 80), False)]


@virtually
async def test_an_evaluation_that_the_cap_would_change_is_refused(bench):
    error = await refused(bench.daemon.evaluate(Evaluate(driving(400, 400), 1, 1, top_speed_mm_s=400)))
    assert "--max-speed" in str(error) and not error.retry


@pytest.mark.parametrize("pause_s", [0, 0.6])
def test_a_stepping_client_is_stopped_at_a_wall_even_if_its_leases_run_out(pause_s):
    @virtually
    async def test(bench):
        async def steps(count):
            for _ in range(count):
                await bench.daemon.step(Step("me", (80, 80)))
                await asyncio.sleep(pause_s)

        await steps(150)
        bench.board.body.speeds, first = lambda: [0, 0], bench.daemon.loop.ticks + 1  # one is under way
        assert "stalled" in str(await refused(steps(150)))
        await bench.daemon.states.settled.wait()
        assert bench.daemon.states.state is State.FAULT and not any(bench.board.set_points)
        assert pause_s or bench.daemon.loop.ticks - first == 100

    test()


@virtually
async def test_changed_needs_take_effect_within_a_lease(bench):
    await bench.daemon.step(Step("me", (8, 8)))
    reading = (await bench.daemon.step(Step("me", (16, 8), Needs(("ambient",))))).reading
    assert len(reading.ambient.raw) == 8 and not reading.proximity.raw


@virtually
async def test_cycles_in_which_the_controller_got_no_reading_count_as_missing(bench):
    async def damage(every):
        while True:
            bench.order("forge n,1")
            await asyncio.sleep(0.1 * every)

    damaging = asyncio.create_task(damage(every=50))
    (epoch,) = (await bench.daemon.evaluate(Evaluate(driving(80, 80), 1, 10))).epochs
    assert (epoch.missing, epoch.cycles) == (2, 98)
    damaging.cancel()
    damaging = asyncio.create_task(damage(every=2))
    assert (await refused(bench.daemon.evaluate(Evaluate(driving(80, 80), 1, 10)))).kind == "noisy"
    damaging.cancel()


def test_a_genome_is_scored_against_the_top_speed_that_it_was_evolved_for(rig):
    _, daemon = rig.pair("--lockstep")
    changes = {"controller": {"top_speed_mm_s": 240}, "trial": {"top_speed_mm_s": 240}}
    experiment = load_experiment("proximity-explicit", changes=changes)
    encoding = experiment.encoding()
    genome = experiment.genome_file(np.ones(encoding.space.size))
    (rig.folder / "fast.bin").write_bytes(genome)
    for flags, expected in ((), 240), (("--top-speed", 160), 160):
        done = daemon.ctl("evaluate", "fast.bin", "--epochs=1", "--seconds=1", "--json", *flags)
        assert json.loads(done.stdout)["top_speed_mm_s"] == expected


def test_a_capped_run_replays_the_same(rig):
    _, daemon = rig.pair("--lockstep")
    daemon.client().load(scripted(left=1000, right=-500), start=True)
    daemon.ctl("record", "capped.mcap", "--seconds", 0.2)
    daemon.client().stop()
    replayed = rig.json("kheperactl", "replay", "capped.mcap")
    assert replayed["steps"] and not replayed["stretches"]


def test_gymnasium_refuses_a_cap_a_bad_cable_and_a_wall(rig):
    robot, daemon = rig.pair("--lockstep", "--pose", "250,300,0")
    with pytest.raises(KheperaError, match="capped at 250"):
        gymnasium.make("kheperad/Robot-v0", socket=daemon.socket, trial=Trial(top_speed_mm_s=400))
    env = gymnasium.make("kheperad/Robot-v0", socket=daemon.socket)

    def episode(action, fault=None):
        env.reset()
        for step in range(299):
            if fault and step % 4 == 0:
                robot.inject(fault)
            env.step(np.array(action, np.float32))

    assert "stalled" in str(refusal(episode, [1, 1])) and until(robot.stopped)
    daemon.client().clear()
    assert refusal(episode, [0, 0], "forge n,1").kind == "noisy"
    env.close()


@pytest.mark.parametrize(("config", "asked"), [({}, "none"), ({"reset": "none"}, None)])
def test_an_evaluation_can_go_without_a_reset(config, asked):
    async def test():
        bench = Bench(0, **config)
        await bench.reaches(State.IDLE)
        result = await bench.daemon.evaluate(Evaluate(driving(80, 80), 2, 1, reset=asked))
        assert [epoch.reset_cycles for epoch in result.epochs] == [0, 0] and result.robot_s == pytest.approx(2.2)

    run(test())


@pytest.mark.parametrize("reset", ["braitenberg", "none"])
def test_jammed_wheels_end_an_evaluation_with_or_without_a_reset(reset):
    @virtually
    async def test(bench):
        bench.board.body.speeds = lambda: [0, 0]
        error = await refused(bench.daemon.evaluate(Evaluate(driving(80, 80), 1, 2, reset=reset)))
        assert error.kind == "fault" and "turn on the spot" in str(error)

    test()
