import asyncio
import json
import os
import signal
import subprocess

import pytest

from kheperad.api.errors import KheperaError
from kheperad.evolve import Judge, evolve, load_experiment, report, resume
from tests.evolve.test_beyond import STRAIGHT
from tests.evolve.test_runs import rows
from tests.rig import until

TINY = {
    "search": {"population": 8, "generations": 2, "finalists": 2, "retest_epochs": 1},
    "trial": {"epochs": 1, "seconds": 1},
}
LONGER = ["--set=search.population=6", "--set=search.finalists=1", "--set=search.retest_epochs=1", "--generations=2"]


def sets(tables):
    return [f"--set={table}.{key}={value}" for table in tables for key, value in tables[table].items()]


def results(folder):
    journal = folder / "results.jsonl"
    return [json.loads(line) for line in journal.read_text().split("\n")[:-1]] if journal.exists() else []


def begin(rig, *daemons):
    sockets = [f"--socket={daemon.socket}" for daemon in daemons]
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", "--set=trial.seconds=1"
    process = rig.spawn(*words, *LONGER, *sockets, stderr=subprocess.PIPE, text=True)
    until(lambda: len(results(rig.folder / "run")) >= 2)
    return process


def assert_whole(folder):
    searched = [(r["generation"], r["individual"]) for r in results(folder) if r["purpose"] == "search"]
    assert sorted(searched) == [(g, i) for g in (1, 2) for i in range(6)] and (folder / "best.bin").exists()


def test_a_simulated_population_goes_on_on_the_robot_in_shuffled_order_with_a_reference(rig):
    evolve(load_experiment("proximity-explicit", changes=TINY), rig.folder / "sim", 1)
    _, daemon = rig.pair("--lockstep")
    done = rig.run(
        *("khepera-evolve", "run", "--preset=proximity-explicit", "--out=real", "--seed=1", *sets(TINY)),
        *("--socket", daemon.socket, "--start-from=sim", "--reference=sim/best.bin"),
    )
    first = results(rig.folder / "real")[:8]
    assert sorted(r["genome"] for r in first) == sorted(r["genome"] for r in results(rig.folder / "sim")[8:16])
    assert [r["individual"] for r in first] != list(range(8))
    assert all(0 < float(row["reference"]) <= 1 for row in rows(rig.folder / "real"))
    assert "search 8/8" in done.stderr and "of robot time" in done.stdout


def slowness(left, right, proximity):
    return 10 - abs(left) - abs(right) - proximity


def test_a_users_own_fitness_works_on_a_robot(rig):
    _, daemon = rig.pair("--lockstep")
    experiment = load_experiment("proximity-explicit", changes=TINY | {"trial": {"epochs": 2, "seconds": 1}})
    summary = evolve(experiment, rig.folder / "run", 1, sockets=[daemon.socket], fitness=slowness)
    assert 7 <= summary.mean < summary.best <= 10


def test_a_run_waits_for_a_killed_daemon_and_a_killed_run_resumes(rig):
    robot, daemon = rig.pair("--lockstep")
    process = begin(rig, daemon)
    daemon.process.kill()
    until(lambda: "waiting" in process.stderr.readline())
    before = results(rig.folder / "run")
    rig.daemon(robot, free_run=True)
    until(lambda: len(results(rig.folder / "run")) > len(before))
    process.kill()
    until(robot.stopped)
    rig.run("khepera-evolve", "resume", "run")
    assert results(rig.folder / "run")[: len(before)] == before
    assert_whole(rig.folder / "run")


@pytest.mark.parametrize("word", ["stop", "estop"])
def test_an_operators_stop_ends_the_run_until_it_is_resumed_by_hand(rig, word):
    robot, daemon = rig.pair("--lockstep")
    process = begin(rig, daemon)
    getattr(daemon.client(), word)()
    assert process.wait() == 1 and "khepera-evolve resume" in process.stderr.read()
    assert robot.stopped()
    daemon.ctl("clear")
    rig.run("khepera-evolve", "resume", "run")
    assert_whole(rig.folder / "run")


def test_the_wrong_camera_is_found_before_anything_is_stored(rig):
    _, daemon = rig.pair("--lockstep")
    done = rig.run("khepera-evolve", "run", "--preset=raw", "--out=run", "--socket", daemon.socket, ok=False)
    assert "150 degrees" in done.stderr and not (rig.folder / "run").exists()


def test_a_speed_cap_that_would_lower_fitness_is_refused_and_the_experiments_reset_is_used(rig):
    robot, daemon = rig.pair("--lockstep", max_speed_mm_s=48)
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", "--socket", daemon.socket
    assert "capped at 48 mm/s" in rig.run(*words, ok=False).stderr
    assert "Did you mean" in rig.run(*words, "--set=trial.reset=braitenburg", ok=False).stderr
    with pytest.raises(KheperaError, match="capped at 48 mm/s"):
        Judge(load_experiment("proximity-explicit"), sockets=[daemon.socket])
    changes = {
        "controller": {"top_speed_mm_s": 48},
        "trial": {"top_speed_mm_s": 48, "seconds": 0.2, "reset": "scripted"},
    }
    rig.run(*words, *sets(TINY), *sets(changes), "--set=search.population=2", "--generations=1")
    assert next(exchange["motors"] for exchange in robot.exchanges if any(exchange["motors"])) == [5, -5]


def test_a_fleet_shares_a_generation_and_carries_on_when_a_robot_drops_out_and_returns(rig):
    (_, steady), (robot, flaky) = rig.pair("--lockstep", name="a"), rig.pair("--lockstep", name="b")
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", *LONGER, "--generations=9999"
    rig.spawn(
        *words,
        "--set=trial.seconds=0.5",
        "--socket",
        steady.socket,
        "--socket",
        flaky.socket,
        stderr=subprocess.DEVNULL,
    )

    def scored_by(daemon):
        return sum(result["robot"] == str(daemon.socket) for result in results(rig.folder / "run"))

    until(lambda: scored_by(steady) and scored_by(flaky))
    robot.inject("ignore=1")
    flaky.reaches("disconnected")
    before = scored_by(steady), scored_by(flaky)
    until(lambda: scored_by(steady) > before[0] + 12)
    robot.inject("calm")
    until(lambda: scored_by(flaky) > before[1] + 2)
    found = [(result["generation"], result["individual"]) for result in results(rig.folder / "run")]
    assert sorted(found)[:12] == [(g, i) for g in (1, 2) for i in range(6)] and len(set(found)) == len(found)


def test_a_low_battery_ends_the_run_so_that_a_recharged_robot_does_not_drive_off(rig):
    robot, daemon = rig.pair("--lockstep", "--model=koala", model="koala")
    process = begin(rig, daemon)
    robot.inject("battery 250")
    assert process.wait(30) == 1 and "the battery is low" in (said := process.stderr.read())
    assert "`khepera-evolve resume run`" in said and robot.stopped()
    robot.inject("battery 2000")
    rig.run("khepera-evolve", "resume", "run")
    levels = [result["battery"] for result in results(rig.folder / "run")]
    assert levels[0] > 3100 and min(levels) > 1800 and float(rows(rig.folder / "run")[-1]["battery"]) <= 2000


def test_a_run_does_not_outlive_ctrl_c_of_its_daemon(rig):
    robot, daemon = rig.pair("--lockstep")
    process = begin(rig, daemon)
    daemon.process.send_signal(signal.SIGINT)
    daemon.process.wait()
    since = len(robot.exchanges)
    rig.daemon(robot, free_run=True)
    assert process.wait(30) == 1 and "khepera-evolve resume" in process.stderr.read()
    assert not any(any(exchange["motors"]) for exchange in robot.exchanges[since:])


def test_a_stop_holds_against_a_run_that_is_still_starting(rig):
    robot, daemon = rig.pair("--lockstep")
    os.mkfifo(slow := rig.folder / "slow.toml")
    words = "khepera-evolve", "run", slow, "--out=run", "--socket", daemon.socket, *LONGER
    process = rig.spawn(*words, stderr=subprocess.PIPE, text=True)
    with slow.open("w") as experiment:  # returns once the command has begun to read it
        daemon.client().stop()
        experiment.write('preset = "proximity-explicit"\ntrial.seconds = 0.2')
    assert process.wait(60) == 1 and "khepera-evolve resume" in process.stderr.read()
    assert not any(any(exchange["motors"]) for exchange in robot.exchanges)


@pytest.mark.parametrize(("signals", "code"), [((signal.SIGSTOP, signal.SIGCONT), 1), ((signal.SIGINT, 0), 130)])
def test_ctrl_z_and_ctrl_c_stop_the_robot_and_end_the_run(rig, signals, code):
    """SIGSTOP stands for Ctrl+Z, whose own signal Linux withholds from a process with no shell."""
    robot, daemon = rig.pair("--lockstep")
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", "--socket", daemon.socket
    process = rig.spawn(*words, "--set=trial.seconds=3600", "--set=trial.epochs=1000", stderr=subprocess.DEVNULL)
    daemon.reaches("evaluating")
    process.send_signal(signals[0])
    until(lambda: daemon.status().state != "evaluating" and robot.stopped(), timeout_s=5)
    process.send_signal(signals[1])
    assert process.wait(30) == code and not results(rig.folder / "run")


def test_a_cap_that_only_the_controller_reaches_ends_the_scoring(rig):
    _, daemon = rig.pair("--lockstep", max_speed_mm_s=100)
    changes = {"controller": {"top_speed_mm_s": 800}, "trial": {"seconds": 1, "epochs": 1}}
    judge = Judge(load_experiment("proximity-explicit", changes=changes), sockets=[daemon.socket])
    with pytest.raises(KheperaError, match="cap"):
        judge.score(list(map(int, STRAIGHT)))


def test_a_run_on_a_koala_is_recorded_as_one_and_goes_on_on_no_other_model(rig):
    (_, koala), (_, khepera) = rig.pair("--lockstep", "--model=koala", model="koala"), rig.pair("--lockstep", name="b")
    evolve(load_experiment("proximity-explicit", changes=TINY), run := rig.folder / "run", 1, sockets=[koala.socket])
    assert json.loads((run / "run.json").read_text())["experiment"]["robot"]["model"] == "koala"
    assert "Robot<td>Koala" in report(run).read_text()
    with pytest.raises(KheperaError, match="its model is khepera, and the run's is koala"):
        resume(run, generations=3, sockets=[khepera.socket])
    with pytest.raises(KheperaError, match="its model is koala, and the run's is epuck"):
        Judge(load_experiment("proximity-explicit", changes={"robot": {"model": "epuck"}}), sockets=[koala.socket])


def test_robots_are_scored_inside_a_running_event_loop(rig):
    _, daemon = rig.pair("--lockstep")
    experiment = load_experiment("proximity-explicit", changes=TINY | {"trial": {"epochs": 1, "seconds": 0.5}})

    async def notebook():
        judge = Judge(experiment, sockets=[daemon.socket])
        return judge.score([0] * judge.bits), evolve(experiment, rig.folder / "run", 1, sockets=[daemon.socket])

    scores, summary = asyncio.run(notebook())
    assert scores == pytest.approx([0.5], abs=0.05) and summary.generations == 2
