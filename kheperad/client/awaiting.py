"""The async client."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TypeVar

import msgspec

from kheperad.client import calls
from kheperad.rpc.messages import MAX_MESSAGE_BYTES, Frame, Request, StatusRequest, Watch

T = TypeVar("T")


class AsyncClient(calls.Methods):
    """A `Client` for asyncio, with the same methods.

    Each call has a connection of its own: calls can overlap, and cancelling `evaluate` stops the robot.
    """

    def __init__(self, socket: str | Path | None = None, began: float | None = None) -> None:
        super().__init__(began)
        self._path = socket

    async def call(self, request: Request, result: type[T]) -> T:
        async with self._sent(request) as stream:
            while (incoming := await self._receive(*stream)).id != 1:
                pass
            return incoming.outcome(result)

    async def watch(self) -> AsyncIterator[Frame]:
        async with self._sent(Watch()) as stream:
            while True:
                if (incoming := await self._receive(*stream)).method == "frame":
                    yield msgspec.json.decode(incoming.params, type=Frame)

    @contextlib.asynccontextmanager
    async def _sent(self, request: Request) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
        connection, self._path = calls.connect(self._path)
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=MAX_MESSAGE_BYTES)
        try:
            writer.transport.set_write_buffer_limits(0)  # so that no heartbeat lands inside the request
            writer.write(self._encode(1, request))
            with contextlib.suppress(OSError):  # reading tells what happened
                async with asyncio.timeout(calls.SILENCE_S):
                    await writer.drain()
            with calls.heartbeat(connection, request):
                yield reader, writer
        finally:
            writer.close()

    async def _receive(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> calls.Incoming:
        for _ in range(2):
            try:
                async with asyncio.timeout(calls.SILENCE_S):
                    return calls.decode(await reader.readline())
            except TimeoutError:
                writer.write(self._encode(calls.PING, StatusRequest()))
            except OSError as error:
                raise calls.gone("closed the connection") from error
        raise calls.gone("does not answer")
