"""Serves the page on loopback, to those who know its address."""

import asyncio
import secrets
import signal
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Protocol

from aiohttp import web
from aiohttp.typedefs import Handler

from kheperad.api.errors import KheperaError
from kheperad.api.settings import MAX_FILE_BYTES

HOST = "127.0.0.1"
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Feed(Protocol):
    """What the page shows: a daemon or a recording."""

    script: str

    def routes(self) -> Sequence[web.RouteDef]: ...

    async def run(self) -> None:
        """For as long as the page is served."""


def _assets(script: str) -> Handler:
    texts = {file.name: file.read_text("utf-8") for file in files("kheperad.cli.view").joinpath("static").iterdir()}
    texts["page.html"] = texts["page.html"].replace("FEED.js", script)

    async def asset(request: web.Request) -> web.Response:
        if (name := request.match_info["name"] or "page.html") not in texts:
            raise web.HTTPNotFound
        return web.Response(text=texts[name], content_type=TYPES[name.rpartition(".")[2]])

    return asset


def _guard(secret: str) -> Callable[..., object]:
    """Host stops DNS rebinding, Origin other pages, and the secret in the path other users of this machine."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        local = request.host.rpartition(":")[0] in (HOST, "localhost")  # any port: ssh may forward it
        origin = request.headers.get("Origin", f"http://{request.host}" if request.method == "GET" else None)
        known = secrets.compare_digest(request.match_info.get("secret", "").encode(errors="replace"), secret.encode())
        if not (local and known and origin == f"http://{request.host}"):
            raise web.HTTPForbidden(text="Open the address that `kheperactl view` printed.")
        try:
            return await handler(request)
        except KheperaError as error:
            return web.Response(status=409, text=str(error))

    return guard


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


async def serve(feed: Feed, port: int, ready: Callable[[str], None]) -> None:
    secret = secrets.token_urlsafe(12)
    app = web.Application(middlewares=[_guard(secret)], client_max_size=MAX_FILE_BYTES + 1)  # type: ignore[list-item]
    app.on_response_prepare.append(_add_headers)
    for route in [*feed.routes(), web.get("{name:[^/]*}", _assets(feed.script))]:
        app.router.add_route(route.method, f"/{{secret}}/{route.path}", route.handler)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    running = asyncio.create_task(feed.run())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
    try:
        try:
            await web.TCPSite(runner, HOST, port).start()
        except (OSError, OverflowError) as error:
            raise KheperaError(f"cannot listen on port {port}: {error}. Choose another with --http-port.") from error
        ready(f"http://{HOST}:{runner.addresses[0][1]}/{secret}/")
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()
    finally:
        await runner.cleanup()
