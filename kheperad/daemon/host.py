"""A daemon on the real operating system: its port, its processes, and a stop on every way out."""

import asyncio
import contextlib
import functools
import gc
import signal
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path
from typing import Any

import structlog
from msgspec.structs import replace

from kheperad.daemon.config import Config
from kheperad.daemon.core import Daemon, Host
from kheperad.daemon.lease import GuardProcess
from kheperad.daemon.workers import WorkerProcess
from kheperad.eventloop import spin_until
from kheperad.link.holders import claim
from kheperad.link.ports import open_port, tcp_address
from kheperad.link.virtual import virtual_robot
from kheperad.paths import default_port
from kheperad.processes import sleep_switch, take_realtime

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def hosted(config: Config, state_dir: Path | None = None) -> AsyncIterator[Daemon]:
    port, line = config.port or default_port(), config.line()
    config = replace(config, port=port)
    async with contextlib.AsyncExitStack() as stack:
        if port.startswith("sim://"):
            port = await stack.enter_async_context(virtual_robot(port, line.model.name, config.camera))
        tcp_address(port)
        stack.enter_context(claim(port))
        opener = functools.partial(open_port, port, line.baud, line.model.stop_bits)
        guard = functools.partial(GuardProcess, config.realtime_priority)
        keep_awake = stack.enter_context(sleep_switch()) if config.realtime_priority else None
        daemon = Daemon(config, Host(opener, WorkerProcess, guard, spin_until, keep_awake, state_dir))
        try:
            daemon.realtime = config.realtime_priority > 0 and take_realtime(config.realtime_priority)
            gc.freeze()  # a full collection of all that is imported takes 10 ms
            yield daemon
        finally:
            was_connected = daemon.states.connected
            if not await daemon.close() and was_connected:
                log.error("the robot did not confirm its stop; the guardian goes on trying")


def signalled() -> "asyncio.Future[int]":
    """Completes with the first signal that asks the process to end. Later ones change nothing."""
    loop = asyncio.get_running_loop()
    first: asyncio.Future[int] = loop.create_future()

    def note(number: int) -> None:
        if not first.done():
            first.set_result(number)

    for number in SIGNALS:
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
