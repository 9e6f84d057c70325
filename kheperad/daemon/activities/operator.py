"""What a person's stop, emergency stop and clear do, and whose requests they keep from driving."""

import asyncio
import secrets
from collections.abc import Callable

import structlog

from kheperad.daemon.connection import Connection
from kheperad.daemon.safety.hold import Hold, Work
from kheperad.daemon.states import ESTOP_REASON, States
from kheperad.daemon.store import Store
from kheperad.daemon.transitions import Action, Event
from kheperad.host.stops import SHUTDOWN, LastStops
from kheperad.rpc.messages import Refused

log = structlog.get_logger()


class Operator:
    def __init__(
        self,
        states: States,
        connection: Connection,
        store: Store | None,
        stops: LastStops,
        on_unstored: Callable[[], None],
    ) -> None:
        self._states, self._connection, self._store, self._on_unstored = states, connection, store, on_unstored
        self._storing = asyncio.Lock()
        self.hold = Hold(stops)
        self.mark = ""
        """Changes whenever a person stops or starts the robot."""

    def step_in(self) -> None:
        self.mark = secrets.token_hex(4)

    def admit(self, action: Action, work: Work, mark: str | None = None) -> None:
        """A person's stop is told before the state's own refusal, after which the client might try again."""
        if not self._states.estopped:
            self.hold.check(work)
            if mark is not None and self.mark not in ("", mark):
                raise Refused("stopped", "an operator has stopped or taken over the robot.")
        self._states.check(action)

    async def stop(self, work: Work) -> None:
        self.step_in()
        self.hold.stop(work.name)
        self._states.handle(Event.STOP, "stopped by an operator.")
        storing = asyncio.create_task(self._store_stops())
        try:
            await self.confirmed_stop()
        finally:
            await asyncio.shield(storing)

    async def estop(self, work: Work) -> None:
        self.step_in()
        self.hold.stop(work.name)
        self._states.handle(Event.ESTOP, ESTOP_REASON)
        await asyncio.shield(self._store_latch())
        await asyncio.shield(self._store_stops())
        await self.confirmed_stop()

    async def clear(self) -> None:
        if self._states.handle(Event.CLEAR):
            await asyncio.shield(self._store_latch())

    def shut_down(self) -> "asyncio.Task[None]":
        """It counts as a person's stop, unless the daemon crashed. The task stores that."""
        self._states.end()
        if not self._states.crashed.done():
            self.hold.stop(SHUTDOWN)
        return asyncio.create_task(self._store_stops())

    async def confirmed_stop(self) -> None:
        if self._states.connected:
            await self._states.settled.wait()
        if not self._states.connected:
            self._connection.stop_wanted = True
            raise Refused("disconnected", f"the stop is not confirmed, and is being repeated: {self._states.reason}")

    async def _store_latch(self) -> None:
        async with self._storing:
            try:
                if self._store:
                    await asyncio.to_thread(self._store.keep_estop, self._states.estopped)
            except OSError as error:
                self._on_unstored()
                raise Refused("storage", f"done, but it may not outlast a restart: {error}") from error

    async def _store_stops(self) -> None:
        async with self._storing:
            try:
                if self._store and self.hold.stops:
                    await asyncio.to_thread(self._store.keep_last, self.hold.stops)
            except OSError as error:
                self._on_unstored()
                log.error("the stop may not outlast a restart", reason=str(error))
