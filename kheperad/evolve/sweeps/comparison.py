"""Compares a sweep's conditions, in tables and on one page."""

import base64
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from kheperad.evolve.reports.figures import svg
from kheperad.evolve.sweeps import pairs as testing
from kheperad.evolve.sweeps import plots
from kheperad.evolve.sweeps.cells import Outcome
from kheperad.evolve.sweeps.groups import Group, by_function, groups_of, label_of
from kheperad.evolve.sweeps.pairs import Pair
from kheperad.evolve.sweeps.tables import generations_of, write_tables
from kheperad.host.files import write_whole

MOST_SHOWN_PAIRS = 100
CURVES = {"best": "Best fitness", "mean": "Mean fitness"}


def _image(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg(figure).encode()).decode()


def _section(
    groups: Sequence[Group], pairs: Sequence[Pair], runs: Mapping[str, list[Outcome]], out: Path
) -> dict[str, Any]:
    """For one function. Its conditions are numbered from the best down, and as many are drawn as there are colours."""
    ranked = sorted(groups, key=lambda group: -group.mean)
    number, drawn = {group.label: at for at, group in enumerate(ranked, 1)}, ranked[: len(plots.COLOURS)]
    fitness = {
        str(number[group.label]): np.array(
            [
                np.array([[row[column] for column in CURVES] for row in generations_of(run, out)], float)
                for run in runs[group.label]
            ]
        )
        for group in drawn
    }
    curves = {
        label: _image(plots.curves({name: values[..., at] for name, values in fitness.items()}, label))
        for at, label in enumerate(CURVES.values())
    }
    rows = []
    for pair in pairs:
        first, second = number[pair.first], number[pair.second]
        rows.append((min(first, second), max(first, second), pair.effect if first < second else 1 - pair.effect, pair))
    return {
        "groups": ranked,
        "champions": _image(plots.champions(drawn, list(fitness))),
        "curves": curves,
        "pairs": sorted(rows, key=lambda row: row[:2])[:MOST_SHOWN_PAIRS],
        "pair_count": len(pairs),
    }


def _page(outcomes: Sequence[Outcome], families: Mapping[str, list[Group]], pairs: Sequence[Pair], out: Path) -> str:
    runs, pairs_of = defaultdict(list), defaultdict(list)
    for outcome in outcomes:
        runs[label_of(outcome.cell)].append(outcome)
    for pair in pairs:
        pairs_of[pair.function].append(pair)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return templates.get_template("report.html").render(
        name=out.resolve().name,
        sections={function: _section(groups, pairs_of[function], runs, out) for function, groups in families.items()},
        conditions=len(runs),
        seeds=len(outcomes) // len(runs),
        trials=outcomes[0].unseen.trials,
        pair_count=len(pairs),
        seeds_needed=testing.seeds_needed(len(pairs)),
        level=testing.LEVEL,
        most_conditions=testing.MOST_CONDITIONS,
        colours=plots.COLOURS,
    )


def compare(outcomes: Sequence[Outcome], out: Path) -> list[Group]:
    """Writes the tables, comparison.svg and report.html."""
    families = by_function(groups := groups_of(outcomes))
    pairs = testing.pairs_of(families.values())
    write_tables(outcomes, groups, pairs, out)
    write_whole(out / "comparison.svg", svg(plots.comparison(families)).encode())
    write_whole(out / "report.html", _page(outcomes, families, pairs, out).encode(errors="replace"))
    return groups


def as_text(groups: Sequence[Group]) -> str:
    lines = [f"Champions on unseen trials: mean over {len(groups[0].fitness)} seeds (95% interval)."]
    for function, family in by_function(groups).items():
        lines += [f"Fitness: {function}", *(f"  {group}" for group in family)]
    return "\n".join(lines)
