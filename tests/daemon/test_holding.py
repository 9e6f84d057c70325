"""A person's stop holds against everything that was started before it."""

import asyncio
import json
import signal
import socket
import time

import pytest

from kheperad.api import Source
from kheperad.client import AsyncClient, Client
from kheperad.daemon.safety.hold import Work
from kheperad.host import paths
from kheperad.host.stops import StoredStops
from kheperad.rpc.messages import Clear, Estop, Evaluate, Load, Refused, Start, State, Step, Stop
from tests.daemon.test_virtual_clock import driving, virtually
from tests.rig import refusal, scripted, until


async def refused(request):
    with pytest.raises(Refused) as caught:
        await request
    return caught.value


def line(method, **members):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, **members}).encode() + b"\n"


def raw_connection(rig, daemon):
    connection = rig.stack.enter_context(socket.socket(socket.AF_UNIX))
    connection.connect(str(daemon.socket))
    return rig.stack.enter_context(connection.makefile("rwb", buffering=0))


@virtually
async def test_older_work_cannot_move_the_robot_in_any_way_even_after_a_clear(bench):
    daemon, old = bench.daemon, Work.fresh()
    await daemon.load(Load(driving(8, 8)))
    await daemon.estop(Estop())
    await daemon.clear(Clear())
    for request in Step("me", (8, 8)), Evaluate(driving(8, 8)), Start(), Load(driving(8, 8), start=True):
        error = await refused(getattr(daemon, request.method())(request, old))
        assert (error.kind, error.retry, error.accident) == ("stopped", False, False)
    assert (await daemon.start(Start())).state is State.RUNNING
    assert (await refused(daemon.load(Load(driving(80, 80)), old))).kind == "stopped"


@virtually
async def test_a_programs_own_stop_neither_holds_it_nor_lifts_a_persons(bench):
    daemon, program = bench.daemon, Work.fresh()
    await daemon.step(Step("me", (8, 8)), program)
    await daemon.stop(Stop(), program)
    await daemon.step(Step("me", (8, 8)), program)
    await daemon.stop(Stop())
    for _ in range(3):
        await daemon.stop(Stop(), program)
    assert (await refused(daemon.step(Step("me", (8, 8)), program))).kind == "stopped"


@virtually
async def test_a_holder_that_connects_anew_for_each_step_is_refused_while_it_keeps_sending(bench):
    await bench.daemon.step(Step("me", (8, 8)))
    await bench.daemon.stop(Stop())
    for _ in range(10):
        await asyncio.sleep(1.9)
        assert (await refused(bench.daemon.step(Step("me", (8, 8))))).kind == "stopped"
    await asyncio.sleep(2.1)
    await bench.daemon.step(Step("me", (8, 8)))


@virtually
async def test_a_fault_outlasts_a_silent_line_until_it_is_cleared(bench):
    await bench.daemon.load(Load(Source("s", options={"wheels": (8, 8)}), start=True))
    bench.board.body.speeds = lambda: [0, 0]
    await bench.reaches(State.FAULT, within_s=11)
    for expected in State.FAULT, State.IDLE:
        bench.order("silence 1.5")
        await asyncio.sleep(1.4)
        assert not bench.daemon.states.connected
        if expected is State.IDLE:
            await bench.daemon.clear(Clear())
        await asyncio.sleep(3)
        assert bench.daemon.states.state is expected
        assert ("stalled" in bench.daemon.states.reason) == (expected is State.FAULT)


def test_clients_are_held_without_asking_for_it_and_across_a_restart(rig):
    robot, daemon = rig.pair("--lockstep")
    client, awaiting, raw = daemon.client(), AsyncClient(daemon.socket), raw_connection(rig, daemon)
    client.step("me", (8, 8), lease_s=2)
    daemon.client().stop()
    assert refusal(client.step, "me", (8, 8)).kind == refusal(client.step, "other", (8, 8)).kind == "stopped"
    raw.write(line("step", params={"holder": "raw", "wheels_mm_s": [8, 8]}))
    assert json.loads(raw.readline())["error"]["data"]["kind"] == "stopped"
    daemon.client().step("me", (0, 0))  # the program was started again
    client.clear()
    client.step("me", (0, 0))
    daemon.process.kill()
    daemon.process.wait()
    unstopped = AsyncClient(daemon.socket)
    daemon = rig.daemon(robot, free_run=True)
    assert refusal(asyncio.run, awaiting.evaluate(scripted(), 1, 1)).kind == "stopped"
    assert asyncio.run(unstopped.evaluate(scripted(), 1, 1)).fitness > 0
    daemon.process.send_signal(signal.SIGINT)
    daemon.process.wait()
    rig.daemon(robot, free_run=True)
    assert "shut the daemon down" in str(refusal(asyncio.run, unstopped.evaluate(scripted(), 1, 1)))


def test_with_no_daemon_an_estop_latches_and_a_clear_lifts_it(rig):
    robot = rig.robot("--lockstep")
    where = "--socket", rig.folder / "daemon.sock", "--state-dir", rig.folder / "daemon-state"
    before = AsyncClient(where[1])
    assert "is stored" in rig.run("kheperactl", "estop", *where, ok=False).stderr
    assert StoredStops(where[3]).estopped()
    rig.run("kheperactl", "clear", *where)
    assert rig.daemon(robot, free_run=True).status().state == "idle"
    assert refusal(asyncio.run, before.step("me", (8, 8))).kind == "stopped"


@pytest.mark.realtime
def test_a_frozen_client_ends_its_evaluation_and_the_robot_stays_stopped(rig):
    robot, daemon = rig.pair()
    client = rig.spawn("kheperactl", "--socket", daemon.socket, "evaluate", "scripted")
    until(robot.moving)
    frozen = time.monotonic()
    client.send_signal(signal.SIGSTOP)
    assert robot.stopped_at(frozen) - frozen < 1
    client.send_signal(signal.SIGCONT)
    assert client.wait() == 1 and robot.stopped()


def test_a_missing_heartbeat_ends_an_evaluation_and_a_busy_event_loop_does_not(rig):
    _, daemon = rig.pair("--lockstep")
    raw = raw_connection(rig, daemon)
    params = {"source": {"name": "scripted", "options": {"pause_s": 0.02}}, "seconds": 86400}
    raw.write(line("evaluate", params=params, work={"name": "silent", "age_s": 0}))
    assert "frozen" in json.loads(raw.readline())["error"]["message"]
    daemon.reaches("idle")

    async def block_the_loop():
        evaluation = asyncio.ensure_future(AsyncClient(daemon.socket).evaluate(scripted(pause_s=0.02), seconds=86400))
        await asyncio.to_thread(daemon.reaches, "evaluating")
        time.sleep(2.5)
        with Client(daemon.socket) as other:
            assert other.status().state == "evaluating"
        evaluation.cancel()

    asyncio.run(block_the_loop())


def test_sockets_of_one_name_keep_apart_and_each_finds_what_the_first_release_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (old := tmp_path / "kheperad/robot").mkdir(parents=True)
    StoredStops(old).keep_estop(True)
    (old / "calibration-khepera.json").write_text("kept")
    a, b = (tmp_path / folder / "robot.sock" for folder in "ab")
    StoredStops(paths.state_dir(a)).keep_estop(False)
    assert [StoredStops(paths.state_dir(each)).estopped() for each in (a, b)] == [False, True]
    assert (paths.state_dir(b) / "calibration-khepera.json").read_text() == "kept"
    assert paths.state_dir(a.relative_to(tmp_path)) == paths.state_dir(a)
    assert paths.state_dir(paths.user_socket()).name == "control"


def test_a_damaged_record_of_stops_still_holds(tmp_path):
    old = Work.fresh()
    time.sleep(0.02)  # a file's time is coarse
    (tmp_path / "stops.json").write_bytes(b"\xff{")
    (when,) = StoredStops(tmp_path).last().values()
    assert when > old.began
