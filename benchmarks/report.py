"""How benchmarks state their figures."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PEAK = sys.executable, "-S", Path(__file__).with_name("peak.py")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def __str__(self):
        target = f"<= {self.at_most:g}" if self.at_most is not None else ""
        target += f">= {self.at_least:g}" if self.at_least is not None else ""
        met = (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )
        return f"| {self.name:<72} | {self.value:>9.3g} {self.unit:<8} | {target:<8} | {'' if met else 'MISSED':<6} |"


def p99(values):
    return float(np.percentile(values, 99))


def print_table(*benchmarks):
    """Runs those named on the command line, or else all."""
    names = [benchmark.__name__ for benchmark in benchmarks]
    if set(sys.argv[1:]) - set(names):
        sys.exit(f"Name any of: {' '.join(names)}")
    print(f"| {'Figure':<72} | {'Measured':<18} | {'Target':<8} | {'':<6} |\n|---|---|---|---|", flush=True)
    for benchmark in benchmarks:
        if len(sys.argv) == 1 or benchmark.__name__ in sys.argv[1:]:
            for figure in benchmark():
                print(figure, flush=True)
