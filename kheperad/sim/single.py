"""One simulated robot that moves in its own time. This is what is under the virtual robot's firmware."""

import math

import numpy as np

from kheperad.api import Arena, KheperaError, Needs, Physics, Robot, Sensor
from kheperad.api.blocks import Array, aligned, blocks
from kheperad.lanes import load, store, where
from kheperad.sensors import world
from kheperad.sim import body, cycles
from kheperad.sim.kernels.compiling import kernel
from kheperad.sim.record import AFTER_A_CYCLE, as_array
from kheperad.sim.scenes import Point, Scenes, segment_rows
from kheperad.sim.senses import Senses
from kheperad.sim.simulator import NO_ROOM, unplaced
from kheperad.tasks.checked import episodes_of
from kheperad.tasks.episode import Trial


@kernel()
def _settle(scene: Array, block: Array) -> None:
    x, y = load(block, world.X), load(block, world.Y)
    store(block, world.GAP, where(body.on_floor(scene, x, y), body.gap_at(scene, x, y), -1.0))


@kernel()
def _advance(scene: Array, block: Array, new_cycle: bool) -> None:
    if new_cycle:
        body.draw_slip(scene, block)
    body.command(scene, block, block[cycles.WHEELS :])
    body.advance(scene, block, body.WHOLE_CYCLE)


@kernel()
def _measure(scene: Array, block: Array) -> None:
    body.measure(scene, block)


class SimulatedBody:
    def __init__(
        self,
        robot: Robot,
        sensors: tuple[Sensor, ...],
        arena: Arena,
        physics: Physics,
        paint: np.random.Generator,
        seed: int,
        pose: tuple[float, float, float] | None,
    ) -> None:
        """`sensors` are those that it can be asked for. `pixels` are all of its camera's."""
        self.robot = robot
        self._senses = Senses(Needs(sensors, tuple(range(robot.camera.pixels if robot.camera else 0))), robot)
        self._tables = {sensor: self._senses.table_of([sensor]) for sensor in sensors}
        self.enter(arena, physics, paint)
        self._blocks = aligned(1, self._senses.size)
        self._blocks[:, : world.BODY_ROWS] = blocks(
            unplaced(np.random.SeedSequence(seed).generate_state(1).astype(np.uint32))
        )
        self._block = self._blocks[0]
        self._cycle_left_s = 0.0
        self.collisions = 0
        self._touching = False
        if pose is None:
            self.scatter()
        else:
            x, y, heading = pose[0], pose[1], math.radians(pose[2])
            self._block[: world.GAP] = np.array([x, y, math.cos(heading), math.sin(heading)])[:, None]
            _settle(self._scene, self._block)
            if not self._block[world.GAP, 0] >= 0:
                raise KheperaError(f"the robot does not fit at ({x:g}, {y:g}).")
        # So that nothing is left to compile or load while a host waits.
        cycles.read_all(self._senses.table_of([]), self._paint, self._scenes, self._which, self._blocks)
        self.advance((0.0, 0.0), 1e-3)
        self.sense("speeds")

    def enter(self, arena: Arena, physics: Physics, paint: np.random.Generator) -> None:
        """The robot has to be placed afterwards."""
        scenes = Scenes([arena], [physics], self.robot, 0.0, [paint])
        self.arena, self._lag_s, self._paint = arena, physics.lag_s, scenes.paint(self._senses)
        self._scenes, self._which = scenes.blocks(self._senses, np.zeros(1, np.intp))
        self._scene = self._scenes[0]

    def scatter(self) -> None:
        self._block[world.GAP] = -1
        if not cycles.place(self._scenes, self._which, self._blocks):
            raise KheperaError(NO_ROOM)

    def advance(self, wheels_mm_s: tuple[float, float], dt_s: float) -> tuple[float, float]:
        """Returns how far each wheel rolled."""
        self._block[cycles.WHEELS : cycles.WHEELS + 2, 0] = wheels_mm_s
        self._block[world.TRAVEL : world.TRAVEL + 2] = self._block[world.TOUCHED] = 0
        self._scene[body.WHOLE_CYCLE : body.ACTING, 0] = body.stretch(dt_s, self._lag_s)
        if new_cycle := self._cycle_left_s < 1e-9:
            self._cycle_left_s = self.robot.period_s
        self._cycle_left_s -= dt_s
        _advance(self._scene, self._block, new_cycle)
        touching = bool(self._block[world.TOUCHED, 0])
        self.collisions += touching and not self._touching
        self._touching = touching
        return self._block.item(world.TRAVEL, 0), self._block.item(world.TRAVEL + 1, 0)

    def sense(self, sensor: Sensor) -> list[float]:
        """Its normalised values."""
        if sensor == "speeds":
            _measure(self._scene, self._block)
            return [self._block.item(world.MEASURED + k, 0) + self._block.item(world.UNSEEN + k, 0) for k in range(2)]
        rows = self._senses.rows[sensor]
        if kind := self._senses.in_python.get(sensor):
            pose = as_array("pose", self._blocks[:, None, AFTER_A_CYCLE["pose"]], 1, False)
            now = episodes_of({"pose": pose}.get, self.robot, Trial(), [self.arena], np.zeros(1, np.intp))
            self._block[rows, 0] = np.ravel(kind.simulate(now))
        cycles.read_all(self._tables[sensor], self._paint, self._scenes, self._which, self._blocks)
        values: list[float] = self._block[rows, 0].tolist()
        return values

    def stripes(self) -> list[tuple[Point, Point]] | None:
        """Both ends of each black stretch of wall. None if no camera sees them."""
        if not self._senses.sees:
            return None
        found: list[tuple[Point, Point]] = []
        black = np.diff(self._paint) == 0
        for row in segment_rows(self.arena):
            (x, y, dx, dy), first, length = row[:4], round(row[world.ALONG]), row[world.LENGTH]
            edges = np.diff(black[first : first + math.ceil(length)], prepend=False, append=False).nonzero()[0]
            ends = [(x + dx * along, y + dy * along) for along in np.minimum(edges, length).tolist()]
            found += zip(ends[::2], ends[1::2], strict=True)
        return found

    def pose(self) -> tuple[float, float, float]:
        x, y, cos, sin = self._block[: world.GAP, 0].tolist()
        return x, y, math.degrees(math.atan2(sin, cos))
