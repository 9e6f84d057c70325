"""Confidence intervals, and how a score is shown with one."""

import numpy as np
from numpy.typing import ArrayLike

_STUDENT_975 = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)
"""SciPy has these, but takes a second to import."""


def mean_interval(values: ArrayLike) -> tuple[float, float] | None:
    """95%, by Student's t. None for a single value."""
    sample = np.asarray(values, float)
    if (freedom := len(sample) - 1) < 1:
        return None
    t = _STUDENT_975[freedom - 1] if freedom <= 10 else 1.95996 + 2.3723 / freedom + 3.08 / freedom**2
    half = t * sample.std(ddof=1) / np.sqrt(len(sample))
    return float(sample.mean() - half), float(sample.mean() + half)


def score_rows(
    function: str, fitness: float, interval: tuple[float, float] | None, success: float | None
) -> list[tuple[str, str]]:
    within = " (95% interval {:z.3f} to {:z.3f})".format(*interval) if interval else ""
    rows = [(function if function.endswith("fitness") else f"{function} fitness", f"{fitness:z.3f}{within}")]
    return rows if success is None else [*rows, ("success", f"{success:.1%}")]
