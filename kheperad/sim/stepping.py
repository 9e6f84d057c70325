"""The Python loop of the simulator, for controllers that have no compiled form."""

from collections.abc import Callable, Sequence

import numpy as np

from kheperad.api import Controller, Reading, Sample
from kheperad.api.controller import checked_wheels
from kheperad.api.errors import blaming
from kheperad.sim.simulator import Episodes

Watch = Callable[[Sequence[Controller]], None]


def readings(episodes: Episodes) -> list[Reading]:
    """What each robot's controller gets next."""
    inputs, period_s, samples = episodes.inputs().astype(float), episodes.simulator.robot.period_s, {}
    for sensor, channel in episodes.senses.inputs.channels.items():
        values = inputs[:, channel.span.start : channel.span.stop]
        raw = np.rint(channel.units.raw(values)).astype(int)
        age_s = episodes.cycles % episodes.senses.every[sensor] * period_s
        samples[sensor] = [
            Sample(tuple(r), tuple(v), age_s) for r, v in zip(raw.tolist(), values.tolist(), strict=True)
        ]
    make = Reading.of if set(samples) - set(Reading.__struct_fields__) else lambda own: Reading(**own)
    return [make({sensor: column[robot] for sensor, column in samples.items()}) for robot in range(episodes.count)]


def step_through(
    episodes: Episodes, controllers: Sequence[Controller], cycles: int, watch: Watch | None = None
) -> None:
    for _ in range(cycles):
        pairs = zip(controllers, readings(episodes), strict=True)
        with blaming():
            wheels = [checked_wheels(controller.step(reading)) for controller, reading in pairs]
        episodes.steer(np.clip(wheels, -1e6, 1e6))
        if watch:
            watch(controllers)
