"""Simulates controllers that have no batched form, by stepping them from Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Controller, Reading, Sample, Sensor, checked_wheels
from kheperad.batch import columns
from kheperad.robots.kteam.models import KHEPERA
from kheperad.robots.kteam.plan import CAMERA_SENSORS, Line
from kheperad.robots.readings import Readings
from kheperad.sim import body, robots, trials
from kheperad.sim.simulator import Epochs


def _raw(epochs: Epochs, sensor: Sensor) -> list[list[int]]:
    """As the robot would answer, for each robot."""
    sim, count = epochs.simulator, epochs.count
    model, ring = sim.line.model, len(sim.world.sensors)
    scales = KHEPERA if sim.needs.khepera_ring else model
    image = (
        columns(epochs.inputs[:, ring : ring + len(sim.pixels)], count) * 255
        if sensor in CAMERA_SENSORS
        else np.zeros(0)
    )
    values: NDArray[Any]
    if sensor == "proximity":
        values = columns(epochs.inputs[:, :ring], count) * scales.proximity_max
    elif sensor == "ambient":
        values = np.maximum(0, 1 - robots.sense(sim.world, epochs.robots, robots.AMBIENT, count)) * scales.ambient_dark
    elif sensor == "speeds":
        values = epochs.ledger(trials.SPEEDS, 2) / model.speed_unit_mm_s
    elif sensor == "counters":
        values = columns(epochs.robots[:, body.TRAVEL : body.TRAVEL + 2], count) / model.counter_step_mm
    elif sensor == "pixels":
        values = image[:, [sim.pixels.index(pixel) for pixel in sim.needs.pixels]]
    else:
        values = (image.argmax if sensor == "brightest" else image.argmin)(axis=1)[:, None]
    raw: list[list[int]] = np.rint(values).astype(int).tolist()
    return raw


def step_through(
    epochs: Epochs,
    controllers: Sequence[Controller],
    cycles: int,
    paths: bool = False,
    watch: Callable[[Controller], None] | None = None,
) -> None:
    sim = epochs.simulator
    plan = sim.line.plan(sim.needs, sim.line.model.motion_sensors, sim.schedule.period_s)
    normalise = Readings(sim.line).normalise
    as_khepera = Readings(Line(KHEPERA, sim.line.baud)).normalise if sim.needs.khepera_ring else normalise
    samples: dict[str, list[Sample]] = {}
    for cycle in range(cycles):
        for sensor in sim.needs.sensors:
            if sensor not in CAMERA_SENSORS or cycle % max(len(plan.camera_turns), sim.needs.camera_every) == 0:
                convert = as_khepera if sensor in ("proximity", "ambient") else normalise
                samples[sensor] = [convert(sensor, tuple(raw), False) for raw in _raw(epochs, sensor)]
        wheels = [
            checked_wheels(controller.step(Reading(**{sensor: column[robot] for sensor, column in samples.items()})))
            for robot, controller in enumerate(controllers)
        ]
        epochs.steer(np.clip(wheels, -1e6, 1e6) * sim.needs.motors, paths)
        if watch:
            watch(controllers[0])
