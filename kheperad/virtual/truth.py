"""Tells the daemon the virtual robot's true pose and scene, beside the line."""

import asyncio
import contextlib
import itertools
import math
import socket
from collections.abc import Callable, Iterable, Sequence

import msgspec

from kheperad.api import Arena, Robot
from kheperad.link.route import is_trusted
from kheperad.rpc.scene import Light, Pose, Scene, Shape, Truth, truth_address

MOST_STRIPES = 1000
"""With more, none is shown. So the fullest arena fits one packet."""

Point = tuple[float, float]


def _flat(points: Iterable[Point]) -> tuple[float, ...]:
    return tuple(round(value, 1) for point in points for value in point)


def scene_of(arena: Arena, robot: Robot, stripes: Sequence[tuple[Point, Point]] | None) -> Scene:
    floor = []
    for patch in arena.patches:
        (x, y), (width, height) = patch.centre_mm, patch.size_mm or (0, 0)
        corners = [(x + i * width / 2, y + j * height / 2) for i, j in ((-1, -1), (-1, 1), (1, 1), (1, -1))]
        floor.append(Shape(_flat(corners if patch.size_mm else [(x, y)]), 2 * (patch.radius_mm or 0.0), patch.grey))
    floor += [Shape(_flat(line.points_mm), line.width_mm, line.grey) for line in arena.lines]
    obstacles = [*arena.outlines()[1:], *([wall.start_mm, wall.end_mm] for wall in arena.walls)]
    return Scene(
        arena.width_mm,
        arena.height_mm,
        robot.diameter_mm,
        tuple(Shape(_flat(points)) for points in obstacles),
        tuple(floor),
        tuple(Light(*lamp.centre_mm, lamp.reach_mm) for lamp in arena.all_lamps),
        None if stripes is None or len(stripes) > MOST_STRIPES else _flat(itertools.chain(*stripes)),
    )


class TruthServer:
    """It never waits: a listener that falls behind loses poses."""

    def __init__(self, pose: Callable[[], tuple[float, float, float]], scene: Scene) -> None:
        self._pose, self.scene = pose, scene
        self._loop = asyncio.get_running_loop()
        self._server: socket.socket | None = None
        self._told: dict[socket.socket, Scene | None] = {}

    def open(self, device: str) -> None:
        self._server = server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        with contextlib.suppress(OSError):  # anyone may take an abstract name, and the robot works without it
            server.bind(truth_address(device))
            server.listen()
            self._loop.add_reader(server, self._accept, server)

    def close(self) -> None:
        if self._server:
            self._loop.remove_reader(self._server)
            for each in (self._server, *self._told):
                each.close()
            self._server, self._told = None, {}

    def _accept(self, server: socket.socket) -> None:
        with contextlib.suppress(OSError):
            listener, _ = server.accept()
            if is_trusted(listener):
                self._told[listener] = None
                self.tell()
            else:
                listener.close()

    def tell(self) -> None:
        for listener, told in list(self._told.items()):
            x, y, heading_deg = self._pose()
            pose = Pose(round(x, 2), round(y, 2), round(math.radians(heading_deg), 4))
            packet = msgspec.json.encode(Truth(pose, None if told is self.scene else self.scene))
            try:
                listener.send(packet, socket.MSG_DONTWAIT)
                self._told[listener] = self.scene
            except BlockingIOError:
                pass
            except OSError:
                del self._told[listener]
                listener.close()
