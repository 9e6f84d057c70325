"""Episodes that a program steers cycle by cycle, and that may end at different times."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Arena, Episode
from kheperad.api.blocks import LANES, Array, aligned
from kheperad.sensors import world
from kheperad.sim import cycles
from kheperad.sim.record import as_array
from kheperad.sim.simulator import Episodes
from kheperad.tasks.checked import episodes_of

Robots = NDArray[np.intp]


class SteeredEpisodes(Episodes):
    """A new episode can take an ended one's place, so the record is a ring, and each robot has its own first cycle."""

    def _begin(self) -> None:
        super()._begin()
        self.began = np.zeros(self.count, int)

    def steer_first(self, left_mm_s: float, right_mm_s: float) -> None:
        """One cycle of a single robot, far quicker than `steer`. The speeds must be finite."""
        self._steering[0, 0, 0], self._steering[0, 1, 0] = left_mm_s, right_mm_s
        self._cycle(self._steered)

    def steer_all(self, wheels_mm_s: Array) -> None:
        """The speeds must be finite."""
        self._put(self._steering, wheels_mm_s)
        self._cycle(self._steered)

    def bodies(self) -> tuple[Array, NDArray[np.bool_]]:
        """Each robot's pose, and whether it touches a wall."""
        rows, poses = self.blocks, np.empty((len(self.blocks), LANES, 3), np.float32)
        poses[..., 0], poses[..., 1] = rows[:, world.X], rows[:, world.Y]
        poses[..., 2] = np.arctan2(rows[:, world.SIN], rows[:, world.COS])
        return poses.reshape(-1, 3)[: self.count], (rows[:, cycles.TOUCHING] > 0).ravel()[: self.count]

    def first_body(self) -> tuple[Array, bool]:
        row = self.blocks[0, :, 0].item
        pose = row(world.X), row(world.Y), math.atan2(row(world.SIN), row(world.COS))
        return np.array(pose, np.float32), row(cycles.TOUCHING) > 0

    def arena_of(self, robot: int) -> Arena:
        return self._arenas[int(self._scene[robot])]

    def whole(self, robots: Robots) -> Episode:
        """These robots' episodes so far, filled up to the record's length with cycles that are not `running`."""
        (block, lane), length = np.divmod(robots, LANES), self._recorded_cycles
        steps, lasted = np.arange(length), (self.cycles - self.began[robots])[:, None]
        at = (self.began[robots, None] + np.minimum(steps, lasted - 1)) % length

        def array(name: str) -> NDArray[Any] | None:
            if name == "running":
                return np.asarray(steps < lasted)
            if name == "lamps":
                return self.latest().lamps[robots]
            if name not in self.record.spans:
                return None
            rows = self.record.cycles[block[:, None], at, self.record.spans[name], lane[:, None]]
            return as_array(name, rows[..., None], len(robots), name in self.record.singles)

        arenas = list(map(self.arena_of, robots.tolist()))
        return episodes_of(array, self.simulator.robot, self.simulator.trial, arenas, np.arange(len(robots)))

    def take_in(self, robots: Robots, fresh: "SteeredEpisodes") -> bool:
        """Episodes that have just begun take these robots' places. They cannot if their scenes have other numbers
        of things, or if a camera needs their stripes."""
        same_parts = (fresh._scenes[0, world.PARTS] == self._scenes[0, world.PARTS]).all()
        if fresh.senses is not self.senses or self.senses.sees or not same_parts:
            return False
        self._keep_scenes_apart()
        (block, lane), (theirs, their_lane) = np.divmod(robots, LANES), np.divmod(np.arange(fresh.count), LANES)
        self.blocks[block, :, lane] = fresh.blocks[theirs, :, their_lane]
        self._scenes[block, :, lane] = fresh._scenes[fresh._which[theirs], :, their_lane]
        self._scenes[:, world.PARTS] = fresh._scenes[0, world.PARTS]  # this row is the whole block's
        self.sums[block, lane], self.began[robots] = 0, self.cycles
        if self.simulator.task.draws_scenes:
            arenas = [self._arenas[scene] for scene in self._scene.tolist()]
            for index, robot in enumerate(robots.tolist()):
                arenas[robot] = fresh.arena_of(index)
            self._arenas, self._scene = arenas, np.arange(self.count)
        return True

    def _keep_scenes_apart(self) -> None:
        if len(self._scenes) < len(self._which):
            own = aligned(len(self._which), self._scenes.shape[1])
            own[:] = self._scenes[self._which]
            self._scenes, self._which = own, np.arange(len(own))
            self._steered = self._steering_loop()

    def snapshot(self) -> tuple[Any, ...]:
        """All that changes while they run. It can be restored in others that were begun in the same way."""
        return self.cycles, self._arenas, self._scene, [array.copy() for array in self._changing()]

    def restore(self, snapshot: tuple[Any, ...]) -> None:
        self.cycles, self._arenas, self._scene, arrays = snapshot
        for array, values in zip(self._changing(), arrays, strict=True):
            array[:] = values

    def _changing(self) -> list[NDArray[Any]]:
        self._keep_scenes_apart()
        return [self.blocks, self.sums, self.began, self._scenes, self.record.cycles[:, : self.cycles]]
