"""An asyncio loop whose timers are good to microseconds."""

import asyncio
import select
import selectors
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
FD_SETSIZE = 1024
"""select() takes no descriptor from this number on."""


class _PreciseSelector(selectors.DefaultSelector):
    """epoll rounds its timeout up to 1 ms, and select() does not: so select() on the epoll descriptor."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None or timeout <= 0 or self.fileno() >= FD_SETSIZE:
            return super().select(timeout)
        return super().select(0) if select.select([self.fileno()], [], [], timeout)[0] else []


class EventLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__(_PreciseSelector())


def run(main: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=EventLoop) as runner:
        return runner.run(main)


def spin_until(deadline: float) -> None:
    while time.monotonic() < deadline:
        pass
