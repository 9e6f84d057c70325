import asyncio
import itertools
import time

import pytest

from kheperad.api import Source
from kheperad.rpc.messages import Evaluate, Load, Refused, State, Step
from tests.daemon.virtual_clock import Bench, night, run


def virtually(test):
    def wrapper():
        async def main():
            bench = Bench(0)
            await bench.reaches(State.IDLE)
            await test(bench)
            assert not bench.violations

        run(main())

    return wrapper


def driving(*wheels):
    return Source("s", options={"wheels": wheels})


@pytest.mark.parametrize("seed", range(4))
def test_a_random_night_keeps_every_promise(seed):
    counts = run(night(seed, 400))
    assert counts["running"] + counts["evaluating"] > 30 and counts["disconnected"] and counts["refused"]


@virtually
async def test_an_overrun_skips_whole_periods_and_the_grid_holds(bench):
    starts = []
    bench.daemon.observers.append(lambda frame: starts.append(bench.daemon.loop.ticker.started))
    await asyncio.sleep(1.03)
    bench.loop.now += 0.33
    await asyncio.sleep(1)
    periods = [round((b - a) / 0.1, 3) for a, b in itertools.pairwise(starts)]
    assert set(periods) == {1, max(periods)} and max(periods) == 1 + bench.daemon.loop.ticker.overruns >= 3


@virtually
async def test_a_step_of_the_wall_clock_moves_no_tick(bench):
    await bench.daemon.load(Load(driving(8, 8), start=True))
    with pytest.MonkeyPatch.context() as patch:
        for step_s in (-3600, 3600):
            patch.setattr(time, "time", lambda step_s=step_s: 1e9 + step_s + bench.loop.now)
            first = bench.daemon.loop.ticks
            await asyncio.sleep(2)
            assert bench.daemon.loop.ticks - first in (19, 20) and bench.daemon.states.state is State.RUNNING


@virtually
async def test_an_epoch_that_loses_too_much_is_repeated_and_then_refused_as_retryable(bench):
    evaluation = asyncio.create_task(bench.daemon.evaluate(Evaluate(driving(80, 80), 1, 3)))
    await asyncio.sleep(2)
    for _ in range(2):
        bench.order("forge e,100,10")
    (epoch,) = (await evaluation).epochs
    assert (epoch.repeats, epoch.cycles, epoch.fitness) == (1, 30, 1)
    for _ in range(500):
        bench.order("forge e,100,10")
    with pytest.raises(Refused, match="30 impossible") as refusal:
        await bench.daemon.evaluate(Evaluate(driving(80, 80), 1, 3))
    assert refusal.value.retry


@virtually
async def test_every_step_is_driven_even_if_it_comes_a_tick_late(bench):
    for speed, pause_s in ((16, 0), (24, 0.09), (32, 0.2), (40, 0), (48, 0)):
        assert (await bench.daemon.step(Step("me", (speed, 8)))).speeds_mm_s == (speed, 8)
        await asyncio.sleep(pause_s)
    with pytest.raises(Refused, match="busy"):
        await bench.daemon.step(Step("another", (8, 8)))
    await asyncio.sleep(0.27)
    assert bench.daemon.states.state is State.IDLE and not any(bench.board.set_points)


@virtually
async def test_a_jammed_wheel_ends_an_evaluation_and_is_not_scored(bench):
    left_and_right = bench.board.body.speeds
    bench.board.body.speeds = lambda: [left_and_right()[0], 0]
    with pytest.raises(Refused, match="could not turn on the spot for 10 s") as refusal:
        await bench.daemon.evaluate(Evaluate(driving(80, 80), 1, 3))
    await bench.daemon.states.settled.wait()
    assert not refusal.value.retry and not any(bench.board.set_points)


@virtually
async def test_a_reset_that_is_held_by_a_wall_is_no_jam(bench):
    left_and_right = bench.board.body.speeds
    bench.board.body.speeds = lambda: left_and_right() if sum(left_and_right()) == 0 else [0, 0]
    assert (await bench.daemon.evaluate(Evaluate(driving(80, 80), 2, 3))).fitness == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("slack_s", [0.04, 0.15, 1])
def test_a_silent_robot_is_never_taken_for_a_stalled_loop(slack_s):
    async def main():
        bench = Bench(0, reply_slack_s=slack_s)
        await bench.reaches(State.IDLE, within_s=30)
        asyncio.get_running_loop().call_later(2, bench.order, "silence 600")
        with pytest.raises(Refused) as refusal:
            await bench.daemon.evaluate(Evaluate(driving(80, 80)))
        assert refusal.value.kind == "disconnected"

    run(main())


@virtually
async def test_the_cpus_are_kept_awake_only_around_ticks_that_drive(bench):
    await asyncio.sleep(1)
    assert bench.awake == []
    await bench.daemon.load(Load(driving(8, 8), start=True, steps=20))
    await asyncio.sleep(3)
    times, awake = zip(*bench.awake, strict=True)
    assert awake == (True, False) * 20 and sum(times[1::2]) - sum(times[::2]) < 20 * 0.025
