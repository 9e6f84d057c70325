"""What the blocking and the async client share: the methods, and the bytes of a call."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

import msgspec

from kheperad.host import clock, paths
from kheperad.rpc import messages
from kheperad.rpc.messages import Evaluation, Refused, Request, Status

if TYPE_CHECKING:
    from kheperad.client.awaiting import AsyncClient
    from kheperad.client.blocking import Client

P = ParamSpec("P")
T = TypeVar("T")

SILENCE_S = 5.0
"""A daemon that says nothing for this long is asked whether it is still there."""
PING = 0
"""The id of that request."""


class Method(Generic[P, T]):
    """Takes the fields of its request as arguments."""

    def __init__(self, request: Callable[P, Request], result: type[T]) -> None:
        self._request, self._result = request, result

    @overload
    def __get__(self, client: Client, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: type) -> Callable[P, Awaitable[T]]: ...
    def __get__(self, client: Any, owner: type) -> Callable[P, Any]:
        return lambda *args, **kwargs: client.call(self._request(*args, **kwargs), self._result)


class Methods:
    def __init__(self, began: float | None) -> None:
        self._name = os.urandom(8).hex()
        self.began = clock.now() if began is None else began
        """On `kheperad.host.clock`. After a later stop by anyone else, this client may not move the robot."""

    def _encode(self, id_: int, request: Request) -> bytes:
        if isinstance(request, messages.Clear):
            self.began = clock.now()
        work = messages.Declaration(self._name, max(0.0, clock.now() - self.began))
        message = {"jsonrpc": "2.0", "id": id_, "method": request.method(), "params": request, "work": work}
        return msgspec.json.encode(message) + b"\n"

    status = Method(messages.StatusRequest, Status)
    load = Method(messages.Load, Status)
    start = Method(messages.Start, Status)
    stop = Method(messages.Stop, Status)
    estop = Method(messages.Estop, Status)
    clear = Method(messages.Clear, Status)
    led = Method(messages.Led, Status)
    gripper = Method(messages.Gripper, messages.Grip)
    calibrate = Method(messages.Calibrate, Status)
    step = Method(messages.Step, messages.Observation)
    release = Method(messages.Release, Status)
    evaluate = Method(messages.Evaluate, Evaluation)


class _Error(msgspec.Struct):
    message: str
    data: dict[str, Any]


class Incoming(msgspec.Struct):
    id: int | None = None
    method: str | None = None
    params: msgspec.Raw = msgspec.Raw()
    result: msgspec.Raw = msgspec.Raw()
    error: _Error | None = None

    def outcome(self, kind: type[T]) -> T:
        if self.error:
            raise Refused(self.error.data["kind"], self.error.message)
        return msgspec.json.decode(self.result, type=kind)


@contextlib.contextmanager
def heartbeat(connection: socket.socket, request: Request) -> Iterator[None]:
    """While an evaluation is awaited. It has a thread, since a busy event loop is no frozen program."""
    if not isinstance(request, messages.Evaluate):
        yield
        return
    done = threading.Event()

    def beat(own: socket.socket) -> None:
        with own, contextlib.suppress(OSError):
            while not done.wait(messages.HEARTBEAT_S):
                own.send(b"\n")

    thread = threading.Thread(target=beat, args=[connection.dup()], daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def decode(line: bytes) -> Incoming:
    """Raises an error that is about the connection as a whole."""
    if not line.endswith(b"\n"):
        raise gone("closed the connection")
    incoming = msgspec.json.decode(line, type=Incoming)
    if incoming.error and incoming.id is None:
        incoming.outcome(object)
    return incoming


def gone(how: str) -> Refused:
    return Refused("unreachable", f"the daemon {how}.")


def connect(path: str | Path | None) -> tuple[socket.socket, Path]:
    """Also returns where the daemon was found. Whoever connects again must go there, and not to another robot's."""
    problems = []
    for candidate in [Path(path)] if path else paths.client_sockets():
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(SILENCE_S)
            connection.connect(str(candidate))
        except PermissionError as error:
            connection.close()
            raise Refused("invalid", f"{candidate}: no permission. Join its group, and log in again.") from error
        except OSError as error:
            connection.close()
            problems.append(f"{candidate} ({error.strerror or error})")
        else:
            return connection, candidate
    raise Refused("unreachable", f"no daemon at {' or '.join(problems)}. Start `kheperad`, or pass --socket.")
