"""Hands the page the stretches of a recording that it asks for."""

import asyncio
from collections.abc import Sequence

import msgspec
from aiohttp import web
from msgspec.structs import replace

from kheperad.recording.index import Index

STRETCH_FRAMES = 100
MOST_DAMAGE = 5


def _json(document: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), content_type="application/json")


class Playback:
    script = "playback.js"

    def __init__(self, index: Index) -> None:
        self._index = index

    def routes(self) -> Sequence[web.RouteDef]:
        return [web.get("recording", self._outline), web.get(r"stretch/{number:\d{1,9}}", self._stretch)]

    async def run(self) -> None:
        await asyncio.Event().wait()

    async def _outline(self, request: web.Request) -> web.Response:
        index, damage = self._index, self._index.recording.damage
        more = [f"And {len(damage) - MOST_DAMAGE} more."] * (len(damage) > MOST_DAMAGE)
        return _json(
            {
                "name": index.recording.path.name.encode(errors="replace").decode(),
                "count": index.count,
                "stretch": STRETCH_FRAMES,
                "first_time": index.first_time,
                "last_time": index.last_time,
                "events": index.events,
                "damage": [line.encode(errors="replace").decode() for line in [*damage[:MOST_DAMAGE], *more]],
            }
        )

    async def _stretch(self, request: web.Request) -> web.Response:
        """Its frames have the robot and the scene at the start, and wherever the recording repeats them."""
        if (first := int(request.match_info["number"]) * STRETCH_FRAMES) >= self._index.count:
            raise web.HTTPNotFound
        frames = self._index.frames(first, STRETCH_FRAMES)
        robots = [frame.keyframe and frame.keyframe.robot for frame in frames]
        robots[0], frames[0] = self._index.robot_at(first), replace(frames[0], scene=self._index.scene_at(first))
        return _json({"robots": robots, "frames": [replace(frame, keyframe=None, reading=None) for frame in frames]})
