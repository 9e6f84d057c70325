import csv
import itertools

import numpy as np
import pytest

from kheperad.evolve.sweeps.cells import cells_of, sweep
from kheperad.evolve.sweeps.comparison import compare
from kheperad.evolve.sweeps.groups import Group
from kheperad.evolve.sweeps.pairs import holm, pairs_of, seeds_needed
from tests.evolve.test_on_robots import TINY
from tests.rig import browser

ODD = "=1+1 <b>$x$.toml"


def group(label, fitness):
    return Group(label, list(fitness), 0, None, "f", None)


def rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def test_p_and_effect_are_what_counting_gives():
    def wins(ours, theirs):
        return sum(a > b for a in ours for b in theirs)

    first, second = [5, 9, 4, 8, 10], [1, 2, 3, 6, 7]
    (pair,) = pairs_of([[group("a", first), group("b", second)]])
    dealt = [wins(some, {*first, *second} - set(some)) for some in itertools.combinations(first + second, 5)]
    assert (pair.u, pair.effect) == (21, 21 / 25) and wins(first, second) == 21
    assert pair.p == pytest.approx(np.mean(abs(np.array(dealt) - 12.5) >= 8.5))


def test_holm_and_the_seeds_that_it_takes():
    assert holm(np.array([0.04, 0.01, 0.03, 0.005, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    for seeds in (seeds_needed(3) - 1, seeds_needed(3)):
        apart = pairs_of([[group(str(k), 10 * k + np.arange(seeds)) for k in range(3)]])
        assert [pair.p_holm < 0.05 for pair in apart] == [seeds == seeds_needed(3)] * 3


@pytest.mark.parametrize("seeds", [1, 3, 30])
def test_ties_make_no_false_difference(seeds):
    same, apart, _ = pairs_of([[group("a", [0] * seeds), group("b", [0] * seeds), group("c", [1] * seeds)]])
    assert (same.effect, same.p) == (0.5, 1) and (apart.effect, apart.p < 0.05) == (0, seeds == 30)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("sweep"))
        (folder / ODD).write_text('preset = "proximity-explicit"')
        cells = cells_of([ODD, "proximity-implicit"], {"search.mutation": [0.01, 0.2]}, 2, TINY)
        compare(sweep(cells, folder / "out", lambda task, work: (task(each) for each in work)), folder / "out")
    return folder / "out"


def test_the_tables_are_tidy_and_keep_functions_apart(swept):
    generations, runs = rows(swept / "generations.csv"), rows(swept / "sweep.csv")
    keys = "preset", "search.mutation", "seed", "function", "mean", "best"
    assert len(generations) == 16 and generations[0]["preset"] == "'" + ODD
    assert [[row[key] for key in keys] for row in generations[1::2]] == [[row[key] for key in keys] for row in runs]
    explicit, implicit = rows(swept / "pairs.csv")
    assert (explicit["function"], explicit["second"]) == ("explicit", f"'{ODD}, search.mutation=0.2")
    assert implicit["first"].startswith("proximity-implicit") and implicit["second"].startswith("proximity-implicit")
    assert (swept / "comparison.svg").read_text().count('id="axes_') == 2


@pytest.mark.system
def test_the_page_fits_a_phone_and_text_stays_text(swept):
    with browser() as chromium:
        page = chromium.new_page(viewport={"width": 360, "height": 700})
        page.goto((swept / "report.html").as_uri())
        assert page.locator("h2").all_inner_texts() == ["Fitness: explicit", "Fitness: implicit"]
        assert page.locator("td.label").first.inner_text().startswith(ODD) and not page.locator("b").count()
        assert "at least 5 seeds" in page.locator(".warning").inner_text()
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
