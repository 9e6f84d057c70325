"""Whatever happens to the host's processes, the robot stops. benchmarks/stops.py measures how soon."""

import fcntl
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import serial

from tests.rig import scripted, system_program, until


@pytest.mark.realtime
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_group_twice_stops_the_robot_and_exits_cleanly(rig, number):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    (guardian,) = daemon.children("khepera-guard")
    guardian.suspend()  # the stop must be the daemon's own
    since = time.monotonic()
    os.killpg(daemon.process.pid, number)
    os.killpg(daemon.process.pid, number)
    assert daemon.process.wait() == 0
    assert robot.stopped_at(since) - since < 1 and not daemon.socket.exists()


@pytest.mark.realtime
def test_sigkill_to_the_group_stops_the_robot_and_is_no_obstacle_to_the_next_daemon(rig):
    rig.forks = False
    robot, daemon = rig.pair()
    daemon.drive(robot)
    children = daemon.children("khepera-worker") + daemon.children("khepera-guard")
    since = time.monotonic()
    os.killpg(daemon.process.pid, signal.SIGKILL)
    assert robot.stopped_at(since) - since < 1
    assert rig.daemon(robot).status().state == "idle"
    until(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))


@pytest.mark.realtime
def test_a_frozen_daemon_is_stopped_despite_half_a_command_and_stays_stopped_when_it_thaws(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    since = time.monotonic()
    daemon.process.send_signal(signal.SIGSTOP)
    os.write(port := os.open(robot.port, os.O_WRONLY | os.O_NOCTTY), b"D,7,")
    os.close(port)
    until(robot.stopped)
    daemon.process.send_signal(signal.SIGCONT)
    assert "guardian stopped the robot" in daemon.reaches("fault").reason
    daemon.ticks_pass(3)
    assert robot.stopped_at(since) - since < 1


@pytest.mark.realtime
def test_a_dead_guardian_is_replaced_by_one_that_works(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    (first,) = daemon.children("khepera-guard")
    first.kill()
    until(lambda: [child for child in daemon.children("khepera-guard") if child != first], timeout_s=1)
    assert "guardian died" in daemon.status().reason and robot.moving()
    daemon.process.kill()
    until(robot.stopped, timeout_s=1)


@pytest.mark.realtime
def test_a_dead_worker_stops_the_robot_and_start_recovers(rig):
    rig.forks = False
    robot, daemon = rig.pair()
    daemon.drive(robot)
    for worker in daemon.children("khepera-worker"):
        worker.kill()
    assert until(robot.stopped, timeout_s=1) and "process ended" in daemon.reaches("fault").reason
    daemon.ctl("start")
    until(robot.moving)


def leave_driving(robot):
    with serial.Serial(str(robot.port), 38400) as port:
        port.write(b"D,5,-5\nN\nD,5")
    until(robot.moving)


def test_a_robot_found_driving_is_stopped_before_anything_else(rig):
    leave_driving(robot := rig.robot("--lockstep"))
    rig.daemon(robot, "--free-run")
    assert robot.requests()[2:4] == ["D,5D,0,0", "D,0,0"] and robot.stopped()


def test_stop_motors_only_stops(rig):
    leave_driving(robot := rig.robot("--lockstep"))
    rig.run("kheperad", "--port", robot.port, "--stop-motors")
    assert until(robot.stopped) and set(robot.requests()[3:]) <= {"D,0,0", "E", "N", "O"}


@pytest.mark.realtime
def test_a_second_daemon_names_the_holder_and_disturbs_nothing(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    for port, socket in (
        (robot.port, "other.sock"),
        (robot.port.resolve(), "other.sock"),
        ("sim://?lockstep", daemon.socket),
    ):
        assert (
            f"process {daemon.process.pid}" in rig.run("kheperad", "--port", port, "--socket", socket, ok=False).stderr
        )
    assert daemon.status().state == "running" and robot.moving()


def test_a_missing_port_is_one_message_and_the_daemon_connects_when_it_appears(rig):
    daemon = rig.daemon(rig.folder / "robot", "--free-run", wait=False)
    status = daemon.status()
    assert status.state == "disconnected" and "no such device" in status.reason and status.reading_age_s is None
    rig.robot("--lockstep")
    daemon.reaches("idle")
    assert daemon.log.read_text().count('"no robot"') == 1


@pytest.mark.parametrize("sink", ["a pipe that nobody reads", "a full disk"])
def test_logs_that_cannot_be_written_are_counted_and_the_loop_goes_on(rig, sink):
    robot = rig.robot("--lockstep")
    with Path("/dev/full").open("wb") as full:
        daemon = rig.daemon(
            robot, "--free-run", recordings_mb=0, popen={"stderr": full if "disk" in sink else subprocess.PIPE}
        )
    if daemon.process.stderr:
        fcntl.fcntl(daemon.process.stderr, fcntl.F_SETPIPE_SZ, 4096)
    client = daemon.client()
    until(lambda: client.estop().dropped["log_lines"], pause_s=0, timeout_s=150)
    client.clear()
    daemon.drive(robot)
    daemon.ticks_pass(3)
    assert daemon.metric("kheperad_dropped_total", what="log_lines") > 0


def test_with_no_room_on_the_disk_estop_still_stops_and_the_loss_is_reported(rig):
    robot = rig.robot("--lockstep")
    full = [system_program("prlimit"), "--fsize=0"]
    daemon = rig.daemon(robot, "--free-run", prefix=full, popen={"stderr": subprocess.DEVNULL})
    daemon.drive(robot)
    assert "may not outlast a restart" in daemon.ctl("estop", ok=False).stderr and until(robot.stopped)
    status = until(lambda: (status := daemon.status()).dropped["recordings"] and status)
    assert (status.state, status.dropped["state"]) == ("estopped", 1)


def test_a_device_number_that_an_unplugged_robot_gave_up_is_free_for_another_daemon(rig):
    robot, daemon = rig.pair("--lockstep")
    robot.inject("unplug 600")
    daemon.reaches("disconnected")
    assert rig.pair("--lockstep", name="second")[1].status().state == "idle"


@pytest.mark.realtime
def test_faults_of_controllers_and_clients_each_stop_the_robot_within_a_second(rig):
    robot, daemon = rig.pair()
    client = daemon.client()
    for misdeed in ("raise", "hang"):
        daemon.drive(robot, scripted(misdeed=misdeed, at=3))
        until(robot.stopped, timeout_s=1.3)  # three good steps come first
        assert daemon.reaches("fault")
    client.clear()
    client.step("me", (40, -40))
    assert robot.moving() and until(robot.stopped, timeout_s=1)
    evaluating = rig.spawn("kheperactl", "--socket", daemon.socket, "evaluate", "scripted")
    until(robot.moving)
    evaluating.kill()
    until(robot.stopped, timeout_s=1)
    daemon.reaches("idle")
    daemon.drive(robot)
    since = time.monotonic()
    client.estop()
    assert robot.stopped_at(since) - since < 1


def test_a_pair_that_never_waits_takes_no_real_time_priority(rig):
    robot, daemon = rig.pair("--lockstep")
    assert [os.sched_getscheduler(each.process.pid) for each in (robot, daemon)] == [os.SCHED_OTHER] * 2
