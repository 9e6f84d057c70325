"""The rest of the family. The bytes here are literal, so that the daemon and the virtual robot share no mistake."""

import asyncio
import itertools
import json
import math
import re

import numpy as np
import pytest
import serial

from kheperad.api import Source
from kheperad.api.driver import LineSplitter, Setup, driver_for
from kheperad.client import read_source
from kheperad.robots.kteam import models
from kheperad.robots.kteam.cameras import CAMERAS
from kheperad.rpc.messages import Evaluate, Refused, State
from tests.daemon.virtual_clock import Bench, NumberedBody, run
from tests.rig import NO_NOISE, ROOT, refusal, scripted, until

OTHERS = ["koala", "khepera3", "khepera4", "epuck"]
HARMLESS = {
    "khepera": r"D,-?\d+,-?\d+|[ENOHV]|L,[01],[01]|T,2,.*",
    "koala": r"D,-?\d+,-?\d+|[ENOHS]|L,[01],[01]",
    "khepera3": r"D,0,0|D,l-?\d+,l-?\d+|[BENOR]|V,0|K,[01],[01]",
    "khepera4": r"D,-?\d+,-?\d+|[BENOR]|V,0|K(,\d){9}",
    "epuck": r"D,-?\d+,-?\d+|[EMNOQV]|L,\d,[01]|J,0,60,1,8|\xb7|\0",
}


def pair(rig, model, *flags, **config):
    return rig.pair("--model", model, *flags, model=model, **config)


def test_the_daemons_side_matches_the_makers_bytes():
    koala, iii, iv, epuck = models.KOALA, models.KHEPERA3, models.KHEPERA4, models.EPUCK
    assert iii.drive(5000, -5000).request == b"D,l5000,l-5000\n" and iv.drive(100, -100).request == b"D,100,-100\n"
    ring = iii.reads["proximity"].parse(b"n,9,20,31,900,870,25,14,8,5,3000,2990,123456")
    assert ring == (9, 20, 31, 900, 870, 25, 14, 8, 5) and iii.reads["speeds"].parse(b"e,4990,-5004") == (4990, -5004)
    assert iv.reads["proximity"].parse(b"n,9,20,31,900,25,14,8,5,990,985,992,988") == (9, 20, 31, 900, 25, 14, 8, 5)
    assert epuck.reads["proximity"].parse(b"n,3,10,5,0,2,8,900,2400") == (3, 10, 5, 0, 2, 8, 900, 2400)
    assert [model.reads["counters"].request for model in (koala, iii, iv, epuck)] == [b"H\n", b"R\n", b"R\n", b"Q\n"]
    assert [model.led(0, {0}).request for model in (iii, epuck)] == [b"K,0,1\n", b"L,0,1\n"]
    assert iv.led(2, {0, 2}).request == b"K,9,9,9,0,0,0,9,9,9\n"
    for model, request, reply, level in (
        (koala, b"S\n", b"s,3200", 3200),
        (iii, b"V,0\n", b"v,7,4000", 7.4),
        (iv, b"V,0\n", b"v,7400", 7.4),
    ):
        assert (model.battery.read.request, model.battery.level(model.battery.read.parse(reply))) == (request, level)
    image, pixels = CAMERAS["epuck"].image, bytes([10, 13, 0] * 20)
    (_, line, _) = LineSplitter(image.prefix, 63).feed(b"j\r\n\x00\x3c\x01" + pixels + b"d\r\n")
    assert image.request == b"\xb7\x00" and image.parse(line) == tuple(pixels)


@pytest.mark.parametrize(
    ("model", "dialogue"),
    [
        ("koala", {"N": r"n(,\d+){16}", "S": "s,3200", "Q,0,1": "q", "Y,0": "y,[01]", "D,5,-5": "d", "H": "h,.*"}),
        (
            "khepera3",
            {"B": "b,3,1", "N": r"n(,\d+){12}", "V,0": r"v,8,\d+", "n": r"\$", "D,-5000,-5000": "d", "E": r"e,\d+,\d+"},
        ),
        ("khepera3", {"D,20,20": "d", "E": "e,0,0", "I,l1200,l-40": "i", "R": "r,1200,-40", "K,0,1": "k"}),
        (
            "khepera4",
            {"B": "b,B,1", "O": r"o(,\d+){12}", "V,0": "v,8200", "I": "i", "R": "r,0,0", "K,9,0,0,0,9,0,0,0,9": "k"},
        ),
        (
            "epuck",
            {"P,32768,0": "p", "Q": "q,-32768,0", "D,300,-300": "d", "S": "s", "E": "e,300,-300", "V": "v,Version.*"},
        ),
        ("epuck", {"J,0,60,1,8": "j", "I": "i,0,60,1,8,60", "B,1": "b", "Z": "z,Command not found", "R": "r"}),
    ],
)
def test_the_virtual_robots_side_matches_the_makers_bytes(rig, model, dialogue):
    robot = rig.robot("--model", model, "--lockstep")
    with serial.Serial(str(robot.port), 38400 if model == "koala" else 115200, timeout=10) as port:
        for request, reply in dialogue.items():
            port.write(f"{request}\n".encode())
            assert re.fullmatch(f"{reply}\r\n", port.readline().decode()), request


@pytest.mark.parametrize("model", OTHERS)
def test_the_shipped_genome_and_a_net_avoid_walls_and_nothing_dangerous_is_sent(rig, model):
    robot, daemon = pair(rig, model, "--lockstep", *NO_NOISE)
    for file in ("proximity.bin", "kv/avoid.net"):
        first = len(robot.exchanges)
        daemon.client().load(read_source(ROOT / "examples" / file), start=True, seed=1, steps=500)
        daemon.reaches("idle")
        poses = [exchange["pose"][:2] for exchange in robot.exchanges[first:]]
        assert sum(itertools.starmap(math.dist, itertools.pairwise(poses))) > 2000
        assert np.ptp(poses, axis=0).min() > 250 and robot.exchanges[-1]["collisions"] == 0
    daemon.ctl("led", 1, "on")
    daemon.ctl("watch", "--ticks", 4)
    assert "takes no gripper" in daemon.ctl("gripper", ok=False).stderr
    daemon.drive(robot)
    daemon.process.kill()
    until(robot.stopped)
    # Only --free-run sends `?`, to ask whether the robot is in lockstep.
    assert {request for request in robot.requests() if not re.fullmatch(HARMLESS[model], request)} == {"?"}


@pytest.mark.parametrize(("actual", "configured"), list(itertools.permutations(HARMLESS, 2)))
def test_a_robot_that_is_not_the_configured_model_is_named_and_gets_only_harmless_commands(actual, configured):
    async def main():
        bench, requests, driver = Bench(0, model=configured, baud=115200), [], driver_for(Setup(actual))
        bench.board = bench.wire.board = driver.firmware(NumberedBody(driver.robot))
        bench.wire.on_replied = lambda exchange: requests.append(exchange.request.decode("latin-1"))
        await asyncio.sleep(5)
        assert f"Pass --model {actual}." in bench.daemon.states.reason and not bench.daemon.states.connected
        assert requests and all(re.fullmatch(HARMLESS[actual], request) or request == "\0" for request in requests)
        assert not any(re.match("D.*[1-9]", request) for request in requests)

    run(main())


def test_a_robot_that_is_not_the_configured_model_is_refused_before_it_moves(rig):
    daemon = rig.daemon(robot := rig.robot("--model=koala", "--lockstep"), wait=False, free_run=True)
    until(lambda: "Pass --model koala." in daemon.status().reason)
    assert refusal(daemon.client().load, scripted(), start=True).kind == "disconnected"
    assert robot.exchanges and not any(any(exchange["motors"]) for exchange in robot.exchanges)


@pytest.mark.parametrize("heading", [0, 35, 70, 180])
def test_an_epuck_that_pushes_a_wall_scores_as_standing_still(rig, heading):
    robot, daemon = pair(rig, "epuck", "--lockstep", "--pose", f"400,150,{heading}", reset="scripted")
    speed = -80 if heading == 180 else 80
    result = daemon.client().evaluate(scripted(left=speed, right=speed), 1, 30, trace=True)
    assert "infrared" in result.speeds_from and robot.exchanges[-1]["collisions"] == 1
    assert {cycle.speeds_mm_s for cycle in result.epochs[0].trace[-150:]} == {(0, 0)}
    assert [e["reply"] for e in robot.exchanges if e["request"] == "E"][-50].strip() != "e,0,0"
    daemon.client().load(scripted(left=speed, right=speed), start=True)
    assert daemon.reaches("fault")


def test_an_epuck_that_avoids_walls_scores_as_in_the_simulator(rig):
    _, daemon = pair(rig, "epuck", "--lockstep")
    genome = ROOT / "examples/proximity.bin"
    simulated = rig.json("khepera-evolve", "test", genome, "--set=robot.model=epuck")["fitness"]
    assert daemon.client().evaluate(read_source(genome), 6, seed=1).fitness == pytest.approx(simulated, abs=0.04)


def test_an_epucks_camera_is_its_linear_camera_and_a_stop_gets_it_out_of_binary_mode(rig):
    robot, daemon = pair(rig, "epuck", "--lockstep", reset="scripted")
    trace = daemon.client().evaluate(Source("bits", b"1" * 88, "epuck-laplace"), 1, 1, trace=True).epochs[0].trace
    images = [cycle.sensors["pixels"] for cycle in trace if "pixels" in cycle.sensors]
    assert images and all(len(image) == 60 and np.ptp(image) > 200 for image in images)
    daemon.drive(robot)
    with robot.port.open("wb") as port:
        port.write(b"\xc3")
    daemon.reaches("idle")
    assert robot.stopped()


def test_a_low_battery_is_shown_and_refuses_evaluations(rig):
    robot, daemon = pair(rig, "khepera4", "--lockstep", reset="scripted")
    assert daemon.client().evaluate(scripted(), 1, 1).battery == 8.2
    robot.inject("battery 6.7")
    error = refusal(daemon.client().evaluate, scripted())
    assert (error.kind, error.retry) == ("battery", False)
    assert daemon.status().battery_low and daemon.metric("kheperad_battery_volts") == 6.7


def test_a_low_battery_that_only_recovers_at_rest_still_counts_as_low_until_it_is_charged():
    async def main():
        bench = Bench(0, model="khepera4")
        await bench.reaches(State.IDLE)
        evaluation = Evaluate(Source("s", options={"wheels": (80, 80)}), 1, 1)
        for bench.board.battery in (6.7, 6.9):
            await asyncio.sleep(6)
            assert bench.daemon.devices.battery == bench.board.battery
            with pytest.raises(Refused, match="battery is low"):
                await bench.daemon.evaluate(evaluation)
        bench.board.battery = 8
        await asyncio.sleep(6)
        assert (await bench.daemon.evaluate(evaluation)).battery == 8

    run(main())


@pytest.mark.realtime
def test_the_gripper_moves_while_the_robot_drives(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot)
    daemon.ctl("gripper", "--arm", 240, "--jaws", "close")
    until(lambda: daemon.client().gripper().arm == 240)
    assert json.loads(daemon.ctl("gripper", "--json").stdout) == {
        "arm": 240,
        "jaws": 255,
        "holds_something": False,
        "resistivity": 0,
    }
    assert {"T,1,E,240", "T,1,D,1", "T,1,H,1", "T,1,G"} <= set(robot.requests()) and robot.moving()
    assert "arm" in daemon.ctl("gripper", "--arm", 20, ok=False).stderr


def test_calibration_evens_out_the_sensors_and_outlasts_a_restart(rig):
    def spread():
        client = daemon.client()
        rings = [client.step("me", (8, -8)).reading.proximity.raw for _ in range(420)]
        client.release("me")
        peaks = np.percentile(rings, 96, axis=0)
        return peaks.max() / peaks.min()

    robot, daemon = rig.pair("--lockstep", "--pose", "446,300,0")
    before = spread()
    daemon.ctl("calibrate")
    daemon.process.terminate()
    daemon.process.wait()
    daemon = rig.daemon(robot, free_run=True)
    assert daemon.status().calibrated and before > 3 and spread() < 1.3
    assert (
        not rig.daemon("sim://?lockstep", "--free-run", "--state-dir", daemon.state_dir, name="other", model="koala")
        .status()
        .calibrated
    )
    daemon.ctl("calibrate", "--forget")
    (daemon.state_dir / "calibration-khepera.json").write_text("{")
    damaged = rig.run("kheperad", "--port=sim://?lockstep", "--state-dir", daemon.state_dir, ok=False)
    assert "calibration-khepera.json: unusable" in damaged.stderr
    assert not daemon.status().calibrated
    assert "closer" in rig.pair("--lockstep", "--pose", "250,300,0", name="far")[1].ctl("calibrate", ok=False).stderr
