"""The compiled form of a controller, which steps 16 robots at a time.

The simulator calls it from its own compiled loop, and the daemon runs the very same code for one robot.
"""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

from kheperad import lanes
from kheperad.api import Controller, KheperaError, Needs, Reading, Wheels
from kheperad.host import paths
from kheperad.lanes import LANES, Bits, Floats, load_bits, store, to_floats
from kheperad.sim.kernels.cache import KernelCache
from kheperad.tasks import episode as fitness

F = TypeVar("F", bound=Callable[..., Any])
Array: TypeAlias = NDArray[np.float32]

BLOCK = types.float32[:, ::1]
STEP = types.none(types.float32[::1], BLOCK, BLOCK, BLOCK)
"""`step(constants, state, inputs, wheels)`. The last three have one column per robot. Inputs are the
normalised proximity readings and then the pixels, each only if needed; wheels are left and right in mm/s."""

_OPTIONS = {"error_model": "numpy", "_nrt": False}


def refuse_other_inputs(needs: Needs) -> None:
    """A step has no bounds checks, so it would read what lies beyond its inputs."""
    if others := [sensor for sensor in needs.sensors if sensor not in ("proximity", "pixels")]:
        raise KheperaError(
            f"a compiled controller gets only proximity and pixels, and not {' or '.join(others)}. "
            "Write it as a plain Controller."
        )


@dataclass(frozen=True)
class Batch:
    step: Callable[[Array, Array, Array, Array], None]
    """Made with `kernel(STEP)`."""
    constants: Array
    state: Array
    """Made with `blocks`. It holds all that differs between robots or changes, random generators included."""


def blocks(rows: ArrayLike, repeats: int = 1) -> Array:
    """From (rows, robots) to (blocks, rows, 16), with each robot so many times. Spare lanes repeat the last."""
    table = np.asarray(rows, np.float32)
    robots = np.minimum(np.arange(-(-table.shape[1] * repeats // LANES) * LANES) // repeats, table.shape[1] - 1)
    result = aligned(len(robots) // LANES, len(table))
    result[:] = table[:, robots].reshape(len(table), len(result), LANES).swapaxes(0, 1)
    return result


def aligned(count: int, rows: int) -> Array:
    """Blocks of zeros, each row within one cache line."""
    size = count * rows * LANES
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(count, rows, LANES)


def columns(state: Array, robots: int) -> Array:
    """From (blocks, rows, 16) to (robots, rows)."""
    return state.swapaxes(1, 2).reshape(len(state) * LANES, -1)[:robots]


def inline(function: F) -> F:
    """For the small functions that kernels are made of."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel(signature: Any = None) -> Callable[[F], F]:
    """Compile a function once, and keep it in the user's cache. It may not allocate."""

    def decorate(function: F) -> F:
        compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
        folder = _cache(Path(function.__code__.co_filename).parent)
        before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder  # or numba wants to write beside the source
        try:
            compiled._cache = KernelCache(function, Path(folder))
        finally:
            numba.config.CACHE_DIR = before
        if signature is not None:
            compiled.compile(signature)
            compiled.disable_compile()
        return cast(F, compiled)

    return decorate


@functools.cache
def _cache(package: Path) -> str:
    """Named after the files whose operators and types a kernel may use without naming them."""
    shared = [Path(str(module.__file__)) for module in (sys.modules[__name__], lanes, fitness)]
    sources = [*shared, *sorted(package.glob("*.py"))]
    texts = [text for source in sources if b"kheperad.batch" in (text := source.read_bytes()) or source in shared]
    digest = hashlib.sha256(b"".join([*texts, f"{package}{sys.version}{numba.__version__}".encode()]))
    folder = paths.cache_dir() / f"{package.name}-{digest.hexdigest()[:12]}"
    if not folder.exists():
        _announce()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return tempfile.mkdtemp(prefix="kheperad-")
    return os.fspath(folder)


@functools.cache
def _announce() -> None:
    print("Compiling for this machine. This takes some seconds, and happens once.", file=sys.stderr, flush=True)


@inline
def random_bits(state: Array, row: int) -> Bits:
    """The next 32 random bits of the generator in `row`: a counter, put through an integer hash."""
    x = load_bits(state, row) + 0x9E3779B9
    store(state, row, x)
    x = (x ^ (x >> 16)) * 0x85EBCA6B
    x = (x ^ (x >> 13)) * 0xC2B2AE35
    return x ^ (x >> 16)


@inline
def uniform(state: Array, row: int) -> Floats:
    """In 0..1."""
    return to_floats(random_bits(state, row) >> 8) * 2.0**-24


@inline
def normal(state: Array, row: int) -> Floats:
    """Mean 0 and deviation 1, as the sum of four random bytes. Its tails end at 3.45."""
    x = random_bits(state, row)
    pairs = (x & 0x00FF00FF) + ((x >> 8) & 0x00FF00FF)
    return (to_floats((pairs & 0xFFFF) + (pairs >> 16)) - 510.0) * (1 / 147.8)


class BatchController(Controller):
    """A controller that runs its own `batch` for one robot. Subclasses implement only `batch`."""

    def __init__(self, needs: Needs, seed: int) -> None:
        refuse_other_inputs(needs)
        self.needs = needs
        batch = self.batch(np.random.SeedSequence(seed).generate_state(1).astype(np.uint32))
        assert batch is not None
        self._batch, self.state = batch, batch.state[0]
        self._wheels = aligned(1, 2)[0]
        self._inputs = aligned(1, 0)[0]

    def step(self, reading: Reading) -> Wheels:
        values = reading.proximity.values + reading.pixels.values
        if len(self._inputs) != len(values):
            self._inputs = aligned(1, len(values))[0]
        self._inputs[:, 0] = values
        self._batch.step(self._batch.constants, self.state, self._inputs, self._wheels)
        return self._wheels.item(0, 0), self._wheels.item(1, 0)

    def snapshot(self) -> bytes:
        return bytes(self.state[:, 0].tobytes())

    def restore(self, snapshot: bytes) -> None:
        if len(snapshot) != self.state[:, 0].nbytes:
            raise KheperaError("the snapshot is of another controller.")
        self.state[:, 0] = np.frombuffer(snapshot, np.float32)
