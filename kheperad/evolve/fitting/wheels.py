"""Each wheel's gain, and the lag and noise of both, from how they follow their commands."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.signal import lfilter

from kheperad.evolve.fitting.log import Floats, Log
from kheperad.evolve.fitting.solving import errors_of

FEWEST_TICKS = 30


@dataclass(frozen=True)
class WheelFit:
    gains: tuple[float, float]
    lag_s: float
    delay_s: float
    """From reading the wheels until they begin to follow the next command."""
    errors: Floats
    """Of those four."""
    noise: float | None
    """None without counters, since speeds come in too coarse a unit."""
    measured: Floats
    expected: Floats
    """Both in mm/s, from each tick to the next."""
    blocked: NDArray[np.bool_]
    """Ticks in which the encoders fell well short."""
    travel: Floats
    """In mm, from each tick to the next: what the wheels rolled, or would have if no wall had held them."""


def response(commands: Floats, period_s: float, lag_s: float, delay_s: float) -> tuple[Floats, Floats]:
    """The speed at the end of each tick, and its mean over the tick."""
    kept, new = np.exp(-period_s / lag_s), 1 - np.exp((delay_s - period_s) / lag_s)
    speeds = lfilter([new, 1 - kept - new], [1, -kept], commands, axis=0)
    asked = lfilter([1 - delay_s / period_s, delay_s / period_s], [1], commands, axis=0)
    return speeds, asked - lag_s / period_s * np.diff(speeds, axis=0, prepend=0)


def fit_wheels(log: Log) -> WheelFit | None:
    """None if they hardly turned, or were never read."""
    robot, period_s, commands = log.robot, log.robot.period_s, np.nan_to_num(log.commands)
    measured, grain = np.diff(log.counters, axis=0, append=np.nan) / period_s, robot.counter_step_mm / period_s
    if not (counted := np.isfinite(measured).mean() > 0.5):
        measured, grain = np.vstack([log.speeds[1:], [np.nan] * 2]), robot.speed_unit_mm_s
    known = np.asarray(np.isfinite(measured + log.commands).all(axis=1))
    if np.count_nonzero((abs(measured[known]) > 2 * grain).any(axis=1)) < FEWEST_TICKS:
        return None

    def expect(values: Floats) -> Floats:
        return np.asarray(response(commands * values[:2], period_s, values[2], values[3])[int(counted)])

    used, scale = known, grain + 0.03 * np.quantile(abs(commands), 0.9)
    values, bounds = np.array([1, 1, 0.3 * period_s, 0.2 * period_s]), ([0, 0, 1e-3, 0], [4, 4, 10, period_s])
    for loss in ("cauchy", "soft_l1"):  # the second time without the ticks at a wall
        result = least_squares(
            lambda values, used=used: (expect(values) - measured)[used].ravel() / scale,
            *(values, "2-point", bounds),
            loss=loss,
            x_scale=[0.01] * 4,
        )
        values, expected = result.x, expect(result.x)
        blocked = known & (abs(measured - expected) > scale + 0.2 * abs(expected)).any(axis=1)
        used = known & (np.convolve(blocked, np.ones(7), "same") == 0)
        used = used if used.sum() >= FEWEST_TICKS else known
    steady = used & (np.convolve(np.diff(commands, axis=0, prepend=0).any(axis=1), np.ones(5))[: len(used)] == 0)
    steady &= commands[:, 0] * commands[:, 1] > 0  # a spin may rub along a wall
    fast, noise = steady[:, None] & (abs(expected) > 10 * grain), None
    if counted and fast.sum() >= FEWEST_TICKS:
        variance = np.mean(((measured - expected)[fast] ** 2 - grain**2 / 6) / expected[fast] ** 2)
        passed = np.linalg.norm(
            response(np.eye(200, 1), period_s, values[2], values[3])[1]
        )  # the lag smooths noise too
        noise = float(np.sqrt(max(variance, 0)) / passed)
    means = response(commands * values[:2], period_s, values[2], values[3])[1]
    pushing = blocked & (means[:, 0] * means[:, 1] >= 0)  # a wall takes little from a spin, and the counters tell what
    travel = np.where((known & ~pushing & counted)[:, None], measured, means) * period_s
    errors = errors_of(result, np.linspace(0, len(result.fun), 9, dtype=int))
    left, right, lag_s, delay_s = values.tolist()
    return WheelFit((left, right), lag_s, delay_s, errors, noise, measured, expected, blocked, travel)
