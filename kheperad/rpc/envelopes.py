"""JSON-RPC 2.0: from a line to a typed request, and from its outcome to a line."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

import msgspec
import structlog

from kheperad.api.errors import KheperaError, unknown
from kheperad.api.settings import convert
from kheperad.rpc.messages import Declaration, Refused, Request

METHODS = {kind.method(): kind for kind in Request.__subclasses__()}
CODES = {"parse": -32700, "request": -32600, "method": -32601, "params": -32602, "internal": -32603}
MAX_MARKS = 10_000
"""Commas and brackets in one message. This bounds its nesting, and the time to decode it."""

Id = int | float | str | None

log = structlog.get_logger()


class _Envelope(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    params: dict[str, Any] | tuple[()] | None = None
    id: Id | msgspec.UnsetType = msgspec.UNSET
    work: Declaration | None = None


def _line(message: dict[str, Any]) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n"


def notification(method: str, params: object) -> bytes:
    return _line({"method": method, "params": params})


def failure(id_: Id, error: Refused) -> bytes:
    data = {"kind": error.kind, "retry": error.retry, "accident": error.accident}
    return _line({"id": id_, "error": {"code": CODES.get(error.kind, -32000), "message": str(error), "data": data}})


def _envelope(line: bytes) -> _Envelope:
    if sum(map(line.count, (b",", b"[", b"{"))) > MAX_MARKS:
        raise Refused("request", f"a message is limited to {MAX_MARKS} values.")
    try:
        return msgspec.json.decode(line, type=_Envelope)
    except msgspec.ValidationError as error:
        raise Refused("request", f"not a single JSON-RPC 2.0 request: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refused("parse", f"not valid JSON: {error}") from error


def _request(envelope: _Envelope) -> Request:
    if envelope.method not in METHODS:
        raise Refused("method", unknown("method", envelope.method, METHODS))
    try:
        return convert(dict(envelope.params or {}), METHODS[envelope.method], envelope.method)
    except KheperaError as error:
        raise Refused("params", str(error)) from error


async def answer(line: bytes, handle: Callable[[Request, Declaration | None], Awaitable[object]]) -> bytes:
    """The reply's line, which is empty for a notification."""
    try:
        envelope = _envelope(line)
    except Refused as error:
        return failure(None, error)
    id_ = None if envelope.id is msgspec.UNSET else envelope.id
    try:
        reply = _line({"id": id_, "result": await handle(_request(envelope), envelope.work)})
    except KheperaError as error:
        reply = failure(id_, error if isinstance(error, Refused) else Refused("invalid", str(error)))
    except Exception as error:
        log.exception("request failed", method=envelope.method)
        reply = failure(id_, Refused("internal", f"internal error: {error!r}"))
    return b"" if envelope.id is msgspec.UNSET else reply
