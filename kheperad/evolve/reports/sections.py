"""What a report is made of. report.html lays these out, and writes all their words as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Picture:
    name: str
    """Of its file in `figures`."""
    svg: str
    caption: str
    scrolls: bool = False
    """On a small screen it keeps its size, since its words would be too small to read."""


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()


@dataclass(frozen=True)
class Aside:
    """Folded away until it is opened."""

    title: str
    text: str


@dataclass
class Section:
    title: str
    parts: list[str | Picture | Table | Aside] = field(default_factory=list)
