"""The fit against the data."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from kheperad.evolve.fitting.infrared import BEARING, FLOOR, GAIN, Problem, Solution, clipped_mean
from kheperad.evolve.fitting.measuring import Measurement

DATA, MODEL = "0.55", "tab:red"
FACING_DEG = 20


def _sensors(figure: SubFigure, problem: Problem, best: Solution, dead: list[int]) -> None:
    count, full, views = best.own.shape[1], problem.robot.proximity_max, problem.retraced(best)[0]
    gaps = np.linspace(0, 2 * problem.robot.proximity_reach_mm, 100)
    nearest = views[np.arange(len(views)), views[:, :, 0].argmin(axis=1)]
    panels = figure.subplots(math.ceil(count / 4), 4, sharex=True, sharey=True, squeeze=False).ravel()
    for k, axes in enumerate(panels[:count]):
        facing = np.array([math.cos(best.own[BEARING, k]), math.sin(best.own[BEARING, k])])
        shown = (nearest[:, 1:] @ facing > math.cos(math.radians(FACING_DEG))) & problem.known[:, k]
        axes.plot(nearest[shown, 0], problem.readings[shown, k] * full, ".", color=DATA, ms=2)
        ahead = np.repeat(np.column_stack([gaps, np.tile(facing, (len(gaps), 1))])[:, None], views.shape[1], axis=1)
        level = best.own[FLOOR, k] + best.own[GAIN, k] * problem.responses(best, ahead)[:, k]
        axes.plot(gaps, np.clip(level, 0, 1) * full, color=MODEL, lw=1.2)
        axes.set(title=f"sensor {k}{': dead' * (k in dead)}", xlim=(-2, gaps[-1]), ylim=(0, 1.03 * full))
    for axes in panels[count:]:
        axes.remove()
    figure.supxlabel(f"Gap to a wall that lies within {FACING_DEG}° of the sensor's axis, mm", size="medium")
    figure.supylabel("Reading", size="medium")


def _one_wall(axes: Axes, problem: Problem, best: Solution) -> None:
    ticks = slice(*problem.edges[np.diff(problem.edges).argmax() :][:2])
    expected, seconds = clipped_mean(problem.levels(best), problem.noise)[ticks], problem.ticks * problem.robot.period_s
    for k in range(expected.shape[1]):
        axes.plot(seconds[ticks], problem.readings[ticks, k] * problem.robot.proximity_max, ".", color=f"C{k}", ms=2)
        axes.plot(seconds[ticks], expected[:, k] * problem.robot.proximity_max, color=f"C{k}", lw=0.8)
    axes.set(title="All sensors, in the longest stay at a wall", xlabel="Time, s", ylabel="Reading")


def picture(result: Measurement) -> Figure:
    figure = Figure((10, 9), layout="constrained")
    figure.suptitle("Dots and bars are what the robot read. Lines are the fit.")
    parts = np.ravel(figure.subfigures(2 if result.walls else 1, 1, squeeze=False))
    top, bottom = parts[0], parts[-1]
    panels = bottom.subplot_mosaic([["wall", "wall"], ["wheels", "camera" if result.camera else "wheels"]])
    if result.walls:
        _sensors(top, *result.walls, result.dead)
        _one_wall(panels["wall"], *result.walls)
    else:
        robot, readings = result.log.robot, result.log.proximity
        panels["wall"].plot(np.arange(len(readings)) * robot.period_s, readings * robot.proximity_max, ".", ms=2)
        panels["wall"].set(title="All sensors. No wall was measured", xlabel="Time, s", ylabel="Reading")
    if wheels := result.wheels:
        changes = np.convolve(abs(np.diff(wheels.expected, axis=0)).sum(axis=1), np.ones(60), "valid")
        ticks = np.arange(len(wheels.measured))[int(changes.argmax()) :][:64]
        for k, name in enumerate(("left", "right")):
            panels["wheels"].plot(ticks * result.log.robot.period_s, wheels.measured[ticks, k], f"C{k}.", ms=4)
            panels["wheels"].plot(
                ticks * result.log.robot.period_s, wheels.expected[ticks, k], f"C{k}", lw=1, label=name
            )
        panels["wheels"].legend(frameon=False, ncols=2)
    panels["wheels"].set(title="Wheels, which a wall may hold", xlabel="Time, s", ylabel="mm/s")
    if camera := result.camera:
        panels["camera"].hist(camera.pixels * 255, np.arange(-0.5, 259, 4), color=DATA)
        for level in (camera.black, camera.white):
            if level is not None:
                panels["camera"].axvline(level * 255, color=MODEL, lw=1.2)
        panels["camera"].set(title="Camera", xlabel="Grey level", ylabel="Pixels")
    return figure
