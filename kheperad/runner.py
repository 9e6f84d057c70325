"""Runs one controller on one port for a given number of steps, on the daemon's own loop, link and guardian."""

import asyncio
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from kheperad.api import Source
from kheperad.api.errors import KheperaError
from kheperad.daemon.commands import Alone, Daemon
from kheperad.daemon.config import Config
from kheperad.daemon.host import first_of, hosted, signalled
from kheperad.daemon.observe.logs import logging_to_stderr
from kheperad.daemon.store import Store
from kheperad.host import clock, eventloop, paths
from kheperad.host.stops import SHUTDOWN, StoredStops
from kheperad.rpc.messages import Frame, Load, Refused

__all__ = ["Config", "Frame", "run"]

CONNECT_S = 2.5
"""A killed program's guardian may hold the port for 2 s."""
STOPS_EVERY_S = 0.05


def run(
    source: Source,
    steps: int,
    config: Config,
    seed: int | None = None,
    on_step: Callable[[Frame], None] = lambda frame: None,
    telemetry: bool = False,
    on_warning: Callable[[str], None] = lambda text: None,
    began: float | None = None,
) -> int | None:
    """Drive a robot with one controller, with no daemon.

    Returns the number of the signal that cut the run short, if one did. The robot is stopped either way.

    `on_step` runs in the loop: if it blocks, the guardian stops the robot and the run fails.
    The calibration and the stops are those in `config.state_dir`, or else of the daemons that a client would look
    for. A stop counts if it came after `began`, on `kheperad.host.clock`, which by default is now.
    """
    since = clock.now() if began is None else began
    state_dirs = [Path(config.state_dir)] if config.state_dir else paths.client_state_dirs()
    stores = [Store(state_dir, config.driver().robot) for state_dir in state_dirs if os.access(state_dir, os.X_OK)]
    calibration = next(filter(None, (store.calibration() for store in stores)), None)

    async def drive(daemon: Daemon) -> None:
        await _connected(daemon)
        warned = False

        def observe(frame: Frame) -> None:
            nonlocal warned
            if frame.capped and not warned:
                warned = True
                on_warning(daemon.loop.cap_notice)
            if frame.reading is not None:
                on_step(frame)

        if telemetry:
            daemon.loop.watchers.want_telemetry()
        daemon.observers.append(observe)
        _refuse_if_stopped(state_dirs, since)
        await first_of(_until_stopped(state_dirs, since), start(daemon))

    async def start(daemon: Daemon) -> None:
        await daemon.load(Load(source, start=True, seed=seed, steps=steps))
        await daemon.running.finished()

    async def main() -> int | None:
        ended = signalled()
        async with hosted(config, alone=Alone(calibration)) as daemon:
            outcome: int | None = await first_of(ended, daemon.states.crashed, drive(daemon))
            return outcome

    with logging_to_stderr(as_json=False, level=logging.ERROR):
        return eventloop.run(main())


def _refuse_if_stopped(state_dirs: Sequence[Path], since: float) -> None:
    for stored in (StoredStops(state_dir) for state_dir in state_dirs if os.access(state_dir, os.X_OK)):
        if stored.estopped():
            raise Refused("estopped", f"the emergency stop is on, in {stored.state_dir}. `kheperactl clear` lifts it.")
        if any(by != SHUTDOWN and when >= since for by, when in stored.last().items()):
            raise Refused("stopped", "an operator stopped the robot.")


async def _until_stopped(state_dirs: Sequence[Path], since: float) -> None:
    """The files are read in a thread, since a home folder may be on a slow server."""
    while True:
        await asyncio.sleep(STOPS_EVERY_S)
        await asyncio.to_thread(_refuse_if_stopped, state_dirs, since)


async def _connected(daemon: Daemon) -> None:
    loop = asyncio.get_running_loop()
    give_up = loop.time() + CONNECT_S
    await daemon.states.settled.wait()
    while not daemon.states.connected:
        if loop.time() > give_up:
            raise KheperaError(daemon.states.reason)
        await asyncio.sleep(0.02)
