"""Evolution, in the simulator or on robots."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kheperad.evolve.experiment import Experiment as Experiment
    from kheperad.evolve.experiment import load_experiment as load_experiment
    from kheperad.evolve.fitting.fit import fit as fit
    from kheperad.evolve.reports.page import report as report
    from kheperad.evolve.runs.elites import Elites as Elites
    from kheperad.evolve.runs.progress import PrintedProgress as PrintedProgress
    from kheperad.evolve.runs.progress import Progress as Progress
    from kheperad.evolve.runs.run import evolve as evolve
    from kheperad.evolve.runs.run import resume as resume
    from kheperad.evolve.scoring.judge import Judge as Judge
    from kheperad.evolve.scoring.rollouts import rollout as rollout
    from kheperad.evolve.scoring.unseen import assess as assess
    from kheperad.evolve.transferring.comparing import compare as compare
    from kheperad.evolve.transferring.stages import transfer as transfer

_HOMES = {
    "Experiment": "experiment",
    "load_experiment": "experiment",
    "Elites": "runs.elites",
    "Judge": "scoring.judge",
    "PrintedProgress": "runs.progress",
    "Progress": "runs.progress",
    "report": "reports.page",
    "evolve": "runs.run",
    "resume": "runs.run",
    "rollout": "scoring.rollouts",
    "assess": "scoring.unseen",
    "fit": "fitting.fit",
    "compare": "transferring.comparing",
    "transfer": "transferring.stages",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    """numba and matplotlib are slow to import, so each name is fetched when first used."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
