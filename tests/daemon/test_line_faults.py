"""Faults of the line, with real processes. test_virtual_clock.py mixes them at random."""

import asyncio
import concurrent.futures
import os
import time

import pytest
import serial
from prometheus_client import generate_latest

from kheperad.api import Source
from kheperad.daemon.observe.metrics import Metrics
from kheperad.rpc.messages import Evaluate, State
from tests.daemon.virtual_clock import Bench, run
from tests.rig import free_port, refusal, scripted, system_program, until


def test_the_wrong_baud_rate_and_a_silent_robot_are_named_with_their_cure(rig):
    robot = rig.robot("--lockstep", "--baud", 9600)
    daemon = rig.daemon(robot, wait=False, free_run=True)
    until(lambda: "unreadable replies at 38400 baud" in daemon.status().reason)
    assert "kheperactl doctor" in daemon.status().reason and daemon.status().state == "disconnected"
    quiet = rig.daemon(
        mute := rig.robot("--lockstep", "--fault", "ignore=1", name="mute"), name="quiet", wait=False, free_run=True
    )
    until(lambda: "no reply at 38400 baud. Check the robot's power" in quiet.status().reason)
    mute.inject("calm")
    quiet.reaches("idle")


def test_a_port_held_by_another_program_is_waited_for(rig):
    robot = rig.robot("--lockstep")
    for end in os.openpty():  # a terminal program has pseudo-terminals of its own
        rig.stack.callback(os.close, end)
    with serial.Serial(str(robot.port)):
        daemon = rig.daemon(robot, wait=False, free_run=True)
        until(lambda: f"held by process {os.getpid()}" in daemon.status().reason)
    daemon.reaches("idle")


def test_a_port_without_permission_is_named_with_its_cure(rig):
    robot = rig.robot("--lockstep")
    robot.port.resolve().chmod(0)
    as_user = [system_program("setpriv"), "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    daemon = rig.daemon(robot, wait=False, free_run=True, prefix=as_user)
    until(lambda: "no permission. Join the group" in daemon.status().reason)
    robot.port.resolve().chmod(0o600)
    daemon.reaches("idle")


@pytest.mark.realtime
def test_junk_a_banner_and_old_replies_at_connect_are_drained(rig):
    robot = rig.robot()
    with serial.Serial(str(robot.port), 38400) as port:
        port.write(b"restart\n" + b"T,2,N\nN\n" * 3 + b"\xff\x00D,")
    robot.inject("junk D")
    rig.daemon(robot).drive(robot)


BAD_REPLIES = {
    "lose N": "timeout",
    "ignore N": "timeout",
    "late N": None,
    "split N": None,
    "double N": "unexpected",
    "forge n,1,2": "malformed",
    "forge n,0,0,0,0,0,0,0,1024": "malformed",
}


@pytest.mark.realtime
def test_one_bad_reply_is_counted_and_later_ones_are_never_off_by_one(rig):
    robot, daemon = rig.pair("--camera", "none", "--set", "physics.infrared='khepera2'")
    daemon.drive(robot)
    frames, wall_clock_s = daemon.client().watch(), time.time() - time.monotonic()
    next(frames)

    def told_in(frame):
        """What the robot answered to the `N` of that very tick."""
        began = frame.time - wall_clock_s - 0.005
        first = until(lambda: [e for e in robot.exchanges if e["request"] == "N" and e["received"] >= began])[0]
        return first["reply"].split("\r")[0]

    for count, (fault, kind) in enumerate(BAD_REPLIES.items(), 1):
        before = daemon.status().link_errors
        robot.inject(fault)
        until(lambda count=count: sum(bool(exchange["fault"]) for exchange in robot.exchanges) == count)
        hit, seen, later = daemon.status().tick, [], 0
        while later < 3:
            if (frame := next(frames)).reading:
                seen.append(frame)
                later += frame.tick > hit
            assert frame.tick < hit + 8, f"no readings after {fault}"
        given = [",".join(map(str, ["n", *frame.reading.proximity.raw])) for frame in seen]
        assert given == [told_in(frame) for frame in seen], fault
        assert len(set(given)) > 1, "readings that are all alike would hide a shift"
        status = daemon.status()
        assert status.state == "running" and (kind is None or status.link_errors[kind] > before[kind]), fault


def test_an_impossible_wheel_speed_never_reaches_fitness():
    async def main():
        bench = Bench(0)
        await bench.reaches(State.IDLE)
        asyncio.get_running_loop().call_later(3, bench.order, "forge e,100,10")
        request = Evaluate(Source("s", options={"wheels": (16, 16)}), 1, 5, "implicit")
        (epoch,) = (await bench.daemon.evaluate(request)).epochs
        assert (epoch.implausible, epoch.repeats, epoch.fitness) == (1, 0, pytest.approx(0.4))
        assert b'kheperad_link_errors_total{kind="implausible"} 1.0' in generate_latest(Metrics(bench.daemon))

    run(main())


@pytest.mark.parametrize(("letter", "named"), [("N", "`N`"), ("D,5", "the motors")])
def test_three_misses_in_a_row_stop_the_robot_and_status_says_why(rig, letter, named):
    robot, daemon = rig.pair("--lockstep")
    daemon.drive(robot)
    robot.inject(*[f"lose {letter}"] * 3)
    assert f"no good reply from {named} in 3 ticks" in daemon.reaches("idle").reason and robot.stopped()


@pytest.mark.parametrize("fault", ["unplug 0.5", "reboot", "silence 600", "babble 3"])
def test_an_evaluation_that_is_cut_off_is_retryable_and_the_robot_is_stopped_on_its_return(rig, fault):
    robot, daemon = rig.pair("--lockstep", reset="scripted")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        error = pool.submit(refusal, daemon.client().evaluate, scripted(), 1, 3600)
        until(robot.moving)
        robot.inject(fault)
    assert error.result().retry and error.result().kind == "disconnected"
    robot.inject("calm")
    daemon.reaches("idle")
    daemon.ticks_pass(3)
    assert robot.stopped() and daemon.client().evaluate(scripted(), 1, 0.2).fitness > 0


@pytest.mark.realtime
def test_status_tells_of_a_robot_that_is_gone_and_sigkill_after_a_replug_stops_it(rig):
    robot, daemon = rig.pair()
    daemon.ticks_pass(1)
    robot.inject("unplug 600")
    status = until(lambda: ((status := daemon.status()).reading_age_s or 0) > 0.5 and status)
    assert status.state == "disconnected" and "not connected" in daemon.ctl("status").stdout
    robot.inject("plug")
    daemon.reaches("idle")
    daemon.drive(robot)
    daemon.process.kill()
    until(robot.stopped)


def ser2net(rig, robot, port):
    (rig.folder / "ser2net.yaml").write_text(
        f"connection: &robot\n  accepter: tcp(nodelay),127.0.0.1,{port}\n"
        f"  connector: serialdev(nouucplock),{robot.port},38400n82,local\n"
        '  options: {banner: "ser2net port \\\\p device \\\\d\\\\r\\\\n", chardelay: false}\n'
    )
    return rig.spawn(system_program("ser2net"), "-n", "-c", "ser2net.yaml")


@pytest.mark.realtime
def test_through_ser2net_with_its_banner_its_restart_and_a_sigkill(rig):
    port = free_port()
    server = ser2net(rig, robot := rig.robot(), port)
    daemon = rig.daemon(f"socket://127.0.0.1:{port}")
    assert daemon.status().link_errors["unexpected"] > 0, "the banner was seen"
    daemon.drive(robot)
    server.kill()
    until(lambda: "Check that the serial server is running" in daemon.status().reason)
    ser2net(rig, robot, port)
    assert daemon.reaches("idle") and robot.stopped()
    daemon.drive(robot)
    daemon.process.kill()
    until(robot.stopped)
