"""Passes a daemon's frames to the pages."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
from aiohttp import web

from kheperad.cli.view.controls import Controls
from kheperad.client.awaiting import AsyncClient
from kheperad.rpc.messages import Refused

MOST_PAGES = 16
MOST_QUEUED = 20
RETRY_S = 0.5
STATUS_EVERY_S = 2.0

Page = asyncio.Queue[Sequence[str]]


def _message(event: str, data: object) -> str:
    return msgspec.json.encode({"event": event, "data": data}).decode()


class Live:
    """All pages share one watch. A page that falls behind loses frames, but never what they are to be read with."""

    script = "live.js"

    def __init__(self, socket: Path) -> None:
        self._client, self._controls = AsyncClient(socket), Controls(socket)
        self._pages: set[Page] = set()

    def routes(self) -> Sequence[web.RouteDef]:
        return [web.get("events", self._events), *self._controls.routes()]

    def _tell(self, *messages: str) -> None:
        for page in self._pages:
            if page.full():
                page.get_nowait()
            page.put_nowait(messages)

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except Refused as error:
                self._tell(_message("gone", str(error)))
                await asyncio.sleep(RETRY_S)

    async def _follow(self) -> None:
        watch, scene, status = _message("watch", secrets.token_hex(8)), _message("scene", None), ""
        before, status_due = None, 0.0
        async for frame in self._client.watch():
            now = frame.state, frame.controller, frame.reason  # the robot may have been found only now
            if now != before or time.monotonic() > status_due:
                status = _message("status", await self._client.status())
                before, status_due = now, time.monotonic() + STATUS_EVERY_S
            scene = _message("scene", frame.scene) if frame.scene else scene
            shown = msgspec.structs.replace(frame, keyframe=None, scene=None, reading=None)
            self._tell(watch, status, scene, _message("frame", shown))

    async def _events(self, request: web.Request) -> web.StreamResponse:
        """A browser opens only six HTTP connections to a host. A WebSocket is not one, so STOP never has to queue."""
        socket = web.WebSocketResponse(compress=False, max_msg_size=2**10)
        await socket.prepare(request)
        if len(self._pages) >= MOST_PAGES:
            await socket.close(message=f"This view is limited to {MOST_PAGES} pages. STOP still works.".encode())
            return socket
        page: Page = asyncio.Queue(MOST_QUEUED)
        self._pages.add(page)
        sending = asyncio.create_task(_send(page, socket))
        try:
            async for _ in socket:  # a page says nothing but goodbye
                pass
        finally:
            sending.cancel()
            self._pages.remove(page)
        return socket


async def _send(page: Page, socket: web.WebSocketResponse) -> None:
    """Only what differs from the time before."""
    sent: Sequence[str] = ()
    with contextlib.suppress(ConnectionError):
        while True:
            before, sent = sent, await page.get()
            for message, last in zip(sent, itertools.chain(before, itertools.repeat(None)), strict=False):
                if message != last:
                    await socket.send_str(message)
