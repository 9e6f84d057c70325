import html
import re
import shlex
import shutil
from types import SimpleNamespace

import numpy as np
import pandas
import pytest

from kheperad.api import Source
from kheperad.api.registry import stored_genome
from kheperad.evolve import evolve, load_experiment, report
from kheperad.evolve.analysis.baselines import Steady
from kheperad.evolve.analysis.behaviour import names_of
from kheperad.evolve.reports.learning import learning_section
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.scoring.rollouts import unseen_trials
from kheperad_snn.behaviour import OfThePaper
from tests.evolve.test_on_robots import TINY, results, sets
from tests.rig import ROOT, browser, until

GOOD = {"collisions_per_minute": 0, "time_stuck": 0, "area_covered": 0.3}


def shown(page, name):
    return html.unescape(re.search(f'<pre id="{name}">(.*?)</pre>', page, re.DOTALL)[1])


def small(preset="proximity-explicit", **trial):
    return load_experiment(preset, changes=TINY | {"trial": TINY["trial"] | trial})


def test_the_report_is_one_page_with_every_figure_and_keeps_names_as_text(rig):
    evolve(load_experiment("proximity-explicit"), rig.folder / "a", 1, name="<script>$x^$")
    evolve(small(), rig.folder / "$b^$", 1)
    rig.run("khepera-evolve", "report", "a", "$b^$")
    page = (rig.folder / "a/report.html").read_text()
    names = {"moving", "fitness", "comparison", "collisions", "paths", "wiring", "raster", "behaviours"}
    assert {path.stem for path in (rig.folder / "a/figures").iterdir()} == names
    assert set(re.findall(r'<img alt="(\w+)" src="data:', page)) == names and page.count("src=") == len(names)
    assert "<script>" not in page and "&lt;script&gt;" in page and "The first rule that fits" in page
    assert "standing still<td>0.500" in page and re.search(r"In \d+ of its first 16 trials it \w+", page)


@pytest.mark.system
def test_its_command_repeats_a_run_that_started_from_another_which_has_since_gone(rig):
    run = "khepera-evolve", "run", ROOT / "examples/experiment.toml", *sets(TINY), "--set=search.parents=2"
    rig.run(*run, "--out=first")
    rig.run(*run, "--out=my run", "--start-from=first", "--reference=first/best.bin")
    shutil.rmtree(rig.folder / "first")
    rig.run("khepera-evolve", "report", "my run")
    page = (rig.folder / "my run/report.html").read_text()
    assert "Started from<td>first" in page
    assert shown(page, "experiment") == (rig.folder / "my run/repeat/experiment.toml").read_text()
    rig.run(*shlex.split(shown(page, "command")))
    assert results(rig.folder / "my run-again") == results(rig.folder / "my run")
    (rig.folder / "wrong.txt").write_text("\n0101\n")
    assert "wrong.txt, line 2" in rig.run(*run, "--out=out", "--start-from=wrong.txt", ok=False).stderr


def test_a_run_with_a_task_from_python_is_scored_only_with_it_and_repeated_from_python(tmp_path):
    def mine(episode):
        return 5 + episode.speeds.mean() / 1000

    summary = evolve(small(), tmp_path / "run", 1, task=mine)
    page = report(tmp_path / "run").read_text()
    assert "report(directory, task=task)" in page and "Baselines" not in page
    assert "standing still<td>5.000" in report(tmp_path / "run", task=mine).read_text()
    exec(shown(page, "command"), {"mine": mine})
    assert RunDirectory(tmp_path / "run-again").summary() == summary


def test_only_runs_of_one_fitness_function_share_an_axis(tmp_path):
    trials = {"a": {}, "b": {"fitness": "implicit"}, "c": {}, "d": {"top_speed_mm_s": 40}}
    for name, trial in trials.items():
        evolve(small(**trial), tmp_path / f"run-{name}", 1)
    first, *others = (RunDirectory(tmp_path / f"run-{name}") for name in trials)
    pictures = [part for part in learning_section(first, others).parts if "comparison" in getattr(part, "name", "")]
    assert [re.findall(r"run-(\w) -->", picture.svg) for picture in pictures] == [["a", "c"], ["b"], ["d"]]


@pytest.mark.system
def test_on_a_phone_nothing_is_off_the_screen_and_the_champion_moves(rig):
    evolve(load_experiment("proximity-explicit"), rig.folder / ("long" * 20), 1, name="long" * 20)
    with browser() as chromium:
        page = chromium.new_page(viewport={"width": 320, "height": 640}, is_mobile=True)
        page.goto(report(rig.folder / ("long" * 20)).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        first = (picture := page.get_by_alt_text("moving")).screenshot()
        until(lambda: picture.screenshot() != first)


@pytest.mark.parametrize(
    ("wheels", "seconds", "name"),
    [
        ((0, 0), 30, "stands still"),
        ((80, 80), 30, "pushes a wall"),
        ((-40, 40), 30, "spins or shuffles on the spot"),
        ((40, 80), 30, "circles"),
        ((-40, -80), 30, "circles backwards"),
        ((80, 80), 1.5, "roams and avoids walls"),
    ],
)
def test_any_controllers_behaviour_is_named_from_its_path(wheels, seconds, name):
    start = {"x_mm": [250, 250], "y_mm": [300, 300]}
    experiment = load_experiment(changes={"trial": {"seconds": seconds, "reset": "none"}, "arena": {"start": start}})
    trials = unseen_trials(Source("steady"), experiment, experiment.checked_task(), 4, build=lambda *_: Steady(wheels))
    assert names_of(next(trials).episodes.each()) == [(name, 4)]


def test_pandas_reads_genomes_as_text_that_is_a_controllers_file(tmp_path):
    evolve(small(), tmp_path, 1)
    table = pandas.read_json(tmp_path / "results.jsonl", lines=True)
    assert list(table.genome.str.replace(" ", "")) == [result.genome for result in RunDirectory(tmp_path).results()]
    best = stored_genome(RunDirectory(tmp_path).best())
    assert stored_genome(Source("pasted", table.genome.iloc[-1].encode())).bits == best.bits


def path(turns_deg, gap_mm, moving=None):
    pose = np.zeros((1, 6 * len(turns_deg), 3))
    pose[0, :, 2] = np.radians(np.cumsum(turns_deg * 6))
    pose[0, :, 0] = np.cumsum([8 * moves for moves in (moving or [1] * len(turns_deg))] * 6)
    return SimpleNamespace(
        period_s=0.1, pose=pose, gap_mm=np.full(pose.shape[:2], gap_mm), running=np.ones(pose.shape[:2], bool)
    )


@pytest.mark.parametrize(
    ("turns_deg", "gap_mm", "name"),
    [
        ([0] * 40 + [15] * 6, 30, "Wall-following"),
        ([3] * 30 + [15] * 5, 120, "Big turn, small turn"),
        ([0] * 40 + [-15] * 12, 120, "Straight, turn around"),
        ([0] * 40 + [15] * 5, 120, "Straight, turn away"),
    ],
)
def test_each_of_the_four_behaviours_is_told_from_its_path(turns_deg, gap_mm, name):
    assert OfThePaper().name(path(turns_deg, gap_mm), GOOD) == name
    assert OfThePaper().name(path(turns_deg, gap_mm), GOOD | {"time_stuck": 0.7}) is None


def test_standing_still_does_not_count_as_driving_straight():
    assert OfThePaper().name(path([3] * 30 + [0] * 40, 120, [1] * 30 + [0] * 40), GOOD) == "Big turn, small turn"


def test_table_1_has_the_papers_seven_rows(rig):
    table = rig.json("khepera-evolve", "table1", "--seeds", "3", "--jobs=1", *sets(TINY))
    assert len(table) == 7 and (table[1]["paper_mean"], table[1]["paper_best"]) == (0.62, 0.83)
    assert all(0 < row["mean"]["median"] < row["best"]["median"] <= 2 for row in table)
