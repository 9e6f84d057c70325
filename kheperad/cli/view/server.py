"""Serves the page on loopback, and passes frames from the daemon to it and its stop button back."""

import asyncio
import contextlib
import secrets
import signal
from collections.abc import Callable
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from kheperad.api.errors import KheperaError
from kheperad.client.awaiting import AsyncClient
from kheperad.rpc.messages import Refused

HOST = "127.0.0.1"
ASSETS = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
MOST_PAGES = 16
MOST_QUEUED = 20
RETRY_S = 0.5


class View:
    """All pages share one watch on the daemon. A page that falls behind loses frames."""

    def __init__(self, socket: str | None) -> None:
        self._client = AsyncClient(socket)
        self._pages: set[asyncio.Queue[str]] = set()
        self._greeting = ""

    def _tell(self, event: str, data: object) -> str:
        message = msgspec.json.encode({"event": event, "data": data}).decode()
        for page in self._pages:
            if page.full():
                page.get_nowait()
            page.put_nowait(message)
        return message

    async def follow(self) -> None:
        while True:
            try:
                state = None
                async for frame in self._client.watch():
                    if frame.state != state:  # the robot may have been found only now
                        state, self._greeting = frame.state, self._tell("status", await self._client.status())
                    self._tell("frame", msgspec.structs.replace(frame, keyframe=None))
            except Refused as error:
                self._greeting = self._tell("gone", str(error))
                await asyncio.sleep(RETRY_S)

    async def events(self, request: web.Request) -> web.StreamResponse:
        """A browser opens only six HTTP connections to a host. A WebSocket is not one, so STOP never has to queue."""
        socket = web.WebSocketResponse(compress=False, max_msg_size=2**10)
        await socket.prepare(request)
        if len(self._pages) >= MOST_PAGES:
            await socket.close(message=f"This view is limited to {MOST_PAGES} pages. STOP still works.".encode())
            return socket
        page: asyncio.Queue[str] = asyncio.Queue(MOST_QUEUED)
        if self._greeting:
            page.put_nowait(self._greeting)
        self._pages.add(page)
        sending = asyncio.create_task(_send(page, socket))
        try:
            async for _ in socket:  # a page says nothing but goodbye
                pass
        finally:
            sending.cancel()
            self._pages.remove(page)
        return socket

    async def stop(self, request: web.Request) -> web.Response:
        try:
            await asyncio.shield(self._client.stop())  # closing the page does not take it back
        except Refused as error:
            return web.Response(status=502, text=str(error))
        return web.Response(text="Stopped.")


async def _send(page: asyncio.Queue[str], socket: web.WebSocketResponse) -> None:
    with contextlib.suppress(ConnectionError):
        while True:
            await socket.send_str(await page.get())


async def _asset(request: web.Request) -> web.Response:
    if (asset := ASSETS.get(request.match_info["name"])) is None:
        raise web.HTTPNotFound
    return web.Response(text=files("kheperad.cli.view").joinpath(asset[0]).read_text("utf-8"), content_type=asset[1])


def _guard(secret: str) -> Callable[..., object]:
    """Host stops DNS rebinding, Origin other pages, and the secret in the path other users of this machine."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        local = request.host.rpartition(":")[0] in (HOST, "localhost")  # any port: ssh may forward it
        origin = request.headers.get("Origin", f"http://{request.host}" if request.method == "GET" else None)
        known = secrets.compare_digest(request.match_info.get("secret", "").encode(errors="replace"), secret.encode())
        if not (local and known and origin == f"http://{request.host}"):
            raise web.HTTPForbidden(text="Open the address that `kheperactl view` printed.")
        return await handler(request)

    return guard


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


async def serve(socket: str | None, port: int, ready: Callable[[str], None]) -> None:
    await AsyncClient(socket).status()
    view, secret = View(socket), secrets.token_urlsafe(12)
    app = web.Application(middlewares=[_guard(secret)])  # type: ignore[list-item]
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/{secret}/events", view.events)
    app.router.add_post("/{secret}/stop", view.stop)
    app.router.add_get("/{secret}/{name:[^/]*}", _asset)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    following = asyncio.create_task(view.follow())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, following.cancel)
    try:
        try:
            await web.TCPSite(runner, HOST, port).start()
        except (OSError, OverflowError) as error:
            raise KheperaError(f"cannot listen on port {port}: {error}. Choose another with --http-port.") from error
        ready(f"http://{HOST}:{runner.addresses[0][1]}/{secret}/")
        await asyncio.wait([following])
        if not following.cancelled():
            following.result()
    finally:
        await runner.cleanup()
