"""The main job, from the commands to the robot's bytes."""

import itertools
import json
import math
import subprocess
import sys

import pytest

from kheperad.client import AsyncClient, Refused, Source
from kheperad.host import paths
from tests.rig import NO_NOISE, refusal, scripted, system_program, until

GENOME = "10001110010000 11110000000000 11110000010000 10001110000000"


def while_driving(robot):
    """The requests of a few steps."""
    return until(lambda: len(asked := [e["request"] for e in robot.exchanges if any(e["motors"])]) > 8 and asked)


@pytest.mark.realtime
def test_a_genome_is_loaded_without_moving_then_drives_until_stopped(rig):
    robot, daemon = rig.pair("--pose", "250,300,0")
    (rig.folder / "genome.txt").write_text(GENOME)
    assert json.loads(daemon.ctl("load", "genome.txt", "--json").stdout)["state"] == "idle"
    daemon.ticks_pass(2)
    assert not any(any(exchange["motors"]) for exchange in robot.exchanges)
    daemon.ctl("start")
    until(lambda: robot.exchanges[-1]["pose"][0] > 255)
    status = json.loads(daemon.ctl("status", "--json").stdout)
    assert (status["state"], status["controller"]) == ("running", "genome.txt")
    assert "NEDNEDNED" in "".join(request[0] for request in robot.requests())
    daemon.ctl("stop")
    assert until(robot.stopped) and robot.requests()[0] == "D,0,0"


def test_braitenberg_tours_the_arena_untouched(rig):
    robot, daemon = rig.pair("--lockstep", "--pose", "250,300,20", *NO_NOISE)
    daemon.ctl("load", "braitenberg", "--start", "--steps", 1000)
    daemon.reaches("idle")
    poses = [exchange["pose"][:2] for exchange in robot.exchanges]
    assert sum(itertools.starmap(math.dist, itertools.pairwise(poses))) > 5000
    assert robot.exchanges[-1]["collisions"] == 0


def test_a_bad_load_leaves_the_running_controller_alone_and_a_good_one_takes_over(rig):
    robot, daemon = rig.pair("--lockstep", "--camera", "none")
    daemon.drive(robot)
    first = len(robot.exchanges)
    (rig.folder / "bits").write_text("01" * 44)
    (rig.folder / "junk").write_text("hello there, my robot")
    for words, cause in {
        "bits": "bits: ambiguous",
        "bits --preset raw": "needs a camera",
        "junk": "junk: no plugin recognises",
        "absent.bin": "absent.bin: No such file",
        "braitenburg": "Did you mean 'braitenberg'",
        "braitenberg --option sped_mm_s=3": "Did you mean 'speed_mm_s'",
    }.items():
        assert cause in daemon.ctl("load", *words.split(), ok=False).stderr
    daemon.client().load(scripted(left=-16, right=16))
    until(lambda: "D,-2,2" in robot.requests())
    commands = [request for request in robot.requests()[first:] if request[0] == "D"]
    assert [command for command, _ in itertools.groupby(commands)] == ["D,5,-5", "D,-2,2"]


@pytest.mark.realtime
def test_a_controller_that_does_not_fit_the_line_is_refused(rig):
    daemon = rig.daemon(rig.robot(), "--baud", "9600")
    error = refusal(daemon.client().load, Source("bits", b"01" * 44, "k213-raw"))
    assert "does not fit the line" in str(error) and "19200 baud" in str(error) and not error.retry


def test_a_run_of_so_many_steps_stops_by_itself_each_time(rig):
    robot, daemon = rig.pair("--lockstep")
    for times, words in enumerate((("load", "scripted", "--start", "--steps", 7), ("start",)), 1):
        daemon.ctl(*words)
        daemon.reaches("idle")
        assert until(robot.stopped) and robot.requests().count("D,5,-5") == 7 * times


def test_speeds_are_capped(rig):
    robot, daemon = rig.pair("--lockstep", max_speed_mm_s=30)
    daemon.drive(robot, scripted(left=1e300, right=-31))
    assert robot.exchanges[-1]["motors"] == [3, 0]


@pytest.mark.parametrize("camera", ["paper", "k213"])
def test_vision_drives_on_a_child_robot(rig, camera):
    daemon = rig.daemon("sim://?lockstep", "--camera", camera, "--free-run")
    source = Source("bits", b"1" * 88, "laplace-explicit" if camera == "paper" else "k213-laplace")
    trace = daemon.client().evaluate(source, 1, 1, trace=True).epochs[0].trace
    assert len(trace) == 10 and all(len(cycle.sensors["pixels"]) == 16 for cycle in trace)


def test_a_camera_described_in_config_is_read(rig):
    table = 'id = 9\nrequest = "X,1"\nreply = "x"\npixels = 102\nfov_deg = 150\nblur_deg = 9'
    (rig.folder / "camera.toml").write_text(f"baud = 115200\n[camera]\n{table}")
    robot = rig.robot("--lockstep", "--camera", "camera.toml")
    rig.daemon(robot, "--config", "camera.toml", "--free-run").drive(
        robot, Source("bits", b"1" * 22 + b"0" * 66, "raw")
    )
    assert "T,9,X,1" in while_driving(robot)


@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize("arena", ["stripes", "white"])
def test_the_turrets_first_index_is_found_out(rig, base, arena):
    robot, daemon = rig.pair("--lockstep", "--pixel-base", base, "--arena", arena)
    daemon.drive(robot, scripted(sensors=["pixels"], pixels=[13]))
    assert f"T,2,Q,{13 + base}" in while_driving(robot)


@pytest.mark.realtime
def test_watchers_get_other_sensors_in_spare_time_and_leds_share_the_line(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    daemon.ctl("led", "1", "on")
    frames = [json.loads(line) for line in daemon.ctl("watch", "--ticks", "6").stdout.splitlines()]
    assert {sensor for frame in frames for sensor in frame["sensors"]} >= {"ambient", "counters", "pixels"}
    assert frames[-1]["command_mm_s"] == [40, -40] and "L,1,1" in robot.requests()


async def test_the_async_client_does_the_same(rig):
    client = AsyncClient(rig.daemon("sim://?lockstep", "--free-run").socket)
    assert (await client.load(scripted(), start=True)).state == "running"
    async for frame in client.watch():
        if frame.speeds_mm_s and frame.speeds_mm_s[0] > 0:
            break
    assert (await client.stop()).state == "idle"


async def test_a_client_stays_with_the_daemon_that_it_found(rig, monkeypatch):
    first, second = (rig.daemon("sim://?lockstep", "--free-run", name=name) for name in ("first", "second"))
    monkeypatch.setattr(paths, "client_sockets", lambda: [first.socket, second.socket])
    await (client := AsyncClient()).status()
    first.process.terminate()
    first.process.wait()
    with pytest.raises(Refused, match="no daemon"):
        await client.status()


def test_socat_is_a_client(rig):
    daemon = rig.daemon("sim://?lockstep", "--free-run")
    request = '{"jsonrpc": "2.0", "id": "a", "method": "load", "params": {"source": {"name": "scripted"}}}'
    reply = rig.run(system_program("socat"), "-t", "60", "-T", "60", "-", f"UNIX:{daemon.socket}", input=request)
    assert json.loads(reply.stdout)["result"]["controller"] == "scripted"
    assert daemon.socket.stat().st_mode & 0o777 == 0o660


def test_with_no_flags_the_commands_find_each_other(rig):
    assert "no daemon at" in rig.run("kheperactl", "status", ok=False).stderr
    assert "--stop-motors" in rig.run("kheperactl", "estop", ok=False).stderr
    rig.env["KHEPERA_PORT"] = "sim://?lockstep"
    del rig.env["KHEPERAD_SOCKET"]
    rig.spawn("kheperad", "--json", "--metrics=off", "--free-run", stdout=subprocess.PIPE).stdout.readline()
    assert rig.json("kheperactl", "status")["port"] == "sim://?lockstep"


@pytest.mark.realtime
@pytest.mark.system
def test_the_demo_shows_a_moving_robot_and_its_timing(rig):
    shown = rig.run(sys.executable, "-m", "kheperad.cli.demo", "--seconds", "3").stdout
    assert "open http://127.0.0.1:" in shown and "·" in shown and "running" in shown and "p99" in shown
