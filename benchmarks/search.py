"""How good the evolved controllers are. Each champion is tested on 200 unseen trials."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.agreement import compare
from benchmarks.report import Figure
from kheperad.api.registry import read_source
from kheperad.evolve import assess
from kheperad.evolve.reports import figures, paths
from kheperad.evolve.scoring.intervals import mean_interval
from kheperad.evolve.scoring.rollouts import conditions_for, unseen_trials
from kheperad.evolve.sweeps.cells import cells_of, sweep
from tests.rig import ROOT, Rig

PAPERS = "proximity-explicit", "laplace-explicit"
OPTIONS = {
    "the paper's network": {},
    "a sign per synapse": {"signs": "synapse"},
    "3-bit weights": {"weight_bits": 3, "max_weight": 2},
    "evolved threshold": {"evolved": ["threshold"]},
    "evolved time constants": {"evolved": ["tau_membrane", "tau_synapse"]},
    "evolved delay": {"evolved": ["delay"]},
    "plasticity": {"plasticity": 0.001},
    "evolved plasticity": {"plasticity": 0.01, "evolved": ["plasticity"]},
}
GREY = "--set=variation.black=[0.5,0.5]", "--set=variation.white=[0.5,0.5]"


def swept(preset, seeds, changes):
    with tempfile.TemporaryDirectory() as folder:
        return sweep(cells_of([preset], {}, seeds, changes), folder)


def options():
    for name, network in OPTIONS.items():
        for preset in PAPERS:
            found = [
                o.unseen.fitness for o in swept(preset, 20, {"controller": network, "search": {"generations": 60}})
            ]
            yield Figure(
                f"{preset}, {name}: mean of 20 seeds", np.mean(found), f"± {np.ptp(mean_interval(found)) / 2:.3f}"
            )


def saver():
    """Both retest their finalists as a run on a robot does, and that time counts."""
    for preset in PAPERS:
        paper, saving = (
            np.array([(o.unseen.fitness, o.summary.robot_s) for o in swept(preset, 100, {"search": search})]).T
            for search in ({"finalists": 5, "retest_epochs": 6, "saver": on} for on in (False, True))
        )
        yield Figure(f"{preset}, the paper's method: median of 100 seeds", np.median(paper[0]))
        yield Figure("  with the saver", np.median(saving[0]), at_least=round(np.median(paper[0]), 4))
        gaps = saving[0] - paper[0]
        yield Figure("  mean difference", gaps.mean(), f"± {np.ptp(mean_interval(gaps)) / 2:.3f}")
        yield Figure("  its share of the robot time", np.median(saving[1] / paper[1]), at_most=0.5)


def robust():
    """Also draws docs/paths.svg. With $KEEP, the runs stay in that directory."""
    panels = []
    with Rig() as rig:
        folder = Path(os.environ.get("KEEP", rig.folder))

        def champion(preset, seed, *flags):
            began, out = time.perf_counter(), folder / f"{preset}-{seed}{'-blind' * bool(flags)}"
            rig.run(
                "khepera-evolve", "run", f"--preset={preset}", f"--seed={seed}", f"--out={out}", *flags, timeout=900
            )
            return read_source(out / "best.bin"), time.perf_counter() - began

        def draw(title, source, blind=False):
            conditions = conditions_for(source)
            trials = next(unseen_trials(source, conditions, conditions.checked_task(), 4, blind=blind))
            pairs = zip(trials.fitness, trials.episodes.each(), strict=True)
            panels.extend((f"{title}: {fitness:.2f}", episode) for fitness, episode in pairs)

        for preset, target in (("laplace-robust", 0.85), ("raw-robust", 0.80)):
            sources, times = zip(*(champion(preset, seed) for seed in range(1, 6)), strict=True)
            seeing, blind = ([assess(source, blind=blind) for source in sources] for blind in (False, True))
            fitness = np.array([result.fitness for result in seeing])
            yield Figure(
                f"{preset}: median of 5 seeds, {fitness.min():.3f} to {fitness.max():.3f}",
                np.median(fitness),
                at_least=target,
            )
            yield Figure("  collisions a minute", np.median([r.collisions_per_minute for r in seeing]), at_most=0.5)
            yield Figure("  worse when blinded by", np.median(fitness - [r.fitness for r in blind]), at_least=0.1)
            yield Figure("  slowest run", max(times), "s", at_most=300)
            with Rig() as other:
                routes = list(compare(other, sources, epochs=80))
            error = np.sqrt(sum(route.standard_error**2 for route in routes)) / len(routes)
            yield Figure(
                "  daemon less simulator", np.mean([r.daemon - r.simulator for r in routes]), f"± {2 * error:.3f}"
            )
            draw(preset, sources[np.argsort(fitness)[2]])
        blinded = [champion("raw-robust", seed, *GREY, "--generations=150")[0] for seed in range(1, 6)]
        best = max(blinded, key=lambda source: assess(source, blind=True).fitness)
        yield Figure("the best blind controller of 5 seeds", (result := assess(best, blind=True)).fitness)
        yield Figure("  collisions a minute", result.collisions_per_minute)
        draw("blind", best, blind=True)
    (ROOT / "docs/paths.svg").write_text(figures.svg(paths.paths(panels)))


BENCHMARKS = (options, saver, robust)
