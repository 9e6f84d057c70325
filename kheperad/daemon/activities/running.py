"""The loaded controller: `load`, `start`, and driving with it."""

import asyncio
from collections.abc import Callable

import structlog
from msgspec.structs import replace

from kheperad.daemon.activities.builder import Builder
from kheperad.daemon.activities.operator import Operator
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.safety.hold import Work
from kheperad.daemon.safety.stall import StallClock
from kheperad.daemon.states import States
from kheperad.daemon.tick.controllers import PluginPilot
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.transitions import Action, Event
from kheperad.daemon.workers.worker import Worker
from kheperad.rpc.messages import Frame, Load, Refused, Start, State

log = structlog.get_logger()


class Running:
    def __init__(
        self,
        config: Config,
        loop: Loop,
        states: States,
        operator: Operator,
        builder: Builder,
        connection: Connection,
        check_free: Callable[[], None],
    ) -> None:
        self._config, self._loop, self._states, self._operator = config, loop, states, operator
        self._builder, self._connection, self._check_free = builder, connection, check_free
        self._pilot: PluginPilot | None = None
        self._loaded: Load | None = None
        self._ticked = asyncio.Event()
        self._run: asyncio.Future[None] | None = None

    @property
    def name(self) -> str | None:
        return self._pilot.name if self._pilot else None

    @property
    def warnings(self) -> list[str]:
        return self._pilot.warnings if self._pilot else []

    def driving_in(self, worker: Worker) -> str | None:
        """Its name, if it is driving and that is its worker."""
        is_there = self._pilot is not None and self._pilot.worker is worker
        return self.name if is_there and self._states.state is State.RUNNING else None

    def _admit_start(self, work: Work, mark: str | None = None) -> None:
        self._check_free()
        self._operator.admit(Action.START, work, mark)

    async def load(self, request: Load, work: Work) -> None:
        self._states.check(Action.LOAD)
        self._check_free()
        if request.start:
            self._admit_start(work)
        mark = self._operator.mark
        async with self._builder.reserved():
            also = ("speeds",) if self._config.stall_s else ()
            pilot = await self._builder.build("main", request.source, also, request.seed)
            if request.start:
                self._admit_start(work, mark)
            elif self._states.state is State.RUNNING:
                self._operator.hold.check(work)
            self._builder.hand_over(in_return=self._pilot.worker if self._pilot else None)
            self._pilot, self._loaded = pilot, request
            self._loop.begin()
            log.info("loaded", controller=request.source.name, seed=pilot.seed)
            if self._states.state is State.RUNNING:
                self._ticked.clear()
                await self._ticked.wait()  # the tick at work may still be using the old worker
            elif request.start:
                self._operator.step_in()
                pilot.fit(self._connection.driver, self._config.paced_period_s)
                self._run = self._states.move(Event.START, self._drive)
            else:
                self._states.handle(Event.LOAD)

    async def start(self, request: Start, work: Work) -> None:
        self._admit_start(work)
        if self._loaded is None:
            raise Refused("invalid", "no controller is loaded. Load one with `kheperactl load`.")
        if self._states.state is not State.RUNNING:
            await self.load(replace(self._loaded, start=True, seed=request.seed), work)

    async def finished(self) -> None:
        """Wait for a run of so many steps to end."""
        assert self._run is not None
        await self._run

    def frame(self, frame: Frame) -> None:
        self._ticked.set()

    def close(self) -> None:
        if self._pilot:
            self._pilot.worker.close()

    async def _drive(self) -> None:
        assert self._pilot and self._loaded  # a load may replace both between two ticks
        stall = StallClock(self._config.period_s, asyncio.get_running_loop().time if self._loop.sparing else None)
        while self._loaded.steps is None or self._pilot.steps < self._loaded.steps:
            await self._loop.wake(moving=True)
            stall.check(await self._loop.tick(self._pilot), self._config.stall_s)
