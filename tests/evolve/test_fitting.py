"""A virtual robot with known flaws measures itself. benchmarks/transfer.py does the same with one in Enki."""

import collections
import json
import signal
import subprocess
import tomllib

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from kheperad.api import KheperaError, Physics, Ring, Source, registry
from kheperad.evolve import Judge, fit, load_experiment
from kheperad.evolve.experiment import conditions_for
from kheperad.evolve.fitting import sightings
from kheperad.evolve.scoring.on_robots import on_its_model
from kheperad.evolve.transferring.comparing import Comparison, Score
from kheperad.evolve.variation import Variation
from kheperad.recording.files import Recording, recording_to
from kheperad.robots.calibration import Calibration
from tests.rig import until
from tests.sim.test_body import EXACT, body

RING = Ring(
    bearings_deg=(80, 45, 5, -5, -45, -80, -170, 170),
    floors=(0.25, 0.05, 0.1, 0.0, 0.2, 0.12, 0.28, 0.03),
    gains=(0.3, 0.15, 0.0, 0.2, 0.35, 0.1, 0.25, 0.3),
    reach_mm=(120,) * 8,
    knee_mm=(40,) * 8,
    noise=(0.012,) * 8,
    floor_noise=(0.012,) * 8,
    beam_mm=20,
    spread=0.5,
)
FLAWED = Physics(proximity=RING, lag_s=0.1, wheel_gains=(1.03, 0.97), black=0.2, white=0.7, pixel_noise=0.02)
SMALL = (
    "--generations",
    25,
    "--set",
    "trial.seconds=8",
    "--set",
    "search.population=17",
    "--minutes",
    5,
    "--searches",
    2,
)


def flawed_pair(rig, **walls):
    table = msgspec.to_builtins(replace(FLAWED, **walls))
    ring = table.pop("proximity")
    values = table | {f"proximity.{key}": value for key, value in ring.items()}
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items() if value is not None]
    (rig.folder / "robot.toml").write_text("\n".join(["[physics]", *lines]))
    return rig.pair("--lockstep", "--arena", "robot.toml", "--seed", 4)


@pytest.mark.system
@pytest.mark.parametrize("at_walls", [True, False])
def test_a_fit_finds_the_flaws_of_a_robot_whose_sensors_are_too_weak_to_avoid_walls(rig, at_walls):
    robot, daemon = flawed_pair(rig, wheels_slip=at_walls, slides=at_walls)
    said = rig.run("khepera-evolve", "fit", "--socket", daemon.socket, "--out", "own.toml", "--seconds", 130).stdout
    assert "Dead infrared sensors, counted from 0: 2." in said and "cannot fix" not in said
    assert not robot.moving() and daemon.status().state == "idle"
    assert (
        max(abs(speed) for frame in Recording(rig.folder / "own.mcap").frames() for speed in frame.command_mm_s) <= 40
    )
    found = load_experiment("proximity-robust", rig.folder / "own.toml").physics
    assert (found.wheels_slip, found.slides) == (at_walls, at_walls)
    assert found.wheel_gains == pytest.approx(FLAWED.wheel_gains, abs=0.01)
    assert (found.lag_s, found.speed_noise) == pytest.approx((0.1, 0.02), rel=0.25)
    assert (found.black, found.white, found.pixel_noise) == pytest.approx((0.2, 0.7, 0.02), abs=0.005)
    assert found.proximity.floors == pytest.approx(RING.floors, abs=0.005)
    assert found.proximity.noise == pytest.approx(RING.noise, rel=0.3)
    for pose in [(470, 300, heading) for heading in range(0, 360, 45)] + [(440, 300, 20), (60, 60, 200)]:
        ours, true = (body(pose, replace(EXACT, proximity=ring)).sense("proximity") for ring in (found.proximity, RING))
        assert ours == pytest.approx(true, abs=0.02)
    assert (rig.folder / "own.png").read_bytes().startswith(b"\x89PNG")


def test_the_fit_and_the_simulator_have_one_formula():
    views, out = np.array([[[12.5, np.cos(0.5), -np.sin(0.5)], [900, 1, 0], [900, 1, 0]]]), np.zeros((1, 8))
    bearings = np.radians(RING.bearings_deg)
    sensors = np.stack([np.cos(bearings), np.sin(bearings), 1 / np.array(RING.reach_mm), 1 / np.array(RING.knee_mm)], 1)
    sightings.respond(views, sensors, float(RING.beam_mm), RING.spread, out)
    simulated = body((460, 300, np.degrees(0.5)), replace(EXACT, proximity=RING)).sense("proximity")
    assert RING.floors + RING.gains * out[0] == pytest.approx(simulated, abs=1e-3)


@pytest.mark.system
def test_an_earlier_recording_gives_what_it_can_and_says_what_it_cannot(rig):
    _, daemon = rig.pair("--lockstep")
    with daemon.client() as watcher, recording_to(rig.folder / "night.mcap") as recorder:
        frames = watcher.watch_json(recording=True)
        recorder.add(next(frames))
        daemon.client().load(Source("braitenberg"), start=True, steps=600)
        for _ in range(600):
            recorder.add(next(frames))
    found = fit(rig.folder / "night.toml", recording=rig.folder / "night.mcap")
    assert found.physics["wheel_gains"] == pytest.approx((1, 1), abs=0.02)
    assert "did not lean on two walls" in found.unfixed["proximity"] and "proximity" not in found.physics
    assert "cannot fix" in (text := (rig.folder / "night.toml").read_text())
    assert tomllib.loads(text)["physics"] == found.physics
    with pytest.raises(KheperaError, match="already exists"):
        fit(rig.folder / "night.toml", recording=rig.folder / "night.mcap")


@pytest.mark.system
def test_a_transfer_is_stopped_in_each_stage_on_the_robot_and_goes_on(rig):
    robot, daemon = flawed_pair(rig)
    words = "khepera-evolve", "transfer", "--preset", "proximity-robust", "--socket", daemon.socket, "--out", "out"
    first = rig.spawn(*words, *SMALL, "--seed", 1, stderr=subprocess.PIPE, text=True)
    until(robot.moving)
    daemon.client().stop()
    assert first.wait() and "khepera-evolve resume out" in first.stderr.read() and not robot.moving()
    assert "other settings" in rig.run(*words, *SMALL, "--seed", 2, ok=False).stderr

    second = rig.spawn("khepera-evolve", "resume", "out", stderr=subprocess.PIPE, text=True)
    assert any("finalist trial 3/" in line for line in second.stderr)
    second.send_signal(signal.SIGINT)
    second.wait()
    stored = (rig.folder / "out/results.jsonl").read_text()
    done = rig.run(*words, *SMALL, "--json")
    assert "Stage 1" not in done.stderr and "finalist trial 3/" not in done.stderr
    assert (rig.folder / "out/results.jsonl").read_text().startswith(stored)
    summary = json.loads(done.stdout)
    lines, scores = (rig.folder / "out/results.jsonl").read_text().splitlines(), collections.defaultdict(list)
    for result in map(json.loads, lines):
        scores[result["purpose"], result["genome"]].append(result["fitness"])
    *finalists, (_, champion) = means = {key: np.mean(values) for key, values in scores.items()}
    assert len(finalists) == 5 and max(finalists, key=means.get) == ("finalist", champion)
    assert summary["champion"]["robot"]["fitness"] == pytest.approx(means["champion", champion])
    assert summary["robot_s"] <= 300
    fitted = load_experiment("proximity-robust", rig.folder / "out/physics.toml").physics
    made_for = conditions_for(registry.read_source(rig.folder / "out/best.bin"))
    assert made_for.physics == fitted and fitted.proximity and made_for.variation.dead == 0

    asked = "khepera-evolve", "compare", "out", "--socket", daemon.socket, "--trials", 2, "--tolerance", 9
    assert "They agree" in rig.run(*asked).stdout
    daemon.client().calibrate(Calibration(1, "khepera", (100,) * 8, (2,) * 8))
    for refused in (rig.run(*asked, ok=False), daemon.ctl("load", "out/best.bin", ok=False)):
        assert "measured without a calibration" in refused.stderr


@pytest.mark.system
def test_a_transfer_with_a_task_in_a_file_is_tested_and_reported_as_a_run_is(rig):
    _, daemon = rig.pair("--lockstep")
    (rig.folder / "goal.py").write_text("def fitness(episode):\n    return episode.speeds.mean()\n")
    (rig.folder / "goal.toml").write_text('preset = "navigation"\ntask.name = "goal.py:fitness"\ntrial.seconds = 2')
    (rig.folder / "fit.toml").write_text("physics.lag_s = 0.05")
    small = "--physics", "fit.toml", "--minutes", 0.5, "--searches", 2, "--generations", 1, "--jobs", 1, "--seed", 1
    done = rig.run(
        "khepera-evolve", "transfer", "goal.toml", "--socket", daemon.socket, "--out", "out", *small, "--json"
    )
    assert "goal.py:fitness" in rig.run("khepera-evolve", "test", "out", "--trials", 2).stdout
    rig.run("khepera-evolve", "report", "out")
    on_the_robot = json.loads(done.stdout)["champion"]["robot"]["fitness"]
    assert f"robot<td>{on_the_robot:z.3f}" in (rig.folder / "out/report.html").read_text()


def test_a_preset_for_a_khepera_takes_the_sensors_of_another_model():
    kheperas = load_experiment("proximity-robust")
    asked = load_experiment("proximity-robust", changes={"robot": {"model": "epuck"}})
    assert kheperas.physics.infrared == "khepera2" and asked.physics.infrared == Physics().infrared
    assert on_its_model(kheperas, "epuck", "robot.sock") == asked


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        (["--preset", "cylinder"], "only a simulator"),
        (["--preset", "navigation", "--set", "arena.boxes=[{centre_mm=[400,250],size_mm=[780,480]}]"], "no room"),
    ],
)
def test_a_transfer_that_cannot_end_is_refused_before_the_robot_moves(rig, asked, cause):
    robot, daemon = rig.pair("--lockstep")
    words = "transfer", *asked, "--socket", daemon.socket, "--out", "out"
    assert cause in rig.run("khepera-evolve", *words, ok=False).stderr
    assert not (rig.folder / "out").exists() and len({tuple(exchange["pose"]) for exchange in robot.exchanges}) == 1


@pytest.mark.parametrize(
    ("robot", "margin", "verdict"),
    [(0.89, 0.01, "agree"), (0.8, 0.02, "differ"), (0.86, 0.03, "undecided"), (0.9, None, "undecided")],
)
def test_a_verdict_follows_the_interval_of_the_gap(robot, margin, verdict):
    on_robot = Score(robot, margin and (robot - margin, robot + margin), 10)
    assert Comparison.of("explicit", Score(0.9, (0.895, 0.905), 200), on_robot).verdict == verdict


def test_training_meets_robots_from_all_over_each_span():
    spans = Variation(gain=(0.5, 1.5), dead=0.25, floor=(0, 0.1), wheel_gain=(0.9, 1), lag_s=(-0.2, 0.1), slides=0.5)
    robots = spans.robots(FLAWED, RING, 400, np.random.default_rng(1))
    gains = np.array([robot.proximity.gains[0] for robot in robots]) / RING.gains[0]
    assert np.mean(gains == 0) == pytest.approx(0.25, abs=0.07)
    assert (gains[gains > 0].min(), gains.max()) == pytest.approx((0.5, 1.5), abs=0.03)
    assert (min(robot.lag_s for robot in robots), max(robot.lag_s for robot in robots)) == pytest.approx(
        (0, 0.2), abs=0.01
    )
    assert 150 < sum(robot.slides for robot in robots) < 250 and not any(robot.wheels_slip for robot in robots)


def test_the_varied_robots_are_the_ones_that_are_scored():
    def straight(**variation):
        changes = {"variation": variation, "trial": {"seconds": 0.5, "reset": "none", "epochs": 32}}
        judge = Judge(load_experiment("proximity-robust", changes=changes), jobs=1)
        return judge.score(np.tile(np.arange(14) == 1, 4) * 9.0)[0]

    assert straight(wheel_gain=[0.5, 0.5]) < straight(wheel_gain=[1, 1]) - 0.15


def test_a_transfer_ends_when_no_sensor_sees_a_wall(rig):
    _, daemon = flawed_pair(rig, proximity=replace(RING, gains=(0,) * 8))
    words = "transfer", "--preset", "proximity-robust", "--socket", daemon.socket, "--out", "out", "--minutes", 2
    assert (
        "no sensor saw a wall. Check" in rig.run("khepera-evolve", *words, "--set", "trial.seconds=2", ok=False).stderr
    )
    assert not (rig.folder / "out/search-1").exists() and not (rig.folder / "out/physics.toml").exists()
