"""The loop's side of a worker: sends it jobs, and ends it if one takes too long."""

import asyncio
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from typing import Protocol

import msgspec

from kheperad.daemon.workers.jobs import LENGTH, Job, Reply, pack

_DECODER = msgspec.msgpack.Decoder(Reply)


class Worker(Protocol):
    alive: bool

    def submit(self, job: Job, timeout_s: float) -> "asyncio.Future[Reply]":
        """Failure of any kind comes back as a result with an `error`."""

    def close(self) -> None: ...


SpawnWorker = Callable[[Callable[[Worker, str], None]], Worker]
"""Starts a worker, given whom to tell if it dies."""


class WorkerProcess(asyncio.Protocol):
    def __init__(self, on_death: Callable[[Worker, str], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_death = on_death
        self._pending: deque[tuple[asyncio.Future[Reply], asyncio.TimerHandle]] = deque()
        self._received = bytearray()
        self._unsent: list[bytes] = []
        self._transport: asyncio.WriteTransport | None = None
        self.alive = True
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "kheperad.daemon.workers.main"],
                stdin=theirs.fileno(),
                stdout=2,
                start_new_session=True,
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        self._connecting = self._loop.create_task(self._loop.create_unix_connection(lambda: self, sock=ours))

    def submit(self, job: Job, timeout_s: float) -> "asyncio.Future[Reply]":
        result: asyncio.Future[Reply] = self._loop.create_future()
        if not self.alive:
            result.set_result(Reply(error="its process has ended."))
            return result
        if self._transport:
            self._transport.write(pack(job))
        else:
            self._unsent.append(pack(job))
        timer = self._loop.call_later(timeout_s, self._died, f"it gave no answer within {timeout_s:g} s.")
        self._pending.append((result, timer))
        return result

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        self._transport = transport
        transport.write(b"".join(self._unsent))
        self._unsent.clear()

    def data_received(self, data: bytes) -> None:
        self._received += data
        while self._pending and len(self._received) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
            if len(self._received) < end:
                return
            try:
                self._finish(_DECODER.decode(self._received[LENGTH.size : end]))
            except msgspec.DecodeError as error:
                self._finish(Reply(error=f"its answer is of the wrong type: {error}"))
            del self._received[:end]

    def _finish(self, result: Reply) -> None:
        future, timer = self._pending.popleft()
        timer.cancel()
        if not future.done():
            future.set_result(result)

    def connection_lost(self, exc: Exception | None) -> None:
        self._died("its process ended.")

    def _died(self, cause: str) -> None:
        if self.alive:
            self.close(cause)
            self._on_death(self, cause)

    def close(self, cause: str = "its process was ended.") -> None:
        if self.alive:
            self.alive = False
            self._process.kill()
            self._loop.run_in_executor(None, self._process.wait)
            while self._pending:
                self._finish(Reply(error=cause))
