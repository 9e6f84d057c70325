"""Fits the infrared ring and the robot's way past each wall together, by least squares.

A reading alone cannot tell a weak sensor from a far wall. Touching the wall settles that, since the gap is then 0.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.optimize import least_squares
from scipy.special import ndtr

from kheperad.evolve.fitting import sightings
from kheperad.evolve.fitting.log import Floats, Log
from kheperad.evolve.fitting.sightings import GAP, HEADING, LEFT_GAP, POSE, RIGHT_GAP
from kheperad.evolve.fitting.solving import errors_of

REACH, KNEE, BEAM, SPREAD, TURNING, SKEW, EARLY, SHARED = range(8)
"""Reach and knee are logarithms. The wheels' real distance and sizes scale a turn by 1 + TURNING, and make the right
wheel's travel SKEW longer and the left one's as much shorter. The ring is read EARLY of a tick before the wheels."""
FLOOR, GAIN, STRETCH, BEARING, OWN = range(5)
"""Of each sensor. STRETCH is the logarithm of its reach over the others'."""
SMOOTHED, MOST_STRETCHES = 5, 20
MISFIT = 0.05
"""The share of a reading that so simple a formula may be wrong by."""
FAR = 30.0
"""In diameters: a wall that is not there."""


def quiet_levels(readings: Floats) -> tuple[Floats, Floats]:
    """Each sensor's floor and noise, from upper quantiles, since readings below 0 are cut off."""
    whole = readings[np.isfinite(readings).all(axis=1)]
    total = uniform_filter1d(whole.sum(axis=1), 4 * SMOOTHED)
    low, high = np.quantile(whole[total <= np.quantile(total, 0.2)], [0.7, 0.95], axis=0)
    noise = (high - low) / 1.1205
    return low - 0.5244 * noise, noise


def clipped_mean(level: Floats, noise: Floats) -> Floats:
    """Of readings that scatter about `level`, and are cut off at 0 and 1."""
    inside: Floats = np.minimum(level, 1 - level)
    z = np.clip(inside / noise, -30, 30)
    mean = inside * ndtr(z) + noise * np.exp(-0.5 * z * z) / math.sqrt(math.tau)
    return np.asarray(np.where(level < 0.5, mean, 1 - mean))


@dataclass(frozen=True)
class Solution:
    shared: Floats
    own: Floats
    """A row for each of FLOOR to BEARING."""
    poses: Floats
    slides: bool
    cost: float = math.inf
    own_errors: Floats | None = None
    skew_error: float = math.inf


class Problem:
    def __init__(self, log: Log, travel: Floats, found: list[range], floors: Floats, noise: Floats) -> None:
        self.robot, self.found, self.noise = log.robot, found, np.maximum(noise, 0.5 / log.robot.proximity_max)
        self.ticks = np.concatenate([np.array(ticks) for ticks in found])
        self.edges = np.cumsum([0, *map(len, found)])
        self._travel, self._floors, self.known = travel[self.ticks], floors, np.isfinite(log.proximity[self.ticks])
        self._travel_before = travel[np.maximum(self.ticks - 1, 0)]
        self.readings = np.where(self.known, log.proximity[self.ticks], floors)
        self._smooth = uniform_filter1d(self.readings, SMOOTHED, axis=0)
        self._weights = self.known / np.hypot(self.noise + 0.002, MISFIT * (self._smooth - floors))
        self._stretch_of = np.repeat(np.arange(len(found)), np.diff(self.edges))

    def moves(self, shared: Floats) -> Floats:
        travel = self._travel + shared[EARLY] * (self._travel_before - self._travel)
        left, right = travel.T
        spin = np.where(left * right < 0, np.minimum(abs(left), abs(right)) * np.sign(right), 0)
        per_mm = (1 + shared[TURNING]) / self.robot.wheelbase_mm
        return np.stack(
            [(left + right) / 2, (right - left + shared[SKEW] * (left + right)) * per_mm, 2 * spin * per_mm], axis=1
        )

    def retraced(self, guess: Solution, moves: Floats | None = None) -> tuple[Floats, Floats]:
        views, pushed = np.empty((len(self.ticks), sightings.WALLS, 3)), np.empty(len(self.ticks))
        moves = self.moves(guess.shared) if moves is None else moves
        sightings.retrace(moves, self.edges, np.ascontiguousarray(guess.poses), guess.slides, views, pushed)
        return views, pushed

    def responses(self, guess: Solution, views: Floats) -> Floats:
        shared, own, out = guess.shared, guess.own, np.empty((len(views), guess.own.shape[1]))
        per_mm = np.exp(-shared[REACH] - own[STRETCH]), np.exp(-shared[KNEE] - own[STRETCH])
        sensors = np.stack([np.cos(own[BEARING]), np.sin(own[BEARING]), *per_mm], axis=1)
        sightings.respond(views, sensors, shared[BEAM], shared[SPREAD], out)
        return out

    def levels(self, guess: Solution, moves: Floats | None = None) -> Floats:
        return np.asarray(guess.own[FLOOR] + guess.own[GAIN] * self.responses(guess, self.retraced(guess, moves)[0]))

    def residuals(self, guess: Solution) -> Floats:
        return np.asarray((clipped_mean(self.levels(guess), self.noise) - self.readings) * self._weights)

    def costs(self, guess: Solution, moves: Floats | None = None) -> Floats:
        """A rough one for each stretch. High readings count in full, or it would pay to overlook a wall."""
        misses = abs(np.clip(self.levels(guess, moves), 0, 1) - self.readings) * self.known
        return np.asarray(np.add.reduceat(misses.ravel(), self.edges[:-1] * misses.shape[1]))

    def misfits(self, guess: Solution) -> Floats:
        """Each stretch's mean, in units of the noise."""
        return np.asarray(
            np.add.reduceat(abs(self.residuals(guess)).mean(axis=1), self.edges[:-1]) / np.diff(self.edges)
        )

    def first_guess(self, reach_mm: float, knee_mm: float, beam_mm: float, slides: bool) -> Solution:
        peaks = np.quantile(self._smooth, 0.995, axis=0)
        gains = np.maximum(peaks - self._floors, 1e-3) * np.where(peaks > 0.95, 2.5, 1)
        own = np.stack([self._floors, gains, 0 * gains, np.radians(self.robot.bearings_deg)])
        shared = np.array([math.log(reach_mm), math.log(knee_mm), beam_mm, 0.3, 0, 0, 0.1])
        return self.relocated(
            Solution(shared, own, np.full((len(self.found), POSE), FAR * self.robot.diameter_mm), slides)
        )

    def relocated(self, guess: Solution) -> Solution:
        """Tries each stretch's walls all round, since least squares finds only what is near."""
        moves, diameter, starts = self.moves(guess.shared), self.robot.diameter_mm, self.edges[:-1]

        def within(steps: Floats) -> Floats:
            total = np.cumsum(steps) - steps
            return np.asarray(total - total[starts][self._stretch_of])

        turned, depths = within(moves[:, 1]), np.arange(-2.5, 1.3, 0.25) * diameter

        def farthest(heading: Any) -> Floats:
            return np.asarray(np.maximum.reduceat(within(moves[:, 0] * np.cos(turned + heading)), starts))

        def keep_better(poses: Floats) -> None:
            costs = self.costs(Solution(guess.shared, guess.own, poses, guess.slides), moves)
            best[costs < lowest], lowest[costs < lowest] = poses[costs < lowest], costs[costs < lowest]

        best, lowest = np.full_like(guess.poses, FAR * diameter), np.full(len(starts), np.inf)
        for heading in np.arange(0, math.tau, math.tau / 24):
            poses, way = np.full_like(best, FAR * diameter), farthest(heading)
            for depth in depths:
                poses[:, GAP], poses[:, HEADING] = np.maximum(way + depth, 0.5), heading
                keep_better(poses)
        for column, quarter in ((LEFT_GAP, -math.pi / 2), (RIGHT_GAP, math.pi / 2)):
            poses, way = best.copy(), farthest(best[self._stretch_of, HEADING] + quarter)
            for depth in depths:
                poses[:, column] = np.maximum(way + depth, 0.5)
                keep_better(poses)
        keep_better(guess.poses)
        return Solution(guess.shared, guess.own, best, guess.slides)

    def reaimed(self, guess: Solution) -> Solution:
        """Tries each sensor's bearing all round, in case one is not where its model has it."""
        own, views, signal = guess.own.copy(), self.retraced(guess)[0], self.readings - guess.own[FLOOR]
        lowest = (abs(self.residuals(guess)).sum(axis=0)) * 0.7
        for bearing in np.arange(-math.pi, math.pi, math.tau / 24):
            trial = guess.own.copy()
            trial[BEARING] = bearing
            seen = self.responses(Solution(guess.shared, trial, guess.poses, guess.slides), views)
            trial[GAIN] = np.maximum((seen * signal).sum(axis=0) / ((seen * seen).sum(axis=0) + 1e-9), 0)
            costs = (abs(np.clip(trial[FLOOR] + trial[GAIN] * seen, 0, 1) - self.readings) * self._weights).sum(axis=0)
            own[:, costs < lowest], lowest = trial[:, costs < lowest], np.minimum(costs, lowest)
        return Solution(guess.shared, own, guess.poses, guess.slides)

    def solved(self, guess: Solution, steps: int) -> Solution:
        """Weak pulls toward the usual values keep those steady that the data leave free."""
        count, size, stretches = guess.own.shape[1], self.robot.diameter_mm, len(self.found)

        def each(shared: list[float], own: list[float], pose: list[float]) -> Floats:
            return np.concatenate([shared, np.repeat(own, count), np.tile(pose, stretches)])

        def unpacked(values: Floats, **more: Any) -> Solution:
            shared, own, poses = np.split(values, [SHARED, SHARED + OWN * count])
            return Solution(shared, own.reshape(OWN, count), poses.reshape(-1, POSE), guess.slides, **more)

        low = each(
            [math.log(0.1 * size), math.log(0.02 * size), 0, 0, -0.3, -0.1, -0.5], [-1, 0, -1, -9], [0, -np.inf, 0, 0]
        )
        high = each([math.log(8 * size), math.log(99 * size), 4 * size, 8, 0.3, 0.1, 1], [1, 99, 1, 9], [np.inf] * 4)
        start = np.clip(np.concatenate([guess.shared, guess.own.ravel(), guess.poses.ravel()]), low + 1e-6, high - 1e-6)
        usual, leeway = start.copy(), each([1, 1, size, 1, 0.02, 0.005, 0.2], [1, 10, 0.05, 0.2], [size, 1, size, size])
        usual[[TURNING, SKEW]], unpacked(usual).own[STRETCH] = 0, 0
        step = each([1e-3, 1e-3, 0.02, 1e-3, 1e-4, 1e-4, 1e-3], [1e-4, 1e-4, 1e-3, 1e-3], [0.05, 1e-3, 0.05, 0.05])
        # Values that touch different readings are changed together, so a Jacobian takes 15 evaluations.
        sensor, stretch = np.tile(np.arange(count), len(self.ticks)), np.repeat(self._stretch_of, count)
        groups = [np.full(len(sensor), k) for k in range(SHARED)] + [SHARED + k * count + sensor for k in range(OWN)]
        groups += [SHARED + OWN * count + stretch * POSE + k for k in range(POSE)]

        def misses(values: Floats) -> Floats:
            return np.concatenate([self.residuals(unpacked(values)).ravel(), (values - usual) / leeway])

        def jacobian(values: Floats) -> Floats:
            base, rows = self.residuals(unpacked(values)).ravel(), np.arange(len(sensor))
            slopes = np.zeros((len(rows) + len(values), len(values)), order="F")
            for columns in groups:
                moved = values.copy()
                moved[columns] += step[columns]
                slopes[rows, columns] = (self.residuals(unpacked(moved)).ravel() - base) / step[columns]
            slopes[len(rows) :] = np.diag(1 / leeway)
            return slopes

        scale = each([0.1, 0.2, 3, 0.2, 0.003, 0.003, 0.1], [0.003, 0.05, 0.05, 0.03], [3, 0.05, 3, 3])
        result = least_squares(
            misses, start, jacobian, (low, high), loss="soft_l1", f_scale=2, x_scale=scale, ftol=1e-3, max_nfev=steps
        )
        errors = unpacked(errors_of(result, self.edges * count))
        return unpacked(result.x, cost=result.cost, own_errors=errors.own, skew_error=errors.shared[SKEW])


def find_stretches(log: Log, travel: Floats, floors: Floats, noise: Floats) -> list[range]:
    """Those with the most signal."""
    signal = uniform_filter1d(np.nan_to_num(log.proximity - np.maximum(floors, 0)), SMOOTHED, axis=0)
    in_view: NDArray[np.bool_] = (signal > 2.5 * noise + 0.004).any(axis=1)
    usable, path = np.isfinite(log.commands[:, 0]), abs(travel.mean(axis=1))
    found = sightings.stretches(in_view, usable, path, 9 * log.robot.diameter_mm)
    return sorted(sorted(found, key=lambda ticks: -signal[ticks].sum())[:MOST_STRETCHES], key=lambda ticks: ticks.start)


def fit_infrared(log: Log, travel: Floats, floors: Floats, noise: Floats) -> tuple[Problem, Solution, Solution] | None:
    """The best solution, and that with the other answer to whether the body slides. None if it met no wall."""
    if not (found := find_stretches(log, travel, floors, noise)):
        return None
    problem, reach = Problem(log, travel, found, floors, noise), log.robot.proximity_reach_mm
    curves = np.array([(0.8, 20, 0.6), (2, 0.3, 0.6), (3, 1.2, 0.3)]) * reach
    guesses = [problem.first_guess(far, knee, beam, slides) for far, knee, beam in curves for slides in (False, True)]
    guesses.sort(key=lambda guess: problem.costs(guess).sum())
    best = min((problem.solved(guess, 5) for guess in guesses[:2]), key=lambda one: one.cost)
    shared, own, poses = (best := problem.reaimed(best)).shared, best.own, best.poses
    both = [problem.solved(problem.relocated(Solution(shared, own, poses, slides)), 6) for slides in (False, True)]
    # A stretch that fits badly had something else in view, such as a post, or a hand.
    misfits = np.min([problem.misfits(one) for one in both], axis=0)
    kept = misfits <= 1.5 * np.quantile(misfits, 0.35)
    problem = Problem(log, travel, [ticks for ticks, keep in zip(found, kept, strict=True) if keep], floors, noise)
    both = [problem.solved(Solution(one.shared, one.own, one.poses[kept], one.slides), 12) for one in both]
    best, other = sorted(both, key=lambda one: one.cost)
    return problem, best, other
