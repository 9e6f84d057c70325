"""What the page's buttons do."""

import asyncio
import contextlib
import os
import secrets
import socket
import struct
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from kheperad.api import KheperaError, Source
from kheperad.client.awaiting import AsyncClient
from kheperad.host import clock

TICKET_S = 10.0
LONGEST_NAME = 200


class _Ticket(NamedTuple):
    """The first step of a start. Its client is as old as that step, so the daemon holds any later stop against it."""

    word: str
    client: AsyncClient
    controller: str | None


def _as_in_proc(address: tuple[str, int]) -> str:
    return f"{struct.unpack('=I', socket.inet_aton(address[0]))[0]:08X}:{address[1]:04X}"


def _user_of(request: web.Request) -> int | None:
    """Who owns the other end of this loopback connection. An IPv6 socket's address ends in the IPv4 one."""
    if request.transport is None:
        return None
    theirs, ours = (_as_in_proc(request.transport.get_extra_info(end)) for end in ("peername", "sockname"))
    for table in Path("/proc/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[1].endswith(theirs) and row[2].endswith(ours) and row[9] != "0":  # a closed one shows as root's
                return int(row[7])
    return None


class Controls:
    def __init__(self, socket: Path) -> None:
        self._socket = socket
        self._ticket: _Ticket | None = None
        self._busy = False

    def routes(self) -> Sequence[web.RouteDef]:
        return [web.post(each.__name__, each) for each in (self.stop, self.load, self.arm, self.start, self.clear)]

    async def stop(self, request: web.Request) -> web.Response:
        self._ticket = None
        await asyncio.shield(AsyncClient(self._socket).stop())  # closing the page does not take it back
        return web.Response(text="Stopped.")

    @contextlib.asynccontextmanager
    async def _admitted(self, request: web.Request) -> AsyncIterator[AsyncClient]:
        """`ps` shows the address that a browser was started with, so its secret is not enough to drive.

        One at a time, so that these never take all of a browser's connections from STOP.
        """
        if _user_of(request) not in (0, os.geteuid()):
            raise web.HTTPForbidden(text="Only the user who runs `kheperactl view` may do that. STOP works for all.")
        if self._busy:
            raise KheperaError("the last request is still at work. Try again in a moment.")
        self._busy = True
        try:
            yield AsyncClient(self._socket)
        finally:
            self._busy = False

    async def load(self, request: web.Request) -> web.Response:
        """Always of bytes, never of a path or a plugin's name."""
        async with self._admitted(request) as client:
            source = Source(request.query.get("name", "")[:LONGEST_NAME] or "unnamed", await request.read())
            self._ticket = None
            if (await client.status()).state.moves:
                raise KheperaError("press STOP first, since a file that is loaded now would drive at once.")
            await client.load(source)
        return web.Response(text=f"Loaded {source.name}.")

    async def arm(self, request: web.Request) -> web.Response:
        async with self._admitted(request) as client:
            self._ticket = ticket = _Ticket(secrets.token_hex(8), client, (await client.status()).controller)
        return web.json_response({"ticket": ticket.word, "controller": ticket.controller, "seconds": TICKET_S})

    async def start(self, request: web.Request) -> web.Response:
        async with self._admitted(request):
            ticket, self._ticket = self._ticket, None
            if not ticket or ticket.word != request.query.get("ticket") or clock.now() > ticket.client.began + TICKET_S:
                raise KheperaError("that start has lapsed. Press Start again.")
            if (await ticket.client.status()).controller != ticket.controller:
                raise KheperaError("another controller has been loaded meanwhile. Press Start again.")
            await ticket.client.start()
        return web.Response()

    async def clear(self, request: web.Request) -> web.Response:
        """Only the state that the page showed, so clearing a fault cannot lift an emergency stop that came after it."""
        async with self._admitted(request) as client:
            if (state := (await client.status()).state) != request.query.get("state"):
                raise KheperaError(f"the state is now {state}.")
            await client.clear()
        return web.Response()
