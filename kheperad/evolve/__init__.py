"""Evolution, in the simulator or on robots. docs/evolving.md shows it in use."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kheperad.evolve.experiment import Experiment as Experiment
    from kheperad.evolve.experiment import load_experiment as load_experiment
    from kheperad.evolve.judge import Judge as Judge
    from kheperad.evolve.progress import PrintedProgress as PrintedProgress
    from kheperad.evolve.progress import Progress as Progress
    from kheperad.evolve.reports import report as report
    from kheperad.evolve.run import evolve as evolve
    from kheperad.evolve.run import resume as resume
    from kheperad.evolve.unseen import assess as assess

_HOMES = {
    "Experiment": "experiment",
    "load_experiment": "experiment",
    "Judge": "judge",
    "PrintedProgress": "progress",
    "Progress": "progress",
    "report": "reports",
    "evolve": "run",
    "resume": "run",
    "assess": "unseen",
}


def __getattr__(name: str) -> object:
    """numba and matplotlib are slow to import, so each name is fetched when first used."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
