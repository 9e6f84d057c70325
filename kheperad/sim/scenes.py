"""From arenas as users describe them to the rows that kernels read. Each robot of a block may have its own."""

import itertools
import math
import statistics
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Arena, KheperaError, Physics, Robot
from kheperad.api.blocks import LANES, Array, aligned
from kheperad.sensors import world
from kheperad.sensors.world import FAR_MM, STRIPE_MARGIN_MM
from kheperad.sim import body
from kheperad.sim.senses import Senses

MAX_PAINTED_MM = 2**24
"""Sums of white millimetres are exact in float32 up to here."""
MANY_SEGMENTS = 48
"""From here on an atlas is quicker than trying each one."""

Rows = list[list[float]]
Point = tuple[float, float]


def _stroke(a: Point, b: Point) -> list[float]:
    length = math.dist(a, b)
    return [*a, *(((b[0] - a[0]) / length, (b[1] - a[1]) / length) if length else (1.0, 0.0)), length]


def lamp_rows(arena: Arena) -> Rows:
    return [[*lamp.centre_mm, lamp.reach_mm] for lamp in arena.all_lamps]


def mark_rows(arena: Arena) -> Rows:
    rows = []
    for patch in arena.patches:
        (x, y), (width, height) = patch.centre_mm, patch.size_mm or (0, 0)
        rows.append([*_stroke((x - width / 2, y), (x + width / 2, y)), height / 2, patch.radius_mm or 0, patch.grey])
    for line in arena.lines:
        rows += [[*_stroke(a, b), 0, line.width_mm / 2, line.grey] for a, b in itertools.pairwise(line.points_mm)]
    return rows


def segment_rows(arena: Arena) -> Rows:
    edges = [(a, b, 1) for ring in arena.outlines() for a, b in itertools.pairwise([*ring, ring[0]])]
    edges += [(wall.start_mm, wall.end_mm, 0) for wall in arena.walls]
    rows, along = [], float(STRIPE_MARGIN_MM)
    for a, b, winding in edges:
        stroke = _stroke(a, b)
        rows.append([*stroke, float(np.float32(stroke[world.LENGTH])) + 0.01, along, winding])
        along += stroke[world.LENGTH]
    return rows


NO_SEGMENT = [FAR_MM, FAR_MM, 1, 0, 0, -1, STRIPE_MARGIN_MM, 0]


def atlas(arena: Arena, segments: Rows) -> Array:
    """As `world.sheets` reads it. The sides keep their order."""
    shapes = [*arena.outlines(), *([wall.start_mm, wall.end_mm] for wall in arena.walls)]
    count, sides = -(-len(shapes) // LANES), iter(segments)
    circles = np.full((count * LANES, world.FIRST_SHAPE), [FAR_MM, FAR_MM, 0], np.float32)
    tables = np.full((count * LANES, LANES, world.SEGMENT_ROWS), NO_SEGMENT, np.float32)
    for index, corners in enumerate(shapes):
        centre = tuple(map(statistics.fmean, zip(*corners, strict=True)))
        circles[index] = *centre, max(math.dist(centre, corner) for corner in corners) + 0.1
        own = list(itertools.islice(sides, len(corners) if len(corners) > 2 else 1))
        tables[index, : len(own)] = own
    parts = circles.reshape(count, LANES, -1).swapaxes(1, 2), tables.swapaxes(1, 2).reshape(count, -1, LANES)
    sheets = np.concatenate(parts, axis=1).reshape(-1, LANES)
    return np.vstack([np.full(LANES, 1 + len(sheets), np.float32), sheets])


def _start_rows(arena: Arena) -> list[float]:
    (left, right), (bottom, top) = arena.start_region
    first, last = map(math.radians, arena.start.heading_deg or (0, 360))
    turn = (last - first) / 2 if last - first < math.tau else -1.0
    return [left, right - left, bottom, top - bottom, math.cos((first + last) / 2), math.sin((first + last) / 2), turn]


def _padded(parts: list[Rows], nothing: list[float]) -> NDArray[np.float64]:
    """As (rows, scenes). A scene with fewer things than another gets some that are too far away to matter."""
    most = max(map(len, parts))
    return np.array([rows + [nothing] * (most - len(rows)) for rows in parts], float).reshape(len(parts), -1).T


def painted(arena: Arena, length_mm: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Whether each millimetre of wall is white."""
    white = np.ones(length_mm, bool)
    if arena.stripes:
        narrowest, widest = arena.stripe_mm
        edges = np.cumsum(random.uniform(narrowest, widest, int(length_mm / narrowest) + 1))
        white = (np.searchsorted(edges, np.arange(length_mm)) + random.integers(2)) % 2 == 0
    for start, end in arena.dark_mm:
        white[STRIPE_MARGIN_MM + max(0, round(start)) : STRIPE_MARGIN_MM + max(0, round(end))] = False
    return white


class Scenes:
    """Arenas, each with its physics. Set `k` of the stripes is painted in arena `k`, going round."""

    def __init__(
        self,
        arenas: Sequence[Arena],
        physics: Sequence[Physics],
        robot: Robot,
        delay_s: float,
        paints: Sequence[np.random.Generator],
    ) -> None:
        self.arenas, self.physics, self._paints = arenas, physics, paints
        segments = list(map(segment_rows, arenas))
        ends = (np.float32(rows[-1][world.ALONG]) + np.float32(rows[-1][world.LENGTH]) for rows in segments)
        self._painted_mm = math.ceil(max(ends)) + STRIPE_MARGIN_MM
        self._paint: Array | None = None
        shared = [
            [
                0,
                robot.diameter_mm / 2,
                own.sensor_noise,
                self._painted_mm,
                *_start_rows(arena),
                *(0, 0),
                *body.motion_rows(robot, own, delay_s if own.delay_s is None else own.delay_s),
            ]
            for arena, own in zip(arenas, physics, strict=True)
        ]
        nowhere = _stroke((FAR_MM, FAR_MM), (FAR_MM, FAR_MM))
        self._parts = [
            np.array(shared).T,
            _padded(list(map(lamp_rows, arenas)), [FAR_MM, FAR_MM, 0]),
            _padded(list(map(mark_rows, arenas)), [*nowhere, 0, 0, 1]),
            _padded(segments, NO_SEGMENT),
        ]
        self._bounds = np.cumsum([len(part) for part in self._parts])
        self.are_crowded = max(map(len, segments)) >= MANY_SEGMENTS
        self._atlases = list(map(atlas, arenas, segments)) if self.are_crowded else []
        self._tables: dict[Senses, Array] = {}

    @property
    def lamp_rows(self) -> slice:
        return slice(*self._bounds[:2])

    def paint(self, senses: Senses) -> Array:
        """A running count of white millimetres, over all sets of stripes."""
        if not senses.sees:
            return np.zeros(1, np.float32)
        if self._paint is None:
            if self._painted_mm * len(self._paints) >= MAX_PAINTED_MM:
                limit_m = MAX_PAINTED_MM // len(self._paints) // 1000
                raise KheperaError(f"the arena has too much wall: the limit is {limit_m} m.")
            pairs = zip(itertools.cycle(self.arenas), self._paints)
            white = [painted(arena, self._painted_mm, paint) for arena, paint in pairs]
            self._paint = np.cumsum(np.concatenate([[False], *white]), dtype=np.float32)
        return self._paint

    def blocks(self, senses: Senses, scene: NDArray[np.intp], apart: bool = False) -> tuple[Array, NDArray[np.intp]]:
        """For robots in these scenes: blocks, and which of them each block of robots has. The sensors' constants
        come last, and then any atlases. Blocks of robots in the same scenes share one, unless they are to be kept
        `apart`."""
        if senses not in self._tables:
            constants = {own: senses.constants(own) for own in set(self.physics)}
            of_senses = np.array([constants[own] for own in self.physics]).reshape(len(self.physics), -1).T
            self._tables[senses] = np.vstack([*self._parts, of_senses], dtype=np.float32)
            if self.are_crowded:
                reach_mm = {own: senses.reach_mm(own) for own in constants}
                self._tables[senses][world.REACH] = [reach_mm[own] for own in self.physics]
        lanes = scene[np.minimum(np.arange(-(-len(scene) // LANES) * LANES), len(scene) - 1)].reshape(-1, LANES)
        which = np.arange(len(lanes))
        if not apart:
            kinds: dict[bytes, int] = {}
            which = np.array([kinds.setdefault(row.tobytes(), len(kinds)) for row in lanes])
            lanes = np.frombuffer(b"".join(kinds), lanes.dtype).reshape(-1, LANES)
        table = self._tables[senses]
        used = [np.unique(row) for row in lanes] if self.are_crowded else []
        room = max((sum(len(self._atlases[scene]) for scene in own) for own in used), default=0)
        blocks = aligned(len(lanes), len(table) + room)
        blocks[:, : len(table)] = table[:, lanes].swapaxes(0, 1)
        blocks[:, world.PARTS, : len(self._bounds)] = self._bounds
        for block, row, own in zip(blocks, lanes, used, strict=False):
            first = len(table)
            for number in own:
                block[world.ATLAS, row == number] = first
                block[first : (first := first + len(self._atlases[number]))] = self._atlases[number]
        return blocks, which
