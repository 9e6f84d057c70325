"""The rows that the compiled loop keeps of each cycle, and the arrays of an episode that they become."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api.blocks import LANES, Array, aligned
from kheperad.sensors import world
from kheperad.sim import cycles

AFTER_A_CYCLE = {
    "pose": slice(world.X, world.SIN + 1),
    "gap_mm": slice(world.GAP, world.GAP + 1),
    "wheels": slice(world.TARGET, world.TARGET + 2),
    "speeds": slice(world.MEASURED, world.MEASURED + 2),
    "touching": slice(cycles.TOUCHING, cycles.TOUCHING + 1),
    "collisions": slice(cycles.COLLISIONS, cycles.COLLISIONS + 1),
    "stuck_cycles": slice(cycles.STUCK, cycles.STUCK + 1),
}
"""The last two count up. `gap_mm` is to the nearest wall."""


def as_array(name: str, rows: Array, count: int, is_single: bool) -> NDArray[Any]:
    """From (blocks, cycles, rows, 16) to (episodes, cycles, rows), laid out so that each column is contiguous."""
    columns = rows.transpose(2, 0, 3, 1).copy().reshape(rows.shape[2], -1, rows.shape[1])[:, :count]
    if name == "pose":
        np.arctan2(columns[world.SIN], columns[world.COS], out=columns[2])
        columns = columns[:3]
    array = columns[0] > 0 if name == "touching" else columns[0] if is_single else columns.transpose(1, 2, 0)
    array.flags.writeable = False
    return array


class Record:
    def __init__(
        self, sensors: Mapping[str, slice], kept: Collection[str], blocks: int, length: int, count: int
    ) -> None:
        """With a `length` of 0 nothing is kept."""
        sources = {name: rows for name, rows in sensors.items() if name not in AFTER_A_CYCLE} if length else {}
        self.seen = sum(rows.stop - rows.start for rows in sources.values())
        sources |= AFTER_A_CYCLE if length else {}
        self.rows = np.array([row for rows in sources.values() for row in range(rows.start, rows.stop)], np.intp)
        self.spans, first = dict[str, slice](), 0
        for name, rows in sources.items():
            self.spans[name] = slice(first, first := first + rows.stop - rows.start)
        if length:
            self.spans["position"] = slice(self.spans["pose"].start, self.spans["pose"].start + 2)
        self.cycles = aligned(blocks * length, len(self.rows), np.empty).reshape(blocks, length, len(self.rows), LANES)
        self.singles, self._count = {*kept, "gap_mm", "collisions", "stuck_cycles"}, count

    def arrays(self, span: slice) -> Callable[[str], NDArray[Any] | None]:
        """Of those cycles, by name."""

        def array(name: str) -> NDArray[Any] | None:
            if name not in self.spans:
                return None
            return as_array(name, self.cycles[:, span, self.spans[name]], self._count, name in self.singles)

        return array

    def at(self, name: str, cycle: NDArray[np.intp]) -> Array:
        """One number for each episode, from a cycle of its own."""
        block, lane = np.divmod(np.arange(self._count), LANES)
        return np.asarray(self.cycles[block, cycle, self.spans[name].start, lane])
