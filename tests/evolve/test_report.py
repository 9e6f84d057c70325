import re
from types import SimpleNamespace

import numpy as np
import pytest

from kheperad.evolve import evolve, load_experiment
from kheperad_snn.behaviour import OfThePaper

GOOD = {"collisions_per_minute": 0, "time_stuck": 0, "area_covered": 0.3}


def test_the_report_is_one_page_with_every_figure_and_keeps_names_as_text(rig):
    evolve(load_experiment("proximity-explicit"), rig.folder / "a", 1, name="<script>$x^$")
    evolve(load_experiment("raw"), rig.folder / "$b^$", 1)
    rig.run("khepera-evolve", "report", "a", "$b^$")
    page = (rig.folder / "a/report.html").read_text()
    names = {"fitness", "comparison", "collisions", "paths", "wiring", "raster", "behaviours"}
    assert {path.stem for path in (rig.folder / "a/figures").iterdir()} == names
    assert set(re.findall(r'<img alt="(\w+)" src="data:', page)) == names and page.count("src=") == len(names)
    assert "<script>" not in page and "&lt;script&gt;" in page and "The first rule that fits" in page


def path(turns_deg, gap_mm):
    pose = np.zeros((1, 6 * len(turns_deg), 3))
    pose[0, :, 2] = np.radians(np.cumsum(turns_deg * 6))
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


def test_table_1_has_the_papers_seven_rows(rig):
    table = rig.json("khepera-evolve", "table1", "--seeds", "3")
    assert len(table) == 7 and (table[1]["paper_mean"], table[1]["paper_best"]) == (0.62, 0.83)
    assert all(0 < row["mean"]["median"] < row["best"]["median"] <= 2 for row in table)
