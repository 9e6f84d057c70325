"""Builds controllers in a spare worker, so that a bad one never touches the one that drives."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Sequence

import structlog

from kheperad.api import Sensor, Source
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.faults import Fault
from kheperad.daemon.tick.controllers import PluginPilot
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.workers.jobs import Build
from kheperad.daemon.workers.worker import Worker
from kheperad.rpc.messages import Refused

log = structlog.get_logger()


class Builder:
    def __init__(self, config: Config, loop: Loop, connection: Connection, spawn: Callable[[], Worker]) -> None:
        self._config, self._loop, self._connection, self._spawn = config, loop, connection, spawn
        self._spare: Worker | None = spawn()
        self._lock = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def reserved(self) -> AsyncIterator[None]:
        async with self._lock:
            if self._spare is None or not self._spare.alive:
                await self._loop.ticker.quiet()
                self._spare = self._spawn()
            yield

    async def build(self, slot: str, source: Source, also: Sequence[Sensor], seed: int | None) -> PluginPilot:
        """While it is `reserved`. `also` is what the loop reads besides the controller's own sensors."""
        assert self._spare is not None
        worker, robot, driver = self._spare, self._loop.robot, self._connection.driver
        is_calibrated = self._connection.readings.calibration is not None
        build = Build(slot, source, robot, secrets.randbits(32) if seed is None else seed, is_calibrated)
        try:
            return await PluginPilot.built(worker, build, driver, also, self._config.paced_period_s)
        except Fault as error:
            log.warning("controller refused", reason=str(error), traceback=error.traceback)
            raise Refused("invalid", str(error)) from error
        except asyncio.CancelledError:
            worker.close()  # it may be stuck in that very build
            raise

    def uses(self, worker: Worker) -> bool:
        return worker is self._spare

    def hand_over(self, in_return: Worker | None) -> None:
        """What was just built keeps its worker, and another becomes the spare."""
        self._spare = in_return

    def close(self) -> None:
        if self._spare:
            self._spare.close()
