"""A robot that may be moving is never given up on, with real processes."""

import contextlib
import os
import signal
import socket
import subprocess
import termios
import time
from pathlib import Path

import psutil
import pytest
import serial

from tests.daemon.test_host_faults import leave_driving
from tests.link.usb import Usb
from tests.rig import BIN, ROOT, has_ended, system_program, until

pytestmark = pytest.mark.realtime
NOBODY = 65534


def guardians(rig):
    found = []
    for process in rig.processes():
        with contextlib.suppress(psutil.Error):
            found += [process] * (process.name() == "khepera-guard")
    return found


def unplug(robot):
    robot.inject("unplug 600")
    until(lambda: not robot.port.is_symlink())


def plug_in(robot):
    since = time.monotonic()
    robot.inject("plug")
    until(robot.port.exists)
    return since


def test_kv_that_loses_its_cable_says_so_and_its_guardian_stops_the_robot_when_it_is_back(rig):
    robot = rig.robot()
    kv = rig.spawn("kv", ROOT / "examples/kv/avoid.net", 10**7, "-p", robot.port, stderr=subprocess.PIPE, text=True)
    until(robot.moving)
    (guardian,) = guardians(rig)
    unplug(robot)
    assert "may still be moving" in kv.communicate(timeout=10)[1] and kv.returncode == 1 and robot.moving()
    since = plug_in(robot)
    assert robot.stopped_at(since) - since < 1
    until(lambda: has_ended(guardian), timeout_s=1)


def test_an_unconfirmed_stop_is_an_error_and_its_duty_passes_on_until_the_robot_confirms(rig):
    robot, first = rig.pair("--lockstep")
    first.drive(robot)
    (guardian,) = guardians(rig)
    robot.inject("silence 600")
    first.reaches("disconnected")
    first.process.terminate()
    assert first.process.wait() == 1 and "not confirmed" in first.log.read_text() and not has_ended(guardian)
    second = rig.daemon(robot, free_run=True, wait=False)
    until(lambda: has_ended(guardian), timeout_s=1)
    second.process.terminate()
    assert second.process.wait() == 1 and second.log.read_text().count("may still be moving") == 2
    (guardian,), since = guardians(rig), time.monotonic()
    assert robot.moving()
    robot.inject("calm")
    assert until(robot.stopped, timeout_s=1) and time.monotonic() - since < 1
    until(lambda: has_ended(guardian), timeout_s=1)


def test_a_guardian_goes_on_if_the_program_that_came_for_the_port_dies(rig):
    robot, daemon = rig.pair("--lockstep")
    daemon.drive(robot)
    robot.inject("silence 600")
    daemon.reaches("disconnected")
    (guardian,) = guardians(rig)
    daemon.process.kill()
    stopper = rig.spawn("kheperad", "--port", robot.port, "--stop-motors")
    until(lambda: os.path.realpath(robot.port) not in open_files(guardian))
    stopper.kill()
    stopper.wait()
    robot.inject("calm")
    until(robot.stopped, timeout_s=1)


def open_files(process):
    return [os.path.realpath(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]


@pytest.mark.parametrize("who", ["daemon", "guardian"])
def test_an_adapter_is_followed_to_its_new_name_and_the_one_with_its_old_name_is_left_alone(rig, who):
    robot, other, usb = rig.robot("--lockstep"), rig.robot("--lockstep", name="other"), Usb(rig.folder)
    rig.env |= usb.environment
    daemon = rig.daemon(usb.plug("ttyUSB0", "1-2", "A1", robot.port), free_run=True)
    daemon.drive(robot)
    usb.unplug("ttyUSB0")
    unplug(robot)
    usb.plug("ttyUSB0", "1-2", "B2", other.port)
    until(lambda: "adapter is unplugged" in daemon.status().reason)
    if who == "guardian":
        daemon.process.kill()
    plug_in(robot)
    usb.plug("ttyUSB1", "1-3", "A1", robot.port)
    assert until(robot.stopped, timeout_s=1) and other.requests() == []


def test_the_guardian_connects_again_to_a_serial_server(rig):
    robot = rig.robot("--lockstep")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = [system_program("socat"), f"TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,nodelay", f"{robot.port},raw,echo=0"]
    server = rig.spawn(*serve)
    daemon = rig.daemon(f"socket://127.0.0.1:{port}", free_run=True)
    daemon.drive(robot)
    server.kill()
    daemon.reaches("disconnected")
    daemon.process.kill()
    assert robot.moving()
    rig.spawn(*serve)
    until(robot.stopped, timeout_s=1)


def test_the_port_is_locked_against_other_users_until_the_daemon_is_gone(rig):
    robot, daemon = rig.pair("--lockstep")
    (device := robot.port.resolve()).chmod(0o666)
    user = {"user": NOBODY} if os.geteuid() == 0 else {}  # root passes any lock

    def opens():
        return subprocess.run(["stty", "-F", device], capture_output=True, **user).returncode == 0

    assert not opens()
    (guardian,) = guardians(rig)
    guardian.kill()
    daemon.process.kill()
    until(opens, timeout_s=2)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_a_stop_gets_through_within_a_second_though_the_baud_rate_was_changed(rig, number):
    robot = rig.robot("--baud", "38400")
    daemon = rig.daemon(robot, wait=True)
    (guardian,) = daemon.children("khepera-guard")
    daemon.drive(robot)
    if number == signal.SIGTERM:
        guardian.kill()  # the stop must be the daemon's own
    with meddling(robot):
        since = time.monotonic()
        daemon.process.send_signal(number)
        assert robot.stopped_at(since) - since < 1


@contextlib.contextmanager
def meddling(robot):
    """As root could, or a program that had the port before it was locked."""
    if os.geteuid() != 0:
        pytest.skip("only root can open a locked port")
    descriptor = os.open(robot.port, os.O_RDWR | os.O_NOCTTY)
    settings = termios.tcgetattr(descriptor)
    settings[4] = settings[5] = termios.B9600
    termios.tcsetattr(descriptor, termios.TCSANOW, settings)
    yield
    os.close(descriptor)


def test_a_holder_of_the_port_keeps_the_daemon_from_driving_but_not_from_stopping(rig):
    leave_driving(robot := rig.robot("--lockstep"))
    with serial.Serial(str(robot.port), 9600, exclusive=True):
        daemon = rig.daemon(robot, free_run=True, wait=False)
        assert "held by" in daemon.status().reason and robot.moving()
        daemon.ctl("stop", ok=None)
        until(robot.stopped, timeout_s=1)
        assert daemon.status().state == "disconnected"
    daemon.reaches("idle")


def test_a_holder_that_came_while_the_cable_was_out_does_not_prevent_the_stop(rig):
    robot, daemon = rig.pair("--lockstep")
    daemon.drive(robot)
    (guardian,) = guardians(rig)
    unplug(robot)
    daemon.reaches("disconnected")
    for process in (guardian, daemon.process):
        process.send_signal(signal.SIGSTOP)
    plug_in(robot)
    with serial.Serial(str(robot.port), 9600, exclusive=True):
        daemon.process.send_signal(signal.SIGCONT)
        until(robot.stopped, timeout_s=1)
        until(lambda: "held by" in daemon.status().reason, timeout_s=2)


def test_killing_by_name_spares_the_guardian_wherever_it_is_installed(rig):
    (installed := rig.folder / "kheperad-venv").symlink_to(BIN.parent)
    robot = rig.robot("--lockstep")
    python = installed / "bin/python"
    daemon = rig.spawn(python, "-m", "kheperad.daemon.main", "--port", robot.port, "--free-run", "--metrics", "off")
    until(lambda: rig.run("kheperactl", "load", "scripted", "--start", ok=None).returncode == 0)
    until(robot.moving)
    family = [parent := psutil.Process(daemon.pid), *parent.children(recursive=True)]
    named = [process for process in family if "kheperad" in " ".join([process.name(), *process.cmdline()])]
    assert [process.name() for process in family if process not in named] == ["khepera-guard"]
    for process in reversed(named):
        process.kill()
    until(robot.stopped, timeout_s=1)


def test_a_frozen_guardian_is_replaced_by_one_that_works(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    (first,) = guardians(rig)
    first.suspend()
    until(lambda: has_ended(first), timeout_s=1)
    assert "guardian died or froze" in daemon.status().reason and robot.moving()
    daemon.process.kill()
    until(robot.stopped, timeout_s=1)


def test_stop_motors_works_with_over_1024_descriptors_open_and_despite_a_holder(rig):
    leave_driving(robot := rig.robot("--lockstep"))
    crowd = 'ulimit -n 2048; for n in $(seq 3 1100); do eval "exec $n</dev/null"; done; exec "$@"'
    with serial.Serial(str(robot.port), 9600, exclusive=True):
        rig.run("bash", "-c", crowd, "-", "kheperad", "--port", robot.port, "--stop-motors")
    assert robot.stopped()


def test_under_nohup_a_hangup_changes_nothing(rig):
    robot = rig.robot("--lockstep")
    daemon = rig.daemon(robot, free_run=True, prefix=["nohup"], popen={"stdin": subprocess.DEVNULL})
    daemon.process.send_signal(signal.SIGHUP)
    daemon.ticks_pass(3)
    daemon.process.terminate()
    assert daemon.process.wait() == 0


def test_a_port_in_an_unreadable_folder_is_waited_for(rig):
    robot = rig.robot("--lockstep")
    (folder := rig.folder / "locked").mkdir()
    (folder / "port").symlink_to(robot.port)
    folder.chmod(0)
    humble = [system_program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    daemon = rig.daemon(folder / "port", free_run=True, wait=False, prefix=humble)
    assert daemon.status().state == "disconnected" and "folder" in daemon.status().reason
    folder.chmod(0o700)
    daemon.reaches("idle")


def test_free_run_is_refused_for_a_robot_in_real_time(rig):
    robot = rig.robot()
    assert "lockstep" in rig.run("kheperad", "--port", robot.port, "--free-run", "--metrics", "off", ok=False).stderr


def test_a_daemon_that_never_had_a_stop_confirmed_says_so_and_leaves_no_guardian(rig):
    daemon = rig.daemon(rig.robot("--lockstep", "--fault", "ignore=1"), free_run=True, wait=False)
    daemon.process.terminate()
    assert daemon.process.wait() == 1 and "not confirmed" in daemon.log.read_text()
    until(lambda: not guardians(rig), timeout_s=3)
