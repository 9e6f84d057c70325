"""The state that the daemon is in, and the one activity that goes with it.

Leaving a state cancels its activity, and every state in which motors may not turn begins with a stop.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import structlog

from kheperad.api.errors import KheperaError
from kheperad.daemon.connection import Connection
from kheperad.daemon.observe.counts import Counts
from kheperad.daemon.tick.controllers import Fault
from kheperad.daemon.tick.loop import Loop
from kheperad.robots.kteam.scheduler import LinkLost
from kheperad.rpc.messages import Refused, State

RETRY_S = 0.2
Activity = Callable[[], Awaitable[Any]]

INTERRUPTED_BY = {State.IDLE: "stopped", State.RUNNING: "stopped"}
"""The kind of error that a cut-short activity reports. Otherwise it is the new state's name."""

log = structlog.get_logger()


class States:
    def __init__(
        self, loop: Loop, connection: Connection, counts: Counts, estopped: bool, changed: Callable[[], None]
    ) -> None:
        self._counts = counts
        self._loop, self._connection, self._changed = loop, connection, changed
        self._state = State.DISCONNECTED
        self._outcome: asyncio.Future[Any] | None = None
        self.estopped = estopped
        self.standing_fault: str | None = None
        """Its reason. It outlasts a lost link."""
        self.reason = "emergency stop, kept from before the restart." if estopped else "connecting."
        self.settled = asyncio.Event()
        """Set once the robot has confirmed this state's stop, or an attempt to reach it has failed."""
        self.crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._supervise(self._connect))

    @property
    def state(self) -> State:
        return State.ESTOPPED if self.estopped else self._state

    @property
    def connected(self) -> bool:
        return self._state is not State.DISCONNECTED

    def refuse_if_estopped(self) -> None:
        if self.estopped:
            raise Refused("estopped", "the emergency stop is on. `kheperactl clear` lifts it.")

    def move(self, state: State, activity: Activity) -> "asyncio.Future[Any]":
        """Let the motors turn. The future holds what the activity returns, or why it was cut short."""
        assert state.moves and self.connected and not self.estopped
        self.standing_fault, self._loop.cap_notice = None, ""
        self._enter(state, "", activity)
        self._outcome = asyncio.get_running_loop().create_future()
        self._outcome.add_done_callback(lambda outcome: outcome.cancelled() or outcome.exception())
        return self._outcome

    def halt(self, state: State, reason: str) -> None:
        """Stop the motors. While the robot is out of reach, the attempts to connect are sending stops."""
        self.standing_fault = reason if state is State.FAULT else None
        if self.connected:
            self._enter(state, reason, self._rest)
        else:
            self._changed()

    def fault(self, error: Fault) -> None:
        self._counts.faults[error.cause] += 1
        if error.traceback:
            log.error("controller failed", traceback=error.traceback)
        self.halt(State.FAULT, str(error))

    def end(self) -> None:
        self._interrupt(Refused("disconnected" if self.crashed.done() else "stopped", "the daemon is shutting down."))
        self._state = State.DISCONNECTED

    def _interrupt(self, error: Refused) -> None:
        self._task.cancel()
        if self._outcome and not self._outcome.done():
            self._outcome.set_exception(error)

    def _enter(self, state: State, reason: str, activity: Activity) -> None:
        self._state, self.reason = state, reason
        self._interrupt(Refused(INTERRUPTED_BY.get(self.state, self.state.value), reason))
        self.settled.clear()
        self._task = asyncio.create_task(self._supervise(activity))
        log.info("state", state=self.state.value, reason=reason)
        self._changed()

    async def _supervise(self, activity: Activity) -> None:
        try:
            result = await activity()
        except LinkLost as error:
            self._enter(State.DISCONNECTED, str(error), self._connect)
        except Fault as error:
            self.fault(error)
        except Refused as error:
            self._interrupt(error)
            self.halt(State.IDLE, str(error))
        except Exception as error:
            self.crashed.set_exception(error)
        else:
            if self._outcome and not self._outcome.done():
                self._outcome.set_result(result)
            if self.standing_fault is not None:
                self._enter(State.FAULT, self.standing_fault, self._rest)
            else:
                self._enter(State.IDLE, "" if self.connected else f"connected after: {self.reason}", self._rest)

    async def _connect(self) -> None:
        self._loop.ticker.pause()
        while True:
            try:
                await self._connection.establish()
            except KheperaError as error:
                if str(error) != self.reason:
                    log.warning("no robot", reason=str(error))
                self.reason = str(error)
                self.settled.set()
                self._changed()
                await asyncio.sleep(RETRY_S)
            else:
                self._loop.connected()
                return

    async def _rest(self) -> None:
        self._loop.ticker.pause()
        await self._loop.stop()
        self.settled.set()
        while True:
            await self._loop.rest()
