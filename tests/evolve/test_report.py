import re

import numpy as np
import pytest

from kheperad.evolve import evolve, load_experiment
from kheperad.evolve.reports.behaviour import behaviour
from kheperad.evolve.scoring.unseen import Assessment

GOOD = Assessment(0.9, None, 0, 0, 0.3, "explicit", 1, False)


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
    heading = np.radians(np.cumsum(np.tile(turns_deg, 8)))
    return np.stack([heading * 0, heading * 0, np.cos(heading), np.sin(heading), heading * 0 + gap_mm], 1)[None]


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
    assert behaviour(path(turns_deg, gap_mm), GOOD, 0.1) == name
    assert behaviour(path(turns_deg, gap_mm), Assessment(0.6, None, 2, 0.7, 0.3, "explicit", 1, False), 0.1) is None


def test_table_1_has_the_papers_seven_rows(rig):
    table = rig.json("khepera-evolve", "table1", "--seeds", "3")
    assert len(table) == 7 and (table[1]["paper_mean"], table[1]["paper_best"]) == (0.62, 0.83)
    assert all(0 < row["mean"]["median"] < row["best"]["median"] <= 2 for row in table)
