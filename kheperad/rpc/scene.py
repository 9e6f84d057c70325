"""What only a virtual robot knows: where it is, and what is around it. Lengths are in mm from the lower left corner.

It tells the daemon over a socket that is named after its pseudo-terminal, so nothing of this crosses a serial line.
"""

from pathlib import Path

from msgspec import Struct

MOST_BYTES = 2**18


class Pose(Struct, frozen=True):
    x_mm: float
    y_mm: float
    heading_rad: float


class Shape(Struct, frozen=True, omit_defaults=True):
    points_mm: tuple[float, ...]
    """x and y in turn."""
    width_mm: float = 0.0
    """Of a line with round ends, which is a disc if it has one point. Without a width it is a polygon."""
    grey: float = 0.0


class Light(Struct, frozen=True):
    x_mm: float
    y_mm: float
    reach_mm: float


class Scene(Struct, frozen=True, omit_defaults=True):
    """An arena, as it is drawn."""

    width_mm: float
    height_mm: float
    robot_diameter_mm: float
    obstacles: tuple[Shape, ...] = ()
    """A wall has two points."""
    floor: tuple[Shape, ...] = ()
    lamps: tuple[Light, ...] = ()
    stripes_mm: tuple[float, ...] | None = None
    """For a robot with a camera: x and y of both ends of each black stretch of wall."""


class Truth(Struct, frozen=True, omit_defaults=True):
    """One packet. The first has the scene, and so has the first after each change."""

    pose: Pose
    scene: Scene | None = None


def truth_address(device: str) -> str:
    """An abstract socket. Containers number their pseudo-terminals alike, so the file system is part of the name."""
    return f"\0khepera-sim-{Path(device).stat().st_dev}-{device}"
