"""Lines with a long round trip, and a camera that answers late, on the virtual clock."""

import asyncio
import itertools
import re

import pytest

from kheperad.api import Source
from kheperad.rpc.messages import Evaluate, Led, Load, Refused, State, Step, Stop
from tests.daemon.virtual_clock import Bench, run


def source(*sensors):
    return Source("s", options={"wheels": (80, 80), "sensors": list(sensors or ["proximity"])})


async def connected(model, round_trip_ms=0, **config):
    bench = Bench(0, model, round_trip_ms / 1e3, **config)
    await bench.reaches(State.IDLE, within_s=3 + round_trip_ms / 15)
    return bench


async def keeps_time(bench, seconds, *sensors):
    """Returns the frames, of which each has had its own answer."""
    await bench.daemon.load(Load(source(*sensors), start=True))
    await asyncio.sleep(10 * (period_s := bench.daemon.loop.ticker.period_s))
    overruns = bench.daemon.loop.ticker.overruns
    bench.frames.clear()
    await asyncio.sleep(seconds)
    assert bench.daemon.states.state is State.RUNNING and bench.daemon.loop.ticker.overruns == overruns
    assert abs(len(bench.frames) - seconds / period_s) <= 1 and all(frame.answer for frame in bench.frames)
    assert not any(bench.daemon.counts.link_errors.values()) or bench.wire.round_trip_s > 0.04  # its first try fails
    assert not bench.violations
    return list(bench.frames)


@pytest.mark.parametrize(
    ("model", "round_trip_ms"),
    [("epuck", 30), ("epuck", 55), ("khepera", 45), ("koala", 30), ("khepera3", 25), ("khepera4", 25)],
)
def test_the_loop_keeps_its_rate_and_still_serves_leds_and_the_battery(model, round_trip_ms):
    async def main():
        bench = await connected(model, round_trip_ms)
        assert bench.daemon.connection.driver.round_trip_s == pytest.approx(round_trip_ms / 1e3, abs=0.0015)
        await keeps_time(bench, 11)
        await bench.daemon.led(Led(0, True))
        assert bench.board.leds[0]
        if bench.daemon.connection.driver.battery:
            bench.board.battery = 7
            await asyncio.sleep(6)
            assert bench.daemon.devices.battery == pytest.approx(7, abs=0.01, rel=0.3 * (model == "koala"))

    run(main())


@pytest.mark.parametrize(
    ("model", "round_trip_ms", "sensor"),
    [("khepera4", 30, "proximity"), ("khepera3", 45, "proximity"), ("epuck", 55, "pixels")]
    + [(model, 250, "proximity") for model in ("khepera", "khepera3", "epuck")],
)
def test_a_tick_that_cannot_fit_is_refused_with_a_period_that_does(model, round_trip_ms, sensor):
    async def refusal():
        bench = await connected(model, round_trip_ms)
        with pytest.raises(Refused, match=rf"round trip of ({round_trip_ms}|{round_trip_ms - 1}) ms") as caught:
            await bench.daemon.load(Load(source(sensor), start=True))
        await asyncio.sleep(3)
        assert bench.daemon.states.state is State.IDLE and not any(bench.board.set_points)
        return float(re.search(r"a period of ([\d.]+) s", str(caught.value))[1])

    async def main(period_s):
        bench = await connected(model, round_trip_ms, period_s=period_s)
        await keeps_time(bench, 6, sensor)
        assert (await bench.daemon.stop(Stop())).state == "idle" and bench.stopped_at

    run(main(run(refusal())))


@pytest.mark.parametrize("late", [3, 5, 8])
def test_late_replies_are_not_taken_for_a_round_trip(late):
    async def main():
        bench = await connected("khepera3")
        connection = bench.daemon.connection
        bench.daemon.states.end()
        await asyncio.sleep(0.1)
        connection.link.round_trip_s = 0.25
        for _ in range(late):
            bench.order("late")
        await connection._measure()
        assert connection.driver.round_trip_s == 0

    run(main())


def test_scores_and_steps_are_the_same_when_pipelined():
    async def main(round_trip_ms):
        bench = await connected("epuck", round_trip_ms)
        fitness = (await bench.daemon.evaluate(Evaluate(source(), 1, 3))).fitness
        return fitness, [(await bench.daemon.step(Step("me", (speed, speed)))).speeds_mm_s for speed in (20, 40, 60)]

    assert run(main(55)) == run(main(0))


@pytest.mark.parametrize("fault", ["lose N", "lose E", "lose D", "late N", "double E", "ignore D", "corrupt N"])
def test_a_bad_reply_in_a_pipeline_is_credited_to_no_other_request(fault):
    async def main():
        bench = await connected("epuck", 55)
        await bench.daemon.load(Load(source(), start=True))
        for _ in range(5):
            bench.order(fault)
            await asyncio.sleep(0.93)
        assert bench.daemon.states.state is State.RUNNING and not bench.violations

    run(main())


def test_motors_that_never_confirm_in_a_pipeline_lose_the_link():
    async def main():
        bench = await connected("epuck", 55)
        await bench.daemon.load(Load(source(), start=True))
        await asyncio.sleep(0.5)
        for _ in range(4):
            bench.order("lose D")
        await asyncio.sleep(0.8)
        assert bench.stopped_at and bench.daemon.states.state is not State.RUNNING

    run(main())


@pytest.mark.parametrize("round_trip_ms", [0, 15])
def test_an_epucks_camera_gives_an_image_every_second_tick(round_trip_ms):
    async def main():
        frames = await keeps_time(await connected("epuck", round_trip_ms), 6, "pixels")
        assert all(("pixels" in a.sensors) != ("pixels" in b.sensors) for a, b in itertools.pairwise(frames))

    run(main())


def test_a_stop_waits_for_an_image_at_most_a_frame_and_its_bytes():
    async def main():
        bench, waits_s, asked_for_image = await connected("epuck"), [], asyncio.Event()
        write = bench.write
        bench.write = lambda data: (write(data), data.startswith(b"\xb7") and asked_for_image.set())
        for _ in range(30):  # each meets the camera at another moment of its frame
            await bench.daemon.load(Load(source("pixels"), start=True))
            await asyncio.sleep(0.35)
            asked_for_image.clear()
            await asked_for_image.wait()
            asked = bench.loop.time()
            await bench.daemon.stop(Stop())
            waits_s.append(bench.stopped_at - asked)
        return max(waits_s)

    assert 0.11 < run(main()) < 0.122


@pytest.mark.parametrize(("model", "round_trip_ms", "designed_ms"), [("epuck", 55, 30), ("khepera4", 25, 65)])
def test_a_stop_on_a_slow_line_is_as_quick_as_designed(model, round_trip_ms, designed_ms):
    async def main():
        bench, waits_s = await connected(model, round_trip_ms), []
        for moment in range(100):
            await bench.daemon.load(Load(source(), start=True))
            await asyncio.sleep(0.3 + moment * 0.0023)
            assert any(bench.board.set_points)
            asked = bench.loop.time()
            await bench.daemon.stop(Stop())
            waits_s.append(bench.stopped_at - asked)
        return round(max(waits_s) * 1e3)

    assert designed_ms - 3 < run(main()) <= designed_ms
