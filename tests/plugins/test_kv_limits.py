"""`kv` alone keeps the daemon's limits and stops."""

import json
import os
import subprocess

import pytest

from tests.rig import until


def write_net(rig, left, right, more=""):
    nodes = f"N 0,0 N 2\nN 1,0 M L\nN 1,1 M R\nN 1,0 b {left}\nN 1,1 b {right}\n{more}"
    (rig.folder / "n.net").write_text(f"s\n2\nL 0 1\nL 1 2\n{nodes}*\n")


def test_speeds_are_capped_at_the_same_ratio_with_one_warning(rig):
    write_net(rig, 500, -100)
    robot = rig.robot("--lockstep")
    done = rig.run("kv", "n.net", 5, "-p", robot.port, "--json")
    assert done.stderr.count("--max-speed") == 1 and json.loads(done.stdout)["capped_steps"] == 5
    rig.run("kv", "n.net", 5, "-p", robot.port, "--max-speed", 400)
    assert {request for request in robot.requests() if request[0] == "D"} == {"D,0,0", "D,31,-6", "D,50,-10"}


def test_a_wall_stops_it_and_open_floor_does_not(rig):
    robot = rig.robot("--lockstep", "--pose", "250,300,0")
    write_net(rig, 5, -5)
    assert rig.json("kv", "n.net", 60, "-p", robot.port, "--period", 0.04, "--stall", 1)["steps"] == 60
    write_net(rig, 10, 10)
    assert "stalled" in rig.run("kv", "n.net", 10**9, "-p", robot.port, "--stall", 1, ok=False, timeout=30).stderr
    assert until(robot.stopped)


@pytest.mark.parametrize("stop", ["stop", "estop"])
def test_a_stop_with_no_daemon_ends_it_and_an_estop_holds_until_cleared(rig, stop):
    write_net(rig, 5, -5)
    robot = rig.robot("--lockstep")
    kv = rig.spawn("kv", "n.net", 10**9, "-p", robot.port, "--json", stdout=subprocess.DEVNULL)
    until(robot.moving)
    rig.run("kheperactl", stop, ok=False)
    assert kv.wait(10) == 1 and until(robot.stopped)
    if stop == "estop":
        first = len(robot.exchanges)
        assert "emergency stop" in rig.run("kv", "n.net", 5, "-p", robot.port, ok=False).stderr
        assert "D,5,-5" not in robot.requests()[first:]
        rig.run("kheperactl", "clear")
    rig.run("kv", "n.net", 5, "-p", robot.port)


def test_it_applies_the_stored_calibration(rig):
    write_net(rig, 0, 0, "N 0,0 p\n")
    robot = rig.robot("--lockstep", "--pose", "465,300,0")
    calibration = {"version": 1, "model": "khepera", "floors": [1023] * 8, "gains": [1] * 8}
    (state := rig.folder / "state").mkdir()
    (state / "calibration-khepera.json").write_text(json.dumps(calibration))
    raw, evened = (rig.json("kv", "n.net", 1, "-p", robot.port, *flags) for flags in ((), ("--state-dir", state)))
    assert raw["probes"]["0,0"]["input"] > 100 and evened["probes"]["0,0"]["input"] == 0


def test_it_drives_on_and_obeys_sigterm_while_nobody_reads_its_output(rig):
    write_net(rig, 5, -5, "N 0,0 p\nN 1,0 p\nN 1,1 p\n")
    robot = rig.robot("--lockstep")
    kv = rig.spawn(
        "kv",
        "n.net",
        10**9,
        "-p",
        robot.port,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pipesize=os.sysconf("SC_PAGESIZE"),
    )
    until(lambda: robot.requests().count("D,5,-5") > 1000, timeout_s=20)
    kv.terminate()
    assert kv.wait(10) == 143 and until(robot.stopped)


def test_a_closed_pipe_ends_it(rig):
    write_net(rig, 5, -5)
    robot = rig.robot("--lockstep")
    kv = rig.spawn("kv", "n.net", 10**9, "-p", robot.port, stdout=subprocess.PIPE)
    kv.stdout.close()
    assert kv.wait(20) == 141 and until(robot.stopped)


def test_a_period_of_zero_is_refused(rig):
    write_net(rig, 5, -5)
    assert "must be above 0" in rig.run("kv", "n.net", 5, "-p", "absent", "--period", 0, ok=False).stderr
