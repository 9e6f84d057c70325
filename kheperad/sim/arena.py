"""The arena as users describe it, and as the kernels read it. Lengths are in mm from its lower left corner."""

import itertools
import math
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

SHORTEST_MM = 0.01
Length = Annotated[float, Meta(ge=SHORTEST_MM, le=10_000)]
Coordinate = Annotated[float, Meta(ge=-1e9, le=1e9)]
Point = tuple[Coordinate, Coordinate]
POST_SIDES = 12
STRIPE_MARGIN_MM = 256
"""Stripes go on past both ends of the walls, for pixels that see beyond one."""

AX, AY, UX, UY, LENGTH, ALONG, WINDING = range(7)
"""A segment: its start, direction and length, where its stripes begin, and 1 if it is part of an outline."""


class Wall(Struct, frozen=True, forbid_unknown_fields=True):
    start_mm: Point
    end_mm: Point


class Box(Struct, frozen=True, forbid_unknown_fields=True):
    centre_mm: Point
    size_mm: tuple[Length, Length]


class Post(Struct, frozen=True, forbid_unknown_fields=True):
    centre_mm: Point
    radius_mm: Length


class Lamp(Struct, frozen=True, forbid_unknown_fields=True):
    """It hangs above the robot, so it is no obstacle and nothing shades it."""

    centre_mm: Point
    reach_mm: Length = 250.0
    """Where it looks half as bright as from right below."""


class Arena(Struct, frozen=True, forbid_unknown_fields=True):
    width_mm: Length = 500.0
    height_mm: Length = 600.0
    stripes: bool = True
    stripe_mm: tuple[Annotated[float, Meta(ge=1, le=10_000)], Length] = (5.0, 50.0)
    dark_mm: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Meta(max_length=100)] = ()
    """Further black stretches, from and to, measured anticlockwise along the walls from the corner."""
    walls: Annotated[tuple[Wall, ...], Meta(max_length=200)] = ()
    boxes: Annotated[tuple[Box, ...], Meta(max_length=200)] = ()
    posts: Annotated[tuple[Post, ...], Meta(max_length=200)] = ()
    lamp: Lamp | None = None

    def __post_init__(self) -> None:
        if self.stripe_mm[0] > self.stripe_mm[1]:
            raise ValueError("stripe_mm must be the narrowest width, then the widest")
        places = {f"boxes[{index}]": [box.centre_mm] for index, box in enumerate(self.boxes)}
        places |= {f"posts[{index}]": [post.centre_mm] for index, post in enumerate(self.posts)}
        for index, wall in enumerate(self.walls):
            if math.dist(wall.start_mm, wall.end_mm) < SHORTEST_MM:
                raise ValueError(f"walls[{index}]: a wall must end somewhere other than it starts")
            places[f"walls[{index}]"] = [wall.start_mm, wall.end_mm]
        size = f"{self.width_mm:g} x {self.height_mm:g} mm"
        for name, points in places.items():
            for x, y in points:
                if not (0 <= x <= self.width_mm and 0 <= y <= self.height_mm):
                    raise ValueError(f"{name}: ({x:g}, {y:g}) is outside the {size} arena")

    def outlines(self) -> list[list[Point]]:
        """The rim runs anticlockwise and obstacles clockwise, so free floor is always on the left."""
        outlines = [[(0.0, 0.0), (self.width_mm, 0.0), (self.width_mm, self.height_mm), (0.0, self.height_mm)]]
        for box in self.boxes:
            (x, y), (width, height) = box.centre_mm, box.size_mm
            outlines.append([(x + i * width / 2, y + j * height / 2) for i, j in ((-1, -1), (-1, 1), (1, 1), (1, -1))])
        for post in self.posts:
            (x, y), radius = post.centre_mm, post.radius_mm
            angles = [-math.tau * side / POST_SIDES for side in range(POST_SIDES)]
            outlines.append([(x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles])
        return outlines

    def segments(self) -> NDArray[np.float32]:
        edges = [(a, b, 1) for ring in self.outlines() for a, b in itertools.pairwise([*ring, ring[0]])]
        edges += [(wall.start_mm, wall.end_mm, 0) for wall in self.walls]
        rows, along = [], float(STRIPE_MARGIN_MM)
        for a, b, winding in edges:
            length = math.dist(a, b)
            rows.append([*a, (b[0] - a[0]) / length, (b[1] - a[1]) / length, length, along, winding])
            along += length
        return np.array(rows, np.float32)

    def paint(self, length_mm: int, random: np.random.Generator) -> NDArray[np.bool_]:
        """Whether each millimetre of wall is white."""
        white = np.ones(length_mm, bool)
        if self.stripes:
            narrowest, widest = self.stripe_mm
            edges = np.cumsum(random.uniform(narrowest, widest, int(length_mm / narrowest) + 1))
            white = (np.searchsorted(edges, np.arange(length_mm)) + random.integers(2)) % 2 == 0
        for start, end in self.dark_mm:
            white[STRIPE_MARGIN_MM + max(0, round(start)) : STRIPE_MARGIN_MM + max(0, round(end))] = False
        return white
