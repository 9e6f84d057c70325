import asyncio
import json
import subprocess

import pytest

from kheperad.errors import KheperaError
from kheperad.evolve import Judge, evolve, load_experiment, report, resume
from tests.evolve.test_runs import rows
from tests.rig import until

TINY = {
    "search": {"population": 8, "generations": 2, "finalists": 2, "retest_epochs": 1},
    "trial": {"epochs": 1, "seconds": 2},
}
LONGER = ["--set=search.population=12", "--set=search.finalists=1", "--set=search.retest_epochs=1", "--generations=2"]


def results(folder):
    journal = folder / "results.jsonl"
    return [json.loads(line) for line in journal.read_text().split("\n")[:-1]] if journal.exists() else []


def begin(rig, *daemons, flags=()):
    sockets = [f"--socket={daemon.socket}" for daemon in daemons]
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", "--set=trial.seconds=10"
    process = rig.spawn(*words, *LONGER, *flags, *sockets, stderr=subprocess.PIPE, text=True)
    until(lambda: len(results(rig.folder / "run")) >= 2)
    return process


def assert_whole(folder):
    searched = [(r["generation"], r["individual"]) for r in results(folder) if r["purpose"] == "search"]
    assert sorted(searched) == [(g, i) for g in (1, 2) for i in range(12)] and (folder / "best.bin").exists()


def test_a_simulated_population_goes_on_on_the_robot_in_shuffled_order_with_a_reference(rig):
    evolve(load_experiment("proximity-explicit", changes=TINY), rig.folder / "sim", 1)
    _, daemon = rig.pair("--lockstep")
    sets = [f"--set={table}.{key}={value}" for table in TINY for key, value in TINY[table].items()]
    done = rig.run(
        *("khepera-evolve", "run", "--preset=proximity-explicit", "--out=real", "--seed=1", *sets),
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


@pytest.mark.realtime
def test_the_wrong_camera_is_found_before_anything_is_stored(rig):
    _, daemon = rig.pair()
    done = rig.run("khepera-evolve", "run", "--preset=raw", "--out=run", "--socket", daemon.socket, ok=False)
    assert "150 degrees" in done.stderr and not (rig.folder / "run").exists()


def test_a_speed_cap_that_would_lower_fitness_is_refused_and_the_experiments_reset_is_used(rig):
    robot, daemon = rig.pair("--lockstep", max_speed_mm_s=48)
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", "--socket", daemon.socket
    assert "capped at 48 mm/s" in rig.run(*words, ok=False).stderr
    assert "Did you mean" in rig.run(*words, "--set=trial.reset=braitenburg", ok=False).stderr
    with pytest.raises(KheperaError, match="capped at 48 mm/s"):
        Judge(load_experiment("proximity-explicit"), sockets=[daemon.socket])
    rig.run(*words, *LONGER, "--set=trial.top_speed_mm_s=48", "--set=trial.seconds=0.2", "--set=trial.reset=scripted")
    assert next(exchange["motors"] for exchange in robot.exchanges if any(exchange["motors"])) == [5, -5]


def test_a_fleet_shares_a_generation_and_carries_on_when_a_robot_drops_out_and_returns(rig):
    (_, steady), (robot, flaky) = rig.pair("--lockstep", name="a"), rig.pair("--lockstep", name="b")
    words = "khepera-evolve", "run", "--preset=proximity-explicit", "--out=run", *LONGER, "--generations=9999"
    rig.spawn(
        *words, "--set=trial.seconds=3", "--socket", steady.socket, "--socket", flaky.socket, stderr=subprocess.DEVNULL
    )

    def scored_by(daemon):
        return sum(result["robot"] == str(daemon.socket) for result in results(rig.folder / "run"))

    until(lambda: scored_by(steady) and scored_by(flaky))
    robot.inject("ignore=1")
    flaky.reaches("disconnected")
    before = scored_by(steady), scored_by(flaky)
    until(lambda: scored_by(steady) > before[0] + 24)
    robot.inject("calm")
    until(lambda: scored_by(flaky) > before[1] + 2)
    found = [(result["generation"], result["individual"]) for result in results(rig.folder / "run")]
    assert sorted(found)[:24] == [(g, i) for g in (1, 2) for i in range(12)] and len(set(found)) == len(found)


def test_a_run_pauses_for_a_low_battery_and_keeps_its_level(rig):
    robot, daemon = rig.pair("--lockstep", "--model=koala", model="koala")
    process = begin(rig, daemon, flags=["--set=robot.model=koala"])
    robot.inject("battery 250")
    until(lambda: "the battery is low" in process.stderr.readline())
    robot.inject("battery 2000")
    assert process.wait() == 0
    levels = [result["battery"] for result in results(rig.folder / "run")]
    assert levels[0] > 3100 and min(levels) > 1800 and float(rows(rig.folder / "run")[-1]["battery"]) <= 2000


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
