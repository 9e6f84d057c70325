"""From a log to a `[physics]` table, with what the data could not fix."""

import math
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from kheperad.api import Physics, Ring
from kheperad.evolve.fitting import infrared
from kheperad.evolve.fitting.camera import CameraFit, fit_camera
from kheperad.evolve.fitting.infrared import BEARING, FLOOR, GAIN, STRETCH, Problem, Solution
from kheperad.evolve.fitting.log import Floats, Log
from kheperad.evolve.fitting.wheels import FEWEST_TICKS, WheelFit, fit_wheels
from kheperad.sensors.proximity import ring_of

SURE_GAIN, SURE_LAG_S = 0.01, 0.02
LONG_DELAY = 0.4
"""Of a period. A shorter delay is the wire's, which the simulator works out by itself."""
DEAD = 0.02
"""Of full scale, at a wall."""
FEWEST_READINGS = 50
NO_WALL = "no sensor saw a wall. If the robot met one, they are all dead"
WORST_MISFIT = 2.0
"""In units of the noise. A perfect fit has 0.8."""


@dataclass
class Measurement:
    log: Log
    physics: dict[str, Any] = field(default_factory=dict)
    """Only what the data fix."""
    unfixed: dict[str, str] = field(default_factory=dict)
    """Each with the reason."""
    dead: list[int] = field(default_factory=list)
    residual: float | None = None
    """Of the infrared fit, in counts RMS."""
    wheels: WheelFit | None = None
    camera: CameraFit | None = None
    walls: tuple[Problem, Solution] | None = None

    def set(self, name: str, value: Any, is_fixed: object, reason: str) -> None:
        if is_fixed:
            self.physics[name] = np.round(value, 4).tolist() if not isinstance(value, bool) else value
        else:
            self.unfixed[name] = reason


def measure(log: Log) -> Measurement:
    result = Measurement(log, wheels=fit_wheels(log), camera=fit_camera(log))
    if wheels := result.wheels:
        seldom = "the wheels' commands changed too seldom"
        result.set("wheel_gains", wheels.gains, max(wheels.errors[:2]) < SURE_GAIN, "the wheels turned too little")
        result.set("lag_s", wheels.lag_s, wheels.errors[2] < SURE_LAG_S or wheels.lag_s + wheels.delay_s < 0.05, seldom)
        if wheels.delay_s - wheels.errors[3] > LONG_DELAY * log.robot.period_s:
            result.physics["delay_s"] = round(min(wheels.delay_s, 0.9 * log.robot.period_s), 4)
        coarse = "it takes the wheels' counters, and the recording has only their speeds"
        result.set("speed_noise", min(wheels.noise or 0, 0.25), wheels.noise is not None, coarse)
    else:
        brief = f"the wheels turned in fewer than {FEWEST_TICKS} ticks"
        result.unfixed |= dict.fromkeys(["wheel_gains", "lag_s", "speed_noise"], brief)
    _measure_walls(result)
    if camera := result.camera:
        for name, level in (("black", camera.black), ("white", camera.white)):
            result.set(name, level, level is not None, "the camera saw no stripes")
        result.set("pixel_noise", camera.noise, camera.noise is not None, "the camera never looked while at rest")
    elif log.robot.camera:
        result.unfixed |= dict.fromkeys(["black", "white", "pixel_noise"], "the camera was never read")
    return result


def _measure_walls(result: Measurement) -> None:
    log, wheels = result.log, result.wheels
    names = "proximity", "wheels_slip", "slides"
    if not wheels or np.isfinite(log.proximity).all(axis=1).sum() < FEWEST_READINGS:
        brief = f"there are fewer than {FEWEST_READINGS} infrared readings of a moving robot"
        result.unfixed |= dict.fromkeys(names, brief)
        return
    floors, noise = infrared.quiet_levels(log.proximity)
    if not (fitted := infrared.fit_infrared(log, wheels.travel, floors, noise)):
        result.unfixed |= dict.fromkeys(names, NO_WALL)
        return
    problem, best, other = fitted
    result.walls = problem, best
    (views, pushed), moves = problem.retraced(best), problem.moves(best.shared)
    misses = (infrared.clipped_mean(problem.levels(best), problem.noise) - problem.readings)[problem.known]
    result.residual = round(float(np.sqrt(np.mean(misses**2))) * log.robot.proximity_max, 1)
    touches = np.count_nonzero(np.add.reduceat(pushed, problem.edges[:-1]) > 0.2 * log.robot.diameter_mm)
    leaning = (pushed > 0.7 * abs(moves[:, 0])) & (abs(moves[:, 0]) > 1)
    if np.median(problem.misfits(best)) > WORST_MISFIT:
        result.unfixed |= dict.fromkeys(names, "the readings do not look like those of straight walls")
        return
    if touches < 2 or leaning.sum() < 10:
        result.unfixed |= dict.fromkeys(names, "the robot did not lean on two walls, so no distance is known")
        result.dead = _ring(Measurement(log), problem, best, views)[1]
        return
    result.physics["wheels_slip"] = bool(wheels.blocked[problem.ticks][leaning].mean() < 0.4)
    curved = abs(moves[:, 1] - moves[:, 2])[pushed > 0].sum()
    is_clear = curved > 0.5 and other.cost > 1.02 * best.cost
    result.set("slides", best.slides, is_clear, "the readings fit about as well either way")
    ring, result.dead = _ring(result, problem, best, views)
    result.physics["proximity"] = msgspec.to_builtins(ring)
    if "wheel_gains" in result.physics and abs(skew := best.shared[infrared.SKEW]) > 0.005 + 4 * best.skew_error:
        result.set("wheel_gains", np.multiply(wheels.gains, [1 - skew, 1 + skew]), True, "")


def _ring(result: Measurement, problem: Problem, best: Solution, views: Floats) -> tuple[Ring, list[int]]:
    """Also the sensors that are dead."""
    robot, own, shared = problem.robot, best.own.copy(), best.shared
    assert best.own_errors is not None
    responses, levels, usual = problem.responses(best, views), problem.levels(best), ring_of(robot, Physics())
    exposure, dead = np.quantile(responses, 0.98, axis=0), []
    floor_noise, noise = problem.noise.copy(), problem.noise.copy()
    for k, (gain, error) in enumerate(zip(own[GAIN], best.own_errors[GAIN], strict=True)):
        if (exposure[k] < 0.1 or error > 0.25 * gain + DEAD) and own[FLOOR, k] < 1 - DEAD:
            result.unfixed[f"sensor {k}'s gain"] = "it saw too little of the walls"
            own[GAIN, k] = usual.gains[k] if exposure[k] < 0.1 else gain
            continue
        if min(gain, 1 - own[FLOOR, k]) < max(DEAD, 2 * min(error, DEAD)):
            dead.append(k)
            own[[GAIN, STRETCH, BEARING], k] = 0, 0, math.radians(robot.bearings_deg[k])
        misses = np.where(problem.known[:, k], problem.readings[:, k] - levels[:, k], np.nan)
        quiet = misses[(gain * responses[:, k] < DEAD / 4) & problem.known[:, k]]
        if len(quiet) >= FEWEST_READINGS and own[FLOOR, k] > -problem.noise[k] / 2:
            floor_noise[k] = noise[k] = max(np.quantile(quiet, 0.8413), 0)
        lit = (levels[:, k] > max(own[FLOOR, k] + DEAD, 2 * noise[k])) & (levels[:, k] < 0.85)
        changes = np.diff(np.where(lit, misses, np.nan))
        if len(changes := changes[np.isfinite(changes)]) >= FEWEST_READINGS:
            noise[k] = np.quantile(abs(changes), 0.6827) / math.sqrt(2)
    lengths = (np.exp(shared[name] + own[STRETCH]).round(1) for name in (infrared.REACH, infrared.KNEE))
    bearings = ((np.degrees(own[BEARING]) + 180) % 360 - 180).round(1)
    lists = bearings, own[FLOOR].round(4), own[GAIN].round(4), *lengths, noise.round(4), floor_noise.round(4)
    beam_mm, spread = shared[[infrared.BEAM, infrared.SPREAD]].round(2).tolist()
    values: list[Any] = [*(tuple(values.tolist()) for values in lists), beam_mm, spread, result.log.calibrated]
    return Ring(*values), dead
