"""The blocking client."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from kheperad.client import calls
from kheperad.rpc.messages import Frame, Request, Status, StatusRequest, Watch

T = TypeVar("T")


class Client(calls.Methods):
    """A connection to a daemon, for one thread. Every failure raises `Refused`."""

    def __init__(self, socket: str | Path | None = None, began: float | None = None) -> None:
        super().__init__(began)
        self._socket, self.path = calls.connect(socket)
        self._received = bytearray()
        self._ids = itertools.count(calls.PING + 1)

    def call(self, request: Request, result: type[T]) -> T:
        self._send(id_ := next(self._ids), request)
        with calls.heartbeat(self._socket, request):
            return next(incoming for incoming in self.incoming() if incoming.id == id_).outcome(result)

    def watch(self) -> Iterator[Frame]:
        return map(msgspec.json.Decoder(Frame).decode, self.watch_json())

    def watch_json(self, recording: bool = False) -> Iterator[bytes]:
        self.call(Watch(recording), Status)
        for incoming in self.incoming():
            if incoming.method == "frame":
                yield bytes(incoming.params)

    def incoming(self) -> Iterator[calls.Incoming]:
        while True:
            searched = 0
            while (end := self._received.find(b"\n", searched)) < 0:
                searched = len(self._received)
                self._received += self._receive()
            line = bytes(self._received[: end + 1])
            del self._received[: end + 1]
            yield calls.decode(line)

    def _receive(self, pinged: bool = False) -> bytes:
        try:
            data = self._socket.recv(2**16)
        except TimeoutError:
            if pinged:
                raise calls.gone("does not answer") from None
            self._send(calls.PING, StatusRequest())
            return self._receive(pinged=True)
        except OSError:
            data = b""
        if not data:
            raise calls.gone("closed the connection")
        return data

    def _send(self, id_: int, request: Request) -> None:
        try:
            self._socket.sendall(self._encode(id_, request))
        except OSError as error:
            raise calls.gone("closed the connection") from error

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
