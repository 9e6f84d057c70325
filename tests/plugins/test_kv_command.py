import json
import signal
import subprocess

import pytest

from tests.rig import ROOT, until

# The network of the manual's first example.
CROSSED = "s\n2\nL 0 2\nL 1 2\nW 0,0 1,1 10.0\nW 0,1 1,0 10.0\nN 0,0 N 1\nN 0,1 N 4\nN 1,0 M L\nN 1,1 M R\n*\n"
AVOID = ROOT / "examples/kv/avoid.net"


@pytest.fixture(autouse=True)
def network(rig):
    (rig.folder / "avoid.net").write_text(CROSSED)


@pytest.mark.parametrize("line", ["kv avoid.net 1000", "kv7 avoid.net 1000 -b B9600", "kv avoid.net 1000 -p robot"])
def test_the_manuals_command_lines(rig, line):
    robot = rig.robot("--lockstep", "--pose", "250,300,0", "--baud", 9600 if "B9600" in line else 38400)
    rig.env["KHEPERA_PORT"] = "absent" if "-p" in line else str(robot.port)
    assert rig.run(*line.split()).stdout.splitlines()[:10] == [f"step {n}00" for n in range(1, 11)]
    requests = [request for request in robot.requests() if request != "E"]  # the watch for a stall
    steps = requests[requests.index("D,10,10") - 1 :][:2000]
    assert "".join(request[0] for request in steps) == "ND" * 1000 and until(robot.stopped)


@pytest.mark.realtime
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_robot_stops_when_kv_is_ended(rig, number):
    robot = rig.robot()
    process = rig.spawn("kv", AVOID, 10**6, "-p", robot.port, "--period", 0.1, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline().startswith("step 1: node 1,0 input ")
    until(robot.moving)
    process.send_signal(number)
    assert until(robot.stopped) and process.wait() == {signal.SIGINT: 130, signal.SIGKILL: -9}[number]


def test_errors_come_before_the_port_is_opened(rig):
    (rig.folder / "avoid.net").write_text(CROSSED.replace("N 4", "N 9"))
    robot = rig.robot("--lockstep")
    assert "avoid.net:8:9: sensor 9" in rig.run("kv", "avoid.net", 5, "-p", robot.port, ok=False).stderr
    assert robot.requests() == []


def test_a_drawing_never_replaces_its_network(rig):
    assert "is the network itself" in rig.run("kv", "draw", "avoid.net", "-o", "./avoid.net", ok=False).stderr
    assert (rig.folder / "avoid.net").read_text() == CROSSED


def test_a_missing_port_is_an_error(rig):
    assert "no such device" in rig.run("kv", "avoid.net", 5, "-p", "absent", ok=False).stderr


def test_a_network_with_no_motor_only_observes_and_the_turret_is_sampled(rig):
    (rig.folder / "eye.net").write_text("s\n1\nL 0 2\nN 0,0 V 3\nN 0,1 A 0\nN 0,0 p\n*")
    robot = rig.robot("--lockstep", "--pixel-base", 1)
    done = rig.run("kv", "eye.net", 6, "-p", robot.port, "--vision-sample", 3, "--json")
    requests = robot.requests()
    assert (requests.count("T,2,O"), done.stderr.count("warning")) == (2, 2)
    assert {request for request in requests if request[0] == "D"} == {"D,0,0"}
    told = next(exchange["reply"] for exchange in reversed(robot.exchanges) if exchange["request"] == "T,2,O")
    assert json.loads(done.stdout)["probes"]["0,0"]["output"] == int(told.split(",")[-1]) - 1


def test_it_runs_on_a_child_robot(rig):
    assert rig.json("kv", ROOT / "examples/kv/stripe.net", 5, "-p", "sim://?lockstep")["steps"] == 5


def test_the_daemon_and_the_simulator_take_the_same_file(rig):
    _, daemon = rig.pair("--lockstep")
    scored = json.loads(daemon.ctl("evaluate", AVOID, "--json").stdout)["fitness"]
    assert rig.json("khepera-evolve", "test", AVOID, "--trials", 16)["fitness"] == pytest.approx(scored, abs=0.06)
    daemon.ctl("load", AVOID, "--start")
    assert "1,0" in json.loads(daemon.ctl("watch", "--ticks", 3).stdout.splitlines()[-1])["telemetry"]["probes"]


def test_a_stray_node_in_the_last_layer_gets_one_warning_from_the_daemon(rig):
    (rig.folder / "avoid.net").write_text(CROSSED.replace("M R", "H I"))
    assert (
        rig.daemon("sim://?lockstep", "--free-run")
        .ctl("load", "avoid.net")
        .stderr.count("node 1,1 is in the last layer")
        == 1
    )
