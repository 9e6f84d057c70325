import concurrent.futures
import json
import socket

import pytest

from kheperad.api import Source
from kheperad.daemon.control import MAX_CONNECTIONS
from tests.rig import refusal, scripted, until


def connect(rig, daemon):
    connection = rig.stack.enter_context(socket.socket(socket.AF_UNIX))
    connection.connect(str(daemon.socket))
    return connection


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"


def test_a_client_that_dies_in_mid_evaluation_stops_the_robot(rig):
    robot, daemon = rig.pair("--lockstep", reset="scripted")
    client = rig.spawn("kheperactl", "--socket", daemon.socket, "evaluate", "scripted", "--seconds", 3600)
    until(robot.moving)
    client.kill()
    assert "went away" in daemon.reaches("idle").reason and until(robot.stopped)


@pytest.mark.realtime
def test_a_second_evaluation_is_told_that_the_robot_is_busy(rig):
    robot, daemon = rig.pair("--set=physics.speed_noise=0", "--set=physics.lag_s=0", reset="scripted")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        first = pool.submit(daemon.client().evaluate, scripted(left=0, right=0), 1, 1)
        until(robot.moving)
        second = refusal(daemon.client().evaluate, scripted(left=80, right=80))
    assert (second.kind, second.retry, first.result().fitness) == ("busy", True, 0.5)


def test_a_watcher_that_never_reads_loses_frames_and_the_robot_drives_on(rig):
    robot, daemon = rig.pair("--lockstep")
    connect(rig, daemon).sendall(request("watch"))
    daemon.drive(robot)
    until(lambda: daemon.status().dropped["frames"] > 100)
    assert daemon.status().state == "running"


BAD_MESSAGES = [
    (b"{nope\n", -32700),
    (b"\xff\xfe\n", -32700),
    (b"[]\n", -32600),
    (b"[" * 100_000 + b"\n", -32600),
    (b'{"jsonrpc": "2.0", "id": 1, "method": "load", "params": {"source": ' + b"[" * 9000 + b"\n", -32700),
    (request("stat"), -32601),
    (request("evaluate", source={"name": "x"}, epochs="two"), -32602),
    (request("step", holder="", wheels_mm_s=[1, 2, 3]), -32602),
    (b"x" * (12 * 2**20 + 1), -32600),
]


@pytest.mark.realtime
def test_a_bad_message_gets_an_error_and_disturbs_nothing(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    for line, code in BAD_MESSAGES:
        connection = connect(rig, daemon)
        connection.sendall(line)
        assert json.loads(connection.makefile("rb").readline())["error"]["code"] == code, line[:80]
        daemon.ticks_pass(1)
        assert daemon.status().state == "running" and robot.moving(), line[:80]


@pytest.mark.realtime
def test_estop_gets_through_hundreds_of_connections_and_holds_across_a_restart(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    for index in range(3 * MAX_CONNECTIONS):
        connect(rig, daemon).sendall([b"{", request("watch"), request("status") * 50][index % 3])
    assert daemon.client().estop().state == "estopped" and until(robot.stopped)
    daemon.process.kill()
    daemon.process.wait()
    client = rig.daemon(robot).client()
    client.load(scripted())
    for call in (client.start, lambda: client.load(scripted(), start=True), lambda: client.evaluate(scripted())):
        assert refusal(call).kind == "estopped"
    assert refusal(client.step, "me", (8, 8)).kind == refusal(client.gripper, 200).kind == "estopped"
    assert client.clear().state == "idle" and robot.stopped()


@pytest.mark.realtime
def test_a_bad_load_costs_the_running_controller_no_step(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    frames = daemon.client().watch()
    first = next(frames)
    for source in (Source("junk", b"junk" * 2**20), scripted(misdeed="exit", at=0), scripted(unheard_of=1)):
        assert refusal(daemon.client().load, source).kind == "invalid"
    now = daemon.status().tick
    last = next(frame for frame in frames if frame.tick > now and frame.step)
    assert last.state == "running" and last.step - first.step == last.tick - first.tick
