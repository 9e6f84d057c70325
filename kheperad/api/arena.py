"""The arena as users describe it. Lengths are in mm from its lower left corner."""

import math
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

T = TypeVar("T")
SHORTEST_MM = 0.01
Length = Annotated[float, Meta(ge=SHORTEST_MM, le=10_000)]
Coordinate = Annotated[float, Meta(ge=-1e9, le=1e9)]
Grey = Annotated[float, Meta(ge=0, le=1)]
Point = tuple[Coordinate, Coordinate]
Span = tuple[Coordinate, Coordinate]
Some = Annotated[tuple[T, ...], Meta(max_length=200)]
POST_SIDES = 12


class Wall(Struct, frozen=True, forbid_unknown_fields=True):
    """A thin, straight wall."""

    start_mm: Point
    """The x and y of one end."""
    end_mm: Point
    """The x and y of the other end."""


class Box(Struct, frozen=True, forbid_unknown_fields=True):
    """A rectangular obstacle."""

    centre_mm: Point
    """The x and y of its centre."""
    size_mm: tuple[Length, Length]
    """Its size along x and along y."""


class Post(Struct, frozen=True, forbid_unknown_fields=True):
    """A round obstacle."""

    centre_mm: Point
    """The x and y of its centre."""
    radius_mm: Length
    """Its radius."""


class Lamp(Struct, frozen=True, forbid_unknown_fields=True):
    """A light, which is no obstacle. Walls, boxes and posts block its light, except one that it stands on."""

    centre_mm: Point
    """Its x and y."""
    reach_mm: Length = 250.0
    """The distance from which it looks half as bright as from right below."""


class Patch(Struct, frozen=True, forbid_unknown_fields=True):
    """A disc or a rectangle on the floor, which is white elsewhere."""

    centre_mm: Point
    """The x and y of its centre."""
    radius_mm: Length | None = None
    """Its radius, for a disc."""
    size_mm: tuple[Length, Length] | None = None
    """Its size along x and along y, for a rectangle."""
    grey: Grey = 0.0
    """Its shade, from 0 for black to 1 for white."""

    def __post_init__(self) -> None:
        if (self.radius_mm is None) == (self.size_mm is None):
            raise ValueError("a patch has either `radius_mm`, for a disc, or `size_mm`, for a rectangle")


class Line(Struct, frozen=True, forbid_unknown_fields=True):
    """Tape on the floor. To close it, repeat its first point."""

    points_mm: Annotated[tuple[Point, ...], Meta(min_length=2, max_length=200)]
    """The x and y of each point that it runs through."""
    width_mm: Length = 20.0
    """The width of the tape."""
    grey: Grey = 0.0
    """Its shade, from 0 for black to 1 for white."""


class Start(Struct, frozen=True, forbid_unknown_fields=True):
    """Where an episode may begin. Each key is a lowest and a highest value."""

    x_mm: Span | None = None
    """The range of x. Default: the whole width."""
    y_mm: Span | None = None
    """The range of y. Default: the whole height."""
    heading_deg: Span | None = None
    """The range of headings, where 0 is along x and 90 along y. Default: any."""

    def __post_init__(self) -> None:
        if any(span and span[0] > span[1] for span in (self.x_mm, self.y_mm, self.heading_deg)):
            raise ValueError("a span is its lowest value, then its highest, as in heading_deg = [-10, 10]")
        if self.heading_deg and max(map(abs, self.heading_deg)) > 720:
            raise ValueError("heading_deg must lie between -720 and 720")


class Arena(Struct, frozen=True, forbid_unknown_fields=True):
    """A walled rectangle and the things in it. Places are in mm from its lower left corner."""

    width_mm: Length = 500.0
    """Its size along x."""
    height_mm: Length = 600.0
    """Its size along y."""
    stripes: bool = True
    """Whether the walls have random black and white stripes. If not, they are white."""
    stripe_mm: tuple[Annotated[float, Meta(ge=1, le=10_000)], Length] = (5.0, 50.0)
    """The narrowest and the widest stripe."""
    dark_mm: Annotated[tuple[Span, ...], Meta(max_length=100)] = ()
    """More black stretches, each from and to, measured anticlockwise along the walls from the corner."""
    walls: Some[Wall] = ()
    """A list of `Wall` tables."""
    boxes: Some[Box] = ()
    """A list of `Box` tables."""
    posts: Some[Post] = ()
    """A list of `Post` tables."""
    lamp: Lamp | None = None
    """One `Lamp` table."""
    lamps: Some[Lamp] = ()
    """A list of more `Lamp` tables."""
    patches: Some[Patch] = ()
    """A list of `Patch` tables."""
    lines: Annotated[tuple[Line, ...], Meta(max_length=20)] = ()
    """A list of `Line` tables."""
    start: Start = Start()
    """A `Start` table. Default: anywhere that is free."""

    def __post_init__(self) -> None:
        if self.stripe_mm[0] > self.stripe_mm[1]:
            raise ValueError("stripe_mm must be the narrowest width, then the widest")
        places = {"start": list(zip(*self.start_region, strict=True))}
        for name in ("boxes", "posts", "patches"):
            places |= {f"{name}[{index}]": [thing.centre_mm] for index, thing in enumerate(getattr(self, name))}
        places |= {f"lines[{index}]": list(line.points_mm) for index, line in enumerate(self.lines)}
        for index, wall in enumerate(self.walls):
            if math.dist(wall.start_mm, wall.end_mm) < SHORTEST_MM:
                raise ValueError(f"walls[{index}]: a wall must end somewhere other than it starts")
            places[f"walls[{index}]"] = [wall.start_mm, wall.end_mm]
        for name, points in places.items():
            for x, y in points:
                if not (0 <= x <= self.width_mm and 0 <= y <= self.height_mm):
                    size = f"{self.width_mm:g} x {self.height_mm:g} mm"
                    raise ValueError(f"{name}: ({x:g}, {y:g}) is outside the {size} arena")

    @property
    def start_region(self) -> tuple[Span, Span]:
        return self.start.x_mm or (0.0, self.width_mm), self.start.y_mm or (0.0, self.height_mm)

    @property
    def all_lamps(self) -> tuple[Lamp, ...]:
        return (self.lamp, *self.lamps) if self.lamp else self.lamps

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
