"""Controllers that have only a camera, scored in Enki from their true motion over the floor.

`python -m benchmarks.vision [NAME...]` prints tables of docs/benchmarks.md. The presets were developed with seeds
below 100, both for runs and for Enki's conditions. $RUNS makes a smaller check.
"""

import functools
import itertools
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import enki
from benchmarks.report import Figure
from benchmarks.search import PAPERS, swept
from kheperad.api import Source, registry
from kheperad.evolve import assess, evolve, load_experiment
from kheperad.tasks.episode import explicit
from tests.rig import ROOT

FIRST_SEED = int(os.environ.get("FIRST_SEED", 1000))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("RUNS", 5)))
TARGETS = {"k213-robust": 0.88, "k213-raw-robust": 0.80, "epuck-robust": None}
TRIALS, SEARCH_TRIALS, TOP_UNITS = 200, 32, 10
HEADING = "In Enki | Contacts a minute | Time at a wall | If walls hold it"
CHANGES = {
    "none": {},
    "stripes twice as wide": {"narrowest": 1, "widest": 10},
    "stripes half as wide": {"narrowest": 0.25, "widest": 2.5},
    "dim light: black 0, white 0.3": {"black": 0, "white": 0.3},
    "wheels 4% apart": {"left_gain": 0.98, "right_gain": 1.02},
    "an arena of 800 by 800 mm": {"width": 80, "height": 80},
    "blinded": {"black": 0.5, "white": 0.5},
}


def conditions(draw=0, trials=TRIALS, **changes):
    """Each `draw` has trials of its own."""
    return [enki.lit(FIRST_SEED * (10 + draw) + k) | changes for k in range(trials)]


def measured(motion_under, draw=0):
    """The columns of `HEADING`."""
    motion, held = motion_under(conditions(draw)), motion_under(conditions(draw, stall=1))
    return motion.fitness.mean(), motion.contacts.mean(), motion.touching.mean(), held.fitness.mean()


def cells(figures):
    return "{:.3f} | {:.2f} | {:.0%} | {:.3f}".format(*figures)


def table(heading, rows):
    return "\n".join([f"| {heading} |", "|---" * (heading.count("|") + 1) + "|", *(f"| {row} |" for row in rows), ""])


def one_run(preset, seed):
    """The columns of `HEADING`, the fitness and collisions in our simulator, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        evolve(experiment := load_experiment(preset), out, seed, jobs=1)
        seconds, champion = time.perf_counter() - began, registry.read_source(Path(out, "best.bin"))
    ours, in_enki = assess(champion), (np.nan,) * 4
    if experiment.robot.model == "khepera":
        in_enki = measured(functools.partial(enki.motion_of, champion), draw=1 + seed - FIRST_SEED)
    return *in_enki, ours.fitness, ours.collisions_per_minute, seconds


@functools.cache
def runs():
    """For each preset, a row for each seed."""
    enki.built()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")) as pool:
        rows = list(pool.map(one_run, *zip(*itertools.product(TARGETS, SEEDS), strict=True)))
    return dict(zip(TARGETS, np.reshape(rows, (len(TARGETS), len(SEEDS), -1)), strict=True))


def best_blind(most_contacts=np.inf):
    """Of all pairs of wheel speeds up to the top speed, less their mirror images. No pair scores more than it would
    with no walls, so the search goes down that order, and ends where none can win."""
    pairs = itertools.combinations_with_replacement(range(TOP_UNITS, -TOP_UNITS - 1, -1), 2)
    best, highest = None, -np.inf
    for bound, pair in sorted(((explicit(*np.divide(pair, TOP_UNITS)), pair) for pair in pairs), reverse=True):
        if bound <= highest:
            break
        motion = enki.steady_motion(pair, conditions(-1, SEARCH_TRIALS))
        if motion.fitness.mean() > highest and motion.contacts.mean() <= most_contacts:
            best, highest = pair, motion.fitness.mean()
    return best


def presets():
    rows = []
    for preset, found in runs().items():
        *in_enki, ours, collisions, _ = np.median(found, axis=0)
        lowest, highest = found.min(axis=0), found.max(axis=0)
        spread = f" ({lowest[0]:.3f} to {highest[0]:.3f}) |"
        first = cells(in_enki).replace(" |", spread, 1) if TARGETS[preset] else "| | |"
        last = f"{ours:.3f} ({lowest[4]:.3f} to {highest[4]:.3f}) | {collisions:.2f} | {highest[-1]:.0f} s"
        rows.append(f"`{preset}` | {first} | {last}")
    return table(f"Preset | {HEADING} | In our simulator | Collisions a minute | Slowest run", rows)


def shipped():
    champion = functools.partial(enki.motion_of, registry.read_source(ROOT / "examples/k213.bin"))
    rows = [f"`examples/k213.bin` | {cells(measured(champion))}"]
    for name, most in (("the best blind controller", np.inf), ("the best with at most one contact a minute", 1)):
        pair = best_blind(most)
        figures = measured(functools.partial(enki.steady_motion, pair))
        rows.append(f"{name}: wheels at {pair[0]} and {pair[1]} | {cells(figures)}")
    motions = {name: champion(conditions(**changes)) for name, changes in CHANGES.items() if changes}
    changed = [f"{name} | {one.fitness.mean():.3f} | {one.contacts.mean():.2f}" for name, one in motions.items()]
    return table(f"Controller | {HEADING}", rows) + "\n" + table("Change | In Enki | Contacts a minute", changed)


def assumptions():
    """Blur and sliding: what they do to the paper's experiment, and to controllers that were made without them."""
    camera = {"id": 3, "request": "N", "reply": "n", "pixels": 16, "fov_deg": 150}
    changes = {"none": {}, "`physics.slides=true`": {"physics": {"slides": True}}}
    changes |= {f"a blur of {blur}°": {"robot": {"camera": camera | {"blur_deg": blur}}} for blur in (4.5, 1.5)}

    def medians(preset, tables):
        found = [(one.summary.mean, one.summary.best, one.unseen.fitness) for one in swept(preset, 20, tables)]
        return "{:.2f}, {:.2f}, {:.2f}".format(*np.median(found, axis=0))

    evolved = [" | ".join([name, *(medians(preset, tables) for preset in PAPERS)]) for name, tables in changes.items()]
    champion, plain = (
        registry.read_source(ROOT / "examples/vision.bin"),
        [{"seed": FIRST_SEED + k} for k in range(TRIALS)],
    )
    rescored = []
    for blur, stall in ((9, 1), (9, 0), (4, 0), (1, 0)):  # Enki's pixel spans half a degree more than its `blur`
        options = [one | {"blur": blur, "stall": stall} for one in plain]
        seeing, blind = enki.motion_of(champion, options), enki.steady_motion((10, 7), options)
        walls = "hold it" if stall else "let it slide"
        rescored.append(f"{blur + 0.5}° | {walls} | {seeing.fitness.mean():.2f} | {blind.fitness.mean():.2f}")
    experiment = load_experiment("laplace-robust")
    encoding = experiment.encoding()
    rule = assess(Source("rule", experiment.genome_file(encoding.from_reals(np.zeros((1, encoding.genes)))[0])))
    return "\n".join(
        [
            table("Change | Proximity | Laplace", evolved),
            table("Blur | Walls | `examples/vision.bin` | Blind, wheels at 10 and 7", rescored),
            f"The rule that laplace-robust starts from, with no search: {rule.fitness:.3f}",
        ]
    )


def vision():
    for preset, found in runs().items():
        fitness, contacts, _, _, ours, _, _ = np.median(found, axis=0)
        yield Figure(f"{preset}: median fitness in our simulator", ours)
        if TARGETS[preset]:
            yield Figure("  in Enki", fitness, at_least=TARGETS[preset])
            yield Figure("  contacts", contacts, "a minute", at_most=1)
        yield Figure("  slowest run", found[:, -1].max(), "s", at_most=300)
    fitness, contacts, _, _ = measured(functools.partial(enki.steady_motion, best_blind()))
    yield Figure("the best blind controller, in Enki", fitness)
    yield Figure("  contacts", contacts, "a minute")


BENCHMARKS = (vision,)

if __name__ == "__main__":
    tables = {one.__name__: one for one in (presets, shipped, assumptions)}
    if set(sys.argv[1:]) - set(tables):
        sys.exit(f"Name any of: {' '.join(tables)}")
    for name in sys.argv[1:] or tables:
        print(tables[name](), flush=True)
