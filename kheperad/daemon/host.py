"""A daemon on the real operating system: its port, its processes, and a stop on every way out."""

import asyncio
import contextlib
import functools
import gc
import os
import signal
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from kheperad.api.errors import KheperaError
from kheperad.daemon.commands import Alone, Daemon, Host
from kheperad.daemon.config import Config
from kheperad.daemon.observe.truth import TruthListener
from kheperad.daemon.safety.lease import GuardProcess
from kheperad.daemon.safety.sleep import stopping_for_sleep
from kheperad.daemon.virtual_robot import virtual_robot
from kheperad.daemon.workers.worker import WorkerProcess
from kheperad.host.eventloop import spin_until
from kheperad.host.paths import default_port
from kheperad.host.processes import sleep_switch, take_realtime
from kheperad.link.ports import Port

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
UNCONFIRMED = (
    "the stop is not confirmed, so the robot may still be moving. A guardian process keeps sending it for up to "
    "an hour. Check the cable, or switch the robot off."
)


@contextlib.asynccontextmanager
async def hosted(
    config: Config, state_dir: Path | None = None, lockstep_only: bool = False, alone: Alone | None = None
) -> AsyncIterator[Daemon]:
    """Ends with an error if the robot may still be moving."""
    driver, name = config.driver(), config.port or os.environ.get("KHEPERA_PORT")
    async with contextlib.AsyncExitStack() as stack:
        if name and name.startswith("sim://"):
            device = await stack.enter_async_context(virtual_robot(name, driver.setup))
            port = Port(device, driver.baud, driver.stop_bits, shown_as=name)
        else:
            with contextlib.suppress(KheperaError):  # the daemon waits for an adapter, and says so
                name = name or default_port()
            port = Port(name, driver.baud, driver.stop_bits)
        stack.callback(port.release)
        if name:
            port.claim()
        priority = 0 if lockstep_only else config.realtime_priority  # a loop that never waits would starve the host
        guard = functools.partial(GuardProcess, priority)
        keep_awake = stack.enter_context(sleep_switch()) if priority else None
        truth = None if alone else stack.enter_context(contextlib.closing(TruthListener(port)))
        host = Host(port, WorkerProcess, guard, spin_until, keep_awake, state_dir, lockstep_only, alone, truth)
        daemon, cause = Daemon(replace(config, port=name), host), ""
        try:
            await stack.enter_async_context(stopping_for_sleep(daemon.sleep))
            daemon.realtime = priority > 0 and take_realtime(priority)
            gc.freeze()  # a full collection of all that is imported takes 10 ms
            yield daemon
        except KheperaError as error:
            cause = f"{error}\n"
            raise
        finally:
            confirmed = await daemon.close()
            if not confirmed and daemon.connection.lease.armed:
                raise KheperaError(f"{cause}{port.name}: {UNCONFIRMED}")
        if port.route and not (confirmed or daemon.connection.has_confirmed):
            raise KheperaError(
                f"{port.name}: the stop is not confirmed: no robot has answered. Check that it stands still."
            )


def signalled() -> "asyncio.Future[int]":
    """Completes with the first signal that asks the process to end. Later ones change nothing."""
    loop = asyncio.get_running_loop()
    first: asyncio.Future[int] = loop.create_future()

    def note(number: int) -> None:
        if not first.done():
            first.set_result(number)

    for number in SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, note, number)
    return first


async def first_of(*waits: Awaitable[Any]) -> Any:
    """The outcome of whichever ends first. Of the others, coroutines are cancelled and futures left alone."""
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task, wait in zip(tasks, waits, strict=True):
            if task is not wait:
                task.cancel()
