"""The control socket: who is connected, and the limits on them."""

import asyncio
import contextlib
import os
import secrets
import select
import socket
import struct
from collections.abc import AsyncIterator
from pathlib import Path

from kheperad.api.errors import KheperaError
from kheperad.daemon.commands import Daemon
from kheperad.daemon.safety.hold import Work
from kheperad.host import clock
from kheperad.host.processes import is_frozen
from kheperad.link.holders import listener
from kheperad.rpc import envelopes
from kheperad.rpc.messages import (
    HEARTBEAT_S,
    MAX_MESSAGE_BYTES,
    Clear,
    Declaration,
    Estop,
    Evaluate,
    Evaluation,
    Frame,
    Load,
    Refused,
    Request,
    Start,
    Status,
    Step,
    Stop,
    Watch,
)

MAX_CONNECTIONS = 128
MAX_OPEN_REQUESTS = 8
MAX_HELD_BYTES = 4 * MAX_MESSAGE_BYTES
"""Of requests that are incomplete or in progress, over all connections."""
MAX_BACKLOG_BYTES = 256 * 2**10
"""A watcher this far behind loses frames, and a client this far behind is not listened to."""
RECORDERS_BACKLOG_BYTES = 8 * 2**20
"""Watchers that record share this much more."""
REQUEST_PAUSE_S = 0.001
HANGUP_POLL_S = 0.05
FROZEN_POLL_S = 0.1
MISSED_HEARTBEATS = 6


class Session:
    def __init__(self, server: "ControlServer", reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._server, self._reader, self.writer = server, reader, writer
        self._daemon = server.daemon
        self._buffer = bytearray()
        self.requests: dict[asyncio.Task[None], int] = {}
        self.watching = self.recording = False
        self._work = Work(secrets.token_hex(8), clock.now())
        self._silent_polls = 0

    @property
    def held_bytes(self) -> int:
        return len(self._buffer) + sum(self.requests.values())

    async def serve(self) -> None:
        try:
            with contextlib.suppress(OSError):
                async for line in self._lines():
                    await self._accept(line)
                while (self.requests or self.watching) and not self._hung_up():
                    await asyncio.sleep(HANGUP_POLL_S)  # a shell pipe closes its sending half, and still listens
        finally:
            for task in self.requests:
                task.cancel()
            if self.watching:
                self._daemon.loop.watchers.leave()
            self.writer.close()

    async def _lines(self) -> AsyncIterator[bytes]:
        while chunk := await self._reader.read(2**16):
            self._silent_polls = 0
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line, self._buffer = bytes(self._buffer + end), bytearray()
                yield line
            self._buffer += rest
            crowded = len(self._buffer) > 2**12 and self._server.held_bytes() > MAX_HELD_BYTES
            if crowded or len(self._buffer) > MAX_MESSAGE_BYTES:
                limit = f"a message is limited to {MAX_MESSAGE_BYTES // 2**20} MiB, and a few such at a time."
                self.writer.write(envelopes.failure(None, Refused("busy" if crowded else "request", limit)))
                return
            if len(self._buffer) > 2**12:
                await self._daemon.loop.ticker.quiet()
        yield bytes(self._buffer)

    async def _accept(self, line: bytes) -> None:
        came = clock.now()
        urgent = len(line) < 256 and b'stop"' in line
        if not urgent:
            await self._daemon.loop.ticker.quiet()
        if line.strip():
            crowded = not urgent and len(self.requests) >= MAX_OPEN_REQUESTS
            task = asyncio.create_task(self._answer(line, crowded, came))
            self.requests[task] = len(line)
            task.add_done_callback(self.requests.pop)
        await asyncio.sleep(REQUEST_PAUSE_S)
        while self.backlog > MAX_BACKLOG_BYTES and not self.watching and not self._hung_up():
            await asyncio.sleep(HANGUP_POLL_S)

    async def _answer(self, line: bytes, crowded: bool, came: float) -> None:
        async def handle(request: Request, declared: Declaration | None) -> object:
            if crowded:
                raise Refused("busy", f"a connection may have {MAX_OPEN_REQUESTS} requests open.")
            if isinstance(request, Watch):
                self.recording = request.recording
                return await self._watch()
            if isinstance(request, Clear):
                self._work = Work(self._work.name, clock.now())
            work = Work(declared.name, came - declared.age_s, declared=True) if declared else self._work
            if isinstance(request, Evaluate):
                return await self._evaluate(request, work)
            method = getattr(self._daemon, request.method())
            return await (
                method(request, work) if isinstance(request, Load | Start | Step | Stop | Estop) else method(request)
            )

        reply = await envelopes.answer(line, handle)
        if self.backlog > MAX_MESSAGE_BYTES:
            self.writer.transport.abort()
        elif not self.writer.is_closing():
            self.writer.write(reply)

    async def _evaluate(self, request: Evaluate, work: Work) -> Evaluation:
        """Only while its client is awake. Polls are counted, not seconds, so the daemon's own delays blame nobody.

        The process shows Ctrl+Z at once. The heartbeat serves where it cannot be seen, as from a container.
        """
        credentials = self.writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        pid, self._silent_polls = struct.unpack("3i", credentials)[0], 0
        evaluation = asyncio.create_task(self._daemon.evaluate(request, work))
        try:
            while not (await asyncio.wait([evaluation], timeout=FROZEN_POLL_S))[0]:
                await self._daemon.loop.ticker.quiet()
                self._silent_polls += 1
                silent = work.declared and self._silent_polls * FROZEN_POLL_S >= MISSED_HEARTBEATS * HEARTBEAT_S
                if silent or is_frozen(pid):
                    raise Refused("stopped", "this program was frozen, as by Ctrl+Z, so the robot was stopped.")
            return evaluation.result()
        finally:
            evaluation.cancel()

    async def _watch(self) -> Status:
        self._daemon.loop.watchers.join(is_new=not self.watching)
        self.watching = True
        return await self._daemon.status()

    @property
    def backlog(self) -> int:
        return self.writer.transport.get_write_buffer_size()

    def _hung_up(self) -> bool:
        if self.writer.is_closing():
            return True
        poll = select.poll()
        poll.register(self.writer.get_extra_info("socket"), select.POLLHUP)
        return bool(poll.poll(0))


class ControlServer:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self._sessions: list[Session] = []
        daemon.observers.append(self._broadcast)

    def held_bytes(self) -> int:
        return sum(session.held_bytes for session in self._sessions)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._sessions) >= MAX_CONNECTIONS:
            # The newcomer may be an emergency stop, so it is the longest idle one that has to go.
            victim = min(self._sessions, key=lambda session: (bool(session.requests), session.watching))
            victim.writer.write(envelopes.failure(None, Refused("busy", f"over {MAX_CONNECTIONS} connections.")))
            victim.writer.transport.abort()
            self._sessions.remove(victim)
        self._sessions.append(session := Session(self, reader, writer))
        try:
            with contextlib.suppress(asyncio.CancelledError):  # asyncio logs a cancelled handler as a failure
                await session.serve()
        finally:
            if session in self._sessions:
                self._sessions.remove(session)

    def _broadcast(self, frame: Frame) -> None:
        if not self.daemon.loop.watchers.count:
            return
        message = envelopes.notification("frame", frame)
        share = RECORDERS_BACKLOG_BYTES // max(1, sum(session.recording for session in self._sessions))
        for session in self._sessions:
            if session.watching and not session.writer.is_closing():
                if session.backlog > MAX_BACKLOG_BYTES + share * session.recording:
                    self.daemon.counts.drop("frames")
                else:
                    session.writer.write(message)


def bind(path: Path) -> socket.socket:
    """A listening socket of mode 0660. A stale socket file is replaced, and no other kind of file is."""
    if who := listener(str(path)):
        raise KheperaError(f"{path}: already in use by {who}.")
    if path.exists() and not path.is_socket():
        raise KheperaError(f"{path}: exists and is no socket. Choose another path with --socket.")
    server = socket.socket(socket.AF_UNIX)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        os.fchmod(server.fileno(), 0o600)  # Linux gives the file this mode, so it is never wider
        server.bind(str(path))
        path.chmod(0o660)
    except OSError as error:
        server.close()
        raise KheperaError(f"{path}: {error.strerror or error}. Choose another path with --socket.") from error
    return server
