"""Controllers that are made from a genome or from compiled code, and the blocks of 16 robots that such code steps."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kheperad.api.controller import Controller, Needs, Reading, Wheels
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Encoding, Genome

LANES = 16
"""How many robots a block holds, and one step computes."""
Array: TypeAlias = NDArray[np.float32]
"""A numpy array of float32."""


@dataclass(frozen=True)
class Batch:
    """Many controllers at once: a compiled step, with its constants and state."""

    step: Callable[[Array, Array, Array, Array], None]
    """Made with `kernel(STEP)`."""
    constants: Array
    state: Array
    """Made with `blocks`. It holds all that differs between robots or changes, random generators included."""


def blocks(rows: ArrayLike, repeats: int = 1) -> Array:
    """Reshape from (rows, robots) to (blocks, rows, 16), with each robot so many times. Spare lanes repeat the last."""
    table = np.asarray(rows, np.float32)
    robots = np.minimum(np.arange(-(-table.shape[1] * repeats // LANES) * LANES) // repeats, table.shape[1] - 1)
    result = aligned(len(robots) // LANES, len(table))
    result[:] = table.take(robots, axis=1).reshape(len(table), len(result), LANES).swapaxes(0, 1)
    return result


def aligned(count: int, rows: int, make: Callable[..., Array] = np.zeros) -> Array:
    """Blocks of zeros, each row within one cache line."""
    size = count * rows * LANES
    memory = make(size + LANES, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(count, rows, LANES)


def columns(state: Array, robots: int) -> Array:
    """Reshape from (blocks, rows, 16) to (robots, rows)."""
    return state.swapaxes(1, 2).reshape(len(state) * LANES, -1)[:robots]


class _WithState(Controller):
    _own: Array

    def _row(self, reading: Reading) -> list[float]:
        return [value for sensor in self.needs.order for value in getattr(reading, sensor).values]

    def snapshot(self) -> bytes:
        return bytes(self._own.tobytes())

    def restore(self, snapshot: bytes) -> None:
        if len(snapshot) != self._own.nbytes:
            raise KheperaError("the snapshot is of another controller.")
        self._own[:] = np.frombuffer(snapshot, np.float32)


class BatchController(_WithState):
    """A controller that runs its own `batch` for one robot. Subclasses implement only `batch`."""

    def __init__(self, needs: Needs, seed: int) -> None:
        self.needs = needs
        batch = self.batch(np.random.SeedSequence(seed).generate_state(1).astype(np.uint32))
        if batch is None:
            raise KheperaError("an encoding needs a method `controller`, or a compiled `step`.")
        self._batch, self.state = batch, batch.state[0]
        self._own = self.state[:, 0]
        self._wheels = aligned(1, 2)[0]
        self._inputs = aligned(1, 0)[0]

    def step(self, reading: Reading) -> Wheels:
        values = self._row(reading)
        if len(self._inputs) != len(values):
            self._inputs = aligned(1, len(values))[0]
        self._inputs[:, 0] = values
        self._batch.step(self._batch.constants, self.state, self._inputs, self._wheels)
        return self._wheels.item(0, 0), self._wheels.item(1, 0)


def _read_only(values: ArrayLike) -> Array:
    """In the simulator such an array may be shared with other robots, or with the sensors."""
    array = np.array(values, np.float32)
    array.flags.writeable = False
    return array


class StepController(_WithState):
    """Runs an encoding's `step` as plain Python, so a robot's host compiles nothing."""

    def __init__(self, encoding: Encoding, genome: ArrayLike = ()) -> None:
        if inspect.ismethod(encoding.step):
            raise KheperaError(f"{type(encoding).__name__}.step must be a @staticmethod, since it is compiled alone.")
        self.encoding, self.genome, self.needs = encoding, _read_only(genome), encoding.needs
        self._own, self._inputs = np.zeros(encoding.state_size, np.float32), np.zeros(0, np.float32)
        self._constants = _read_only(encoding.constants)

    def step(self, reading: Reading) -> Wheels:
        assert self.encoding.step
        self._inputs = _read_only(self._row(reading))
        return self.encoding.step(self.genome, self._own, self._inputs, self._constants)

    def telemetry(self) -> Mapping[str, Any]:
        return self.encoding.telemetry(self._own, self._inputs)


class GenomeInLanes(BatchController):
    def __init__(self, encoding: Encoding, genome: Genome, seed: int) -> None:
        self.encoding, self.genome = encoding, genome
        super().__init__(encoding.needs, seed)

    def batch(self, seeds: NDArray[np.uint32]) -> Batch | None:
        return self.encoding.batch(self.genome[None], seeds)


def controller_of(encoding: Encoding, genome: Genome, seed: int) -> Controller:
    """A `step` comes first, so that the robot and the simulator never run two versions of one controller."""
    if encoding.step:
        return StepController(encoding, genome)
    if type(encoding).controller is Encoding.controller:
        return GenomeInLanes(encoding, genome, seed)
    controller = encoding.controller(genome.copy(), seed)
    if not isinstance(controller, Controller):
        raise KheperaError(f"{type(encoding).__name__}.controller() must return a Controller.")
    with contextlib.suppress(AttributeError):  # it may be a property
        if controller.needs is Controller.needs:
            controller.needs = encoding.needs
    if controller.needs != encoding.needs:
        raise KheperaError(f"{type(controller).__name__} has other `needs` than its encoding.")
    return controller
