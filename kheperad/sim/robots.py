"""Simulated robots as Python sees them."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kheperad.api.errors import KheperaError
from kheperad.batch import Array, aligned, blocks, columns, kernel
from kheperad.lanes import load, store, where
from kheperad.sim import body, camera, sensors
from kheperad.sim.world import World

BLACK, WHITE = 0.0, 1.0
NO_ROOM = "the arena has no room for the robot."
PROXIMITY, AMBIENT, PIXELS, SPEEDS = range(4)


@kernel()
def _place(world: World, bodies: Array) -> bool:
    placed = True
    for block in range(len(bodies)):
        placed &= body.place(world, bodies[block])
    return placed


@kernel()
def _settle(world: World, block: Array) -> None:
    x, y = load(block, body.X), load(block, body.Y)
    store(block, body.GAP, where(body.on_floor(world, x, y), body.gap_at(world, x, y), -1.0))


@kernel()
def _advance(world: World, block: Array, wheels: Array, dt_s: float, new_cycle: bool) -> None:
    if new_cycle:
        body.draw_slip(world, block)
    body.command(world, block, wheels)
    body.advance(world, block, dt_s)


@kernel()
def _sense(world: World, bodies: Array, what: int, out: Array) -> None:
    for block in range(len(bodies)):
        if what == PROXIMITY:
            sensors.proximity(world, bodies[block], out[block])
        elif what == AMBIENT:
            sensors.ambient(world, bodies[block], out[block])
        elif what == PIXELS:
            camera.pixels(world, bodies[block], out[block])
        else:
            for wheel in range(2):
                store(out[block], wheel, body.measured(world, bodies[block], wheel))


def unplaced(
    seeds: NDArray[np.uint32],
    stripes: ArrayLike = 0,
    black: ArrayLike = BLACK,
    white: ArrayLike = WHITE,
    noise: ArrayLike = 1.0,
) -> Array:
    """Blocks of robots at rest that have yet to be given a pose."""
    rows = np.zeros((body.ROWS, len(seeds)), np.float32)
    rows[body.RANDOM], rows[body.GAP] = seeds.view(np.float32), -1
    rows[body.STRIPES], rows[body.BLACK], rows[body.WHITE], rows[body.NOISE] = stripes, black, white, noise
    return blocks(rows)


def sense(world: World, bodies: Array, what: int, robots: int) -> Array:
    """One row per robot."""
    out = aligned(len(bodies), {PIXELS: len(world.rays), SPEEDS: 2}.get(what, len(world.sensors)))
    _sense(world, bodies, what, out)
    return columns(out, robots)


class SimulatedBody:
    """One robot that moves in its own time. This is what is under the virtual robot's firmware."""

    def __init__(self, world: World, seed: int, pose: tuple[float, float, float] | None) -> None:
        self._world = world
        self._bodies = unplaced(np.random.SeedSequence(seed).generate_state(1).astype(np.uint32))
        self._block, self._wheels = self._bodies[0], aligned(1, 2)[0]
        self._cycle_left_s = 0.0
        self.collisions = 0
        self._touching = False
        if pose is None:
            self.scatter()
        else:
            x, y, heading = pose[0], pose[1], math.radians(pose[2])
            self._block[[body.X, body.Y, body.COS, body.SIN]] = [
                [x],
                [y],
                [math.cos(heading)],
                [math.sin(heading)],
            ]
            _settle(world, self._block)
            if not self._block[body.GAP, 0] >= 0:
                raise KheperaError(f"the robot does not fit at ({x:g}, {y:g}).")
        self.advance((0.0, 0.0), 1e-3)  # so that nothing is left to compile or load while a host waits
        self.speeds()

    def scatter(self) -> None:
        self._block[body.GAP] = -1
        if not _place(self._world, self._bodies):
            raise KheperaError(NO_ROOM)

    def advance(self, wheels_mm_s: tuple[float, float], dt_s: float) -> tuple[float, float]:
        """Returns how far each wheel rolled."""
        self._wheels[:, 0] = wheels_mm_s
        self._block[body.TRAVEL : body.TOUCHED + 1] = 0
        if new_cycle := self._cycle_left_s < 1e-9:
            self._cycle_left_s = 0.1
        self._cycle_left_s -= dt_s
        _advance(self._world, self._block, self._wheels, dt_s, new_cycle)
        touching = bool(self._block[body.TOUCHED, 0])
        self.collisions += touching and not self._touching
        self._touching = touching
        return self._block.item(body.TRAVEL, 0), self._block.item(body.TRAVEL + 1, 0)

    def _sense(self, what: int) -> list[float]:
        values: list[float] = sense(self._world, self._bodies, what, 1)[0].tolist()
        return values

    def proximity(self) -> list[float]:
        return self._sense(PROXIMITY)

    def ambient(self) -> list[float]:
        return self._sense(AMBIENT)

    def pixels(self) -> list[float]:
        return self._sense(PIXELS)

    def speeds(self) -> list[float]:
        return self._sense(SPEEDS)

    def pose(self) -> tuple[float, float, float]:
        x, y, cos, sin = self._block[: body.GAP, 0].tolist()
        return x, y, math.degrees(math.atan2(sin, cos))
