"""Runs one controller on one port for so many steps, on the daemon's own loop, link and guardian."""

import asyncio
import logging
from collections.abc import Callable

from kheperad import eventloop
from kheperad.api import Needs, Source
from kheperad.daemon.config import Config
from kheperad.daemon.core import Daemon
from kheperad.daemon.host import first_of, hosted, signalled
from kheperad.daemon.logs import logging_to_stderr
from kheperad.errors import KheperaError
from kheperad.messages import Frame, Load

__all__ = ["Config", "Frame", "run"]

CONNECT_S = 2.5
"""A killed program's guardian may hold the port for 2 s."""


def run(
    source: Source,
    steps: int,
    config: Config,
    seed: int | None = None,
    on_step: Callable[[Frame], None] = lambda frame: None,
    telemetry: bool = False,
) -> int | None:
    """Returns the number of the signal that cut the run short, if one did. The robot is stopped either way.

    `on_step` runs in the loop: if it blocks, the guardian stops the robot and the run fails.
    """

    async def drive(daemon: Daemon) -> None:
        daemon.loop.resting_needs = Needs(motors=False)  # the robot is asked only what the controller uses
        await _connected(daemon)
        daemon.loop.audience.wants_telemetry = telemetry
        daemon.observers.append(lambda frame: on_step(frame) if frame.reading is not None else None)
        await daemon.load(Load(source, start=True, seed=seed, steps=steps))
        await daemon.finished()

    async def main() -> int | None:
        ended = signalled()
        async with hosted(config) as daemon:
            outcome: int | None = await first_of(ended, daemon.states.crashed, drive(daemon))
            return outcome

    with logging_to_stderr(as_json=False, level=logging.ERROR):
        return eventloop.run(main())


async def _connected(daemon: Daemon) -> None:
    loop = asyncio.get_running_loop()
    give_up = loop.time() + CONNECT_S
    await daemon.states.settled.wait()
    while not daemon.states.connected:
        if loop.time() > give_up:
            raise KheperaError(daemon.states.reason)
        await asyncio.sleep(0.02)
