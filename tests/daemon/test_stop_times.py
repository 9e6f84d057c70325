"""Each time that docs/safety.md promises, on the virtual clock. A stop counts once the robot has acted on it."""

import asyncio
import contextlib
import itertools

import pytest

from kheperad.api import Source
from kheperad.api.driver import Priority
from kheperad.daemon.safety import sleep
from kheperad.daemon.safety.guardian import PING
from kheperad.link.route import Route
from kheperad.robots.kteam.command import command
from kheperad.rpc.messages import Estop, Evaluate, Load, Refused, Start, State, Step, Stop
from tests.daemon.virtual_clock import Bench, run

PHASES_S = [step * 0.004 + 0.0001 for step in range(25)]
"""Moments all over a tick."""


async def loaded(bench):
    bench.options = {"wheels": (80, 80)}
    await bench.daemon.load(Load(Source("s", options=bench.options), start=True))


async def evaluated(bench):
    bench.client_task = asyncio.create_task(bench.daemon.evaluate(Evaluate(Source("s", options={"wheels": (80, 80)}))))


async def stepped(bench):
    for _ in range(3):
        await bench.daemon.step(Step("me", (80, 80)))


def while_driving(test, start=loaded, phase_s=0.0, settle_s=0.5):
    async def main():
        bench = Bench(0)
        await bench.reaches(State.IDLE)
        await start(bench)
        await asyncio.sleep(settle_s + phase_s)
        assert any(bench.board.set_points)
        result = await test(bench)
        assert not bench.violations
        return result

    return run(main())


def worst_ms(strike, start=loaded, then=None, wait_s=1.0, phases_s=PHASES_S, settle_s=0.5):
    """From the strike, or from the time that it returns, until the wheels stand still for good."""

    async def timed(bench):
        struck = bench.loop.time()
        struck = await strike(bench) or struck
        await asyncio.sleep(wait_s)
        assert bench.stopped_at, "the robot drives on"
        assert then in (None, bench.daemon.states.state)
        return (bench.stopped_at - struck) * 1e3

    return round(max(while_driving(timed, start, phase_s, settle_s) for phase_s in phases_s))


async def estop(bench):
    await bench.daemon.estop(Estop())


async def stop(bench):
    await bench.daemon.stop(Stop())


async def terminate(bench):
    assert await bench.daemon.close() and bench.stopped_at


async def freeze(bench):
    bench.frozen = True


async def kill(bench):
    bench.frozen = True
    bench.guardians[-1].close()


async def suspend(bench):
    await bench.daemon.sleep.prepare()
    assert bench.stopped_at


def controller(ill):
    async def strike(bench):
        """Counts from the first step that is affected."""
        bench.options["ill"] = ill
        await asyncio.sleep(0.11)
        return bench.options["ill_since"]

    return strike


async def client_dies(bench):
    bench.client_task.cancel()


async def nothing(bench):
    pass


async def no_sensors(bench):
    for _ in range(10):
        bench.order("lose N")


async def no_acknowledgement(bench):
    for _ in range(5):
        bench.order("lose D")


async def wall(bench):
    bench.board.body.speeds = lambda: [0, 0]


BETWEEN_TICKS = {"phases_s": [0.0], "start": stepped, "settle_s": 0}
STOPS = {
    "estop": (estop, {"then": State.ESTOPPED}, 4, 50),
    "stop": (stop, {"then": State.IDLE}, 4, 50),
    "a signal": (terminate, {}, 4, 100),
    "the host's sleep": (suspend, {"then": State.FAULT}, 4, 100),
    "a killed loop": (kill, {}, 4, 300),
    "a frozen loop": (freeze, {}, 151, 300),
    "a controller that raises": (controller("raises"), {"then": State.FAULT}, 5, 300),
    "a controller that hangs": (controller("hangs"), {"then": State.FAULT}, 203, 300),
    "a controller that is late": (controller("late"), {"then": State.FAULT}, 280, 500),
    "an evaluating client that dies": (client_dies, {"start": evaluated, "then": State.IDLE}, 6, 300),
    "a stepping client that falls silent": (nothing, BETWEEN_TICKS | {"then": State.IDLE}, 252, 300),
    "three ticks without a sensor": (no_sensors, {}, 353, 400),
    "three ticks without the motors' reply": (no_acknowledgement, {}, 340, 400),
    "a wall": (wall, {"wait_s": 11, "phases_s": PHASES_S[::8], "then": State.FAULT}, 9987, 10_300),
}


@pytest.mark.parametrize("cause", STOPS)
def test_the_slowest_stop_is_exactly_as_quick_as_designed_and_keeps_its_promise(cause):
    strike, options, designed_ms, promised_ms = STOPS[cause]
    assert worst_ms(strike, **options) == designed_ms <= promised_ms


def test_a_robot_that_returns_or_reboots_is_stopped_and_idle_again_within_two_seconds():
    async def unplug(bench):
        bench.order("unplug 0.3")
        return bench.loop.time() + 0.3

    async def reboot(bench):
        bench.order("reboot")

    assert worst_ms(unplug, then=State.IDLE, wait_s=2.3, phases_s=PHASES_S[::4]) == 175
    assert worst_ms(reboot, then=State.IDLE, wait_s=2, phases_s=PHASES_S[::4]) < 100  # a reboot stops the wheels


@pytest.mark.parametrize("end", [kill, freeze])
def test_the_guardian_stops_a_robot_that_comes_back_after_the_loop_has_gone(end):
    async def strike(bench):
        bench.order("unplug 1")
        await end(bench)
        return bench.loop.time() + 1

    assert worst_ms(strike, wait_s=1.5, phases_s=PHASES_S[::4]) == {kill: 2, freeze: 47}[end]


def test_the_guardian_tries_ten_times_a_second_for_an_hour():
    async def test(bench):
        bench.order("unplug 86400")
        await asyncio.sleep(0.5)
        assert not bench.reopened, "a live loop reopens the port itself"
        assert not await bench.daemon.close() and bench.daemon.connection.lease.armed
        left = bench.loop.time()
        await asyncio.sleep(3700)
        assert bench.guardians[-1].logic.done and bench.reopened[-1] - left == pytest.approx(3600, abs=0.11)
        assert {round(b - a, 3) for a, b in itertools.pairwise(bench.reopened)} == {0.1}

    while_driving(test)


def test_the_guardian_ends_only_when_the_robot_has_confirmed_twice():
    async def test(bench):
        bench.order("ignore=1")
        await kill(bench)
        for late_or_wrong in (b"d\r\n", b"z,Command not found\r\n", b"dd\r\n"):
            await asyncio.sleep(5)
            bench.guardians[-1].received(late_or_wrong)
        assert not bench.guardians[-1].logic.done and any(bench.board.set_points)
        bench.order("calm")
        await asyncio.sleep(0.15)
        assert bench.guardians[-1].logic.done and bench.stopped_at

    while_driving(test)


def test_the_guardian_of_a_robot_at_rest_does_not_stay_behind():
    async def test(bench):
        await stop(bench)
        bench.order("silence 600")
        assert not await bench.daemon.close() and not bench.daemon.connection.lease.armed
        await asyncio.sleep(2.11)
        assert bench.guardians[-1].logic.done

    while_driving(test)


def test_the_guardian_repeats_its_stop_for_a_frozen_loop_and_leaves_the_line_to_one_that_is_stopping_the_robot():
    async def lost_once(bench):
        bench.order("ignore D,0,0")
        await freeze(bench)

    async def silent_robot(bench):
        written, receive = [], bench.wire.receive
        bench.wire.receive = lambda data, now: (written.append(data), receive(data, now))
        bench.order("silence 600")
        await asyncio.sleep(5)
        assert written.count(b"\nD,0,0\n") == 1 and written.count(b"D,0,0\n") > 10

    assert worst_ms(lost_once) == 251
    while_driving(silent_robot)


def test_the_guardian_closes_a_half_sent_command_first():
    async def strike(bench):
        bench.wire.receive(b"D,7,", bench.loop.time())
        await kill(bench)

    assert worst_ms(strike, phases_s=[0.0]) < 30


@pytest.mark.parametrize(("fate", "designed_ms"), [("dies", 0), ("freezes", 250)])
def test_a_guardian_is_replaced_in_time_by_one_that_has_the_port_and_the_lease(fate, designed_ms):
    async def test(bench):
        struck, (first,) = bench.loop.time(), bench.guardians
        first.die() if fate == "dies" else setattr(first, "frozen", True)
        while len(bench.guardians) == 1:
            assert bench.loop.time() < struck + 1
            await asyncio.sleep(0.0005)
        assert bench.daemon.states.state is State.RUNNING and "guardian" in bench.daemon.states.reason
        bench.frozen = True
        await asyncio.sleep(0.16)
        assert bench.stopped_at
        return (bench.guardians[1].born - struck) * 1e3

    assert max(while_driving(test, phase_s=phase_s) for phase_s in PHASES_S) == pytest.approx(designed_ms, abs=2)


def test_a_guardian_that_freezes_while_the_robot_rests_is_replaced_and_a_healthy_one_is_not():
    async def test(bench):
        await stop(bench)
        await asyncio.sleep(20)
        bench.loop.now += 5
        await asyncio.sleep(1)
        (first,) = bench.guardians
        first.frozen = True
        await asyncio.sleep(1.01)
        assert len(bench.guardians) == 2

    while_driving(test)


@pytest.mark.parametrize("phase_s", PHASES_S[::3])
def test_a_robot_stays_stopped_when_a_stalled_loop_goes_on(phase_s):
    async def test(bench):
        bench.loop.now += 0.16
        written, write = [], bench.write
        bench.write = lambda data: (written.append(data), write(data))
        await asyncio.sleep(1)
        assert bench.daemon.states.state is State.FAULT and bench.stopped_at
        assert {data for data in written if data.startswith(b"D")} == {b"D,0,0\n"}

    while_driving(test, phase_s=phase_s)


def test_a_loop_that_lives_but_ticks_no_more_loses_its_lease():
    async def strike(bench):
        bench.daemon.loop.ticker.wake = lambda alert: asyncio.sleep(60)

    assert worst_ms(strike, then=State.FAULT, wait_s=2, phases_s=[0.0]) == 761


def test_nothing_moves_between_the_notice_of_sleep_and_waking():
    async def test(bench):
        await (host := bench.daemon.sleep).prepare()
        stopped_at = bench.stopped_at
        with contextlib.suppress(Refused):
            await bench.daemon.start(Start())
        await asyncio.sleep(1)
        host.wake()
        await asyncio.sleep(1)
        assert bench.stopped_at == stopped_at and "sleep" in bench.daemon.states.reason
        await bench.daemon.start(Start())
        await asyncio.sleep(0.3)
        assert any(bench.board.set_points)

    while_driving(test)


def test_a_sleep_that_nobody_announced_stops_the_robot_at_the_first_tick_after_it(monkeypatch):
    async def strike(bench):
        before_s = sleep.slept_s()
        monkeypatch.setattr(sleep, "slept_s", lambda: before_s + 1)

    assert worst_ms(strike, then=State.FAULT) == 100


def test_a_robot_that_reboots_while_the_controller_thinks_is_not_driven_again():
    async def test(bench):
        bench.options["ill"] = "slow"
        await asyncio.sleep(0.15)
        await asyncio.sleep(bench.daemon.loop.ticker.deadline + 0.14 - bench.loop.time())
        bench.daemon.connection.link.data_received(bench.board.boot())
        for _ in range(500):
            await asyncio.sleep(0.001)
            assert not any(bench.board.set_points)

    while_driving(test)


def test_a_stop_goes_ahead_of_all_that_waits_for_the_line():
    async def test(bench):
        for letter in "NONONONONO":
            bench.daemon.connection.link.ask(command(letter, 8, 0, 1023), Priority.TICK)
        struck = bench.loop.time()
        await estop(bench)
        assert bench.loop.time() - struck < 0.05

    while_driving(test)


def test_the_guardian_gives_up_a_silent_tcp_connection_for_a_new_one_every_three_seconds():
    async def test(bench):
        logic = bench.guardians[-1].logic
        logic.duty = logic.duty._replace(route=Route("socket://bench:1", ("bench", 1)))
        bench.order("silence 600")
        await kill(bench)
        struck = bench.loop.time()
        await asyncio.sleep(10)
        assert [moment - struck for moment in bench.reopened] == pytest.approx([3, 6, 9], abs=0.31)

    while_driving(test)


def test_a_guardian_that_reopened_the_port_lets_go_of_it_when_the_loop_is_back():
    async def test(bench):
        bench.order("unplug 0.1")
        await freeze(bench)
        await asyncio.sleep(1)
        guardian = bench.guardians[-1]
        assert guardian.plug == bench.plug
        guardian.logic.hear(PING, None, bench.loop.time())
        assert guardian.plug is None

    while_driving(test)


def test_a_motor_command_that_a_stall_has_held_up_is_never_sent():
    async def test(bench):
        scheduler, written = bench.daemon.connection.link, []
        ask, write = scheduler.ask, bench.write

        def stalling(request, *args, **kwargs):
            if request.request == b"D,10,10\n":
                bench.loop.now += 0.16
                bench.write = lambda data: (written.append(data), write(data))
            return ask(request, *args, **kwargs)

        scheduler.ask = stalling
        await asyncio.sleep(1)
        assert {data for data in written if data.startswith(b"D")} == {b"D,0,0\n"}

    while_driving(test)
