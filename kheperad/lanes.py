"""Sixteen robots' numbers as one value, inside compiled functions. This is the project's own tool.

Code written with these reads like code for one robot and compiles to the CPU's widest vector
instructions, with no auto-vectoriser to please. `Floats` are float32 and `Bits` uint32. Comparisons
give a `Mask`. A plain number mixes with `Floats`, and a whole one with `Bits`. Every operation is exactly
rounded, so results are the same on every CPU.

Only the names are here, so that importing them does not load numba. `sim/kernels/vectors.py` compiles them.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

LANES = 16

Floats: TypeAlias = Any
Bits: TypeAlias = Any
Mask: TypeAlias = Any
if TYPE_CHECKING:
    from kheperad.api.blocks import Array

    Block: TypeAlias = Array
else:
    Block = Any
"""A C-ordered float32 array with 16 columns."""


def _compiled_only(name: str) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        raise TypeError(f"{name}() works only inside compiled functions")

    function.__name__ = function.__qualname__ = name
    return function


minimum, maximum, sqrt, floor, rint = map(_compiled_only, ("minimum", "maximum", "sqrt", "floor", "rint"))
popcount, any_lane, where = map(_compiled_only, ("popcount", "any_lane", "where"))
"""`where(mask, yes, no)` chooses in each lane."""
tally, total = map(_compiled_only, ("tally", "total"))
"""`total(tally(a) + tally(b))` is a quicker `popcount(a) + popcount(b)`, for up to 31 terms."""
exceeds = _compiled_only("exceeds")
"""`exceeds(a, b)` is `a > b` for `Bits` that are taken as signed, which some CPUs compare sooner."""
set_lanes, lowest = map(_compiled_only, ("set_lanes", "lowest"))
"""`set_lanes(mask)` is a whole number with a bit for each lane, and `lowest(number)` the place of its lowest one."""
to_floats, to_bits, as_floats = map(_compiled_only, ("to_floats", "to_bits", "as_floats"))
"""The first two convert values below 2^31. `as_floats` keeps the bits."""
floats, bits = map(_compiled_only, ("floats", "bits"))
"""`floats(number)` puts one number in every lane."""
load, load_bits, store = map(_compiled_only, ("load", "load_bits", "store"))
"""`load(block, row)` and `store(block, row, value)`. Nothing checks `row`."""
pick, put = map(_compiled_only, ("pick", "put"))
"""`pick(block, row, lane)` and `put(block, row, lane, number)` are quicker than indexing. Nothing checks them."""
gather = _compiled_only("gather")
"""`gather(table, block, row)` looks up the `Bits` in that row. Nothing checks them."""
scratch = _compiled_only("scratch")
"""`scratch(CONSTANT)` is a block of so many rows that is not cleared, and lasts until the function returns."""


class _Inline:
    """Marks the small functions that kernels are made of. They wait here until numba is loaded."""

    def __init__(self) -> None:
        self._waiting: list[Callable[..., Any]] = []
        self._register: Callable[[Callable[..., Any]], object] = self._waiting.append

    def __call__(self, function: F) -> F:
        self._register(function)
        return function

    def hand_to(self, register: Callable[[Callable[..., Any]], object]) -> None:
        self._register = register
        while self._waiting:
            register(self._waiting.pop())


inline = _Inline()
"""A decorator for a small function on lanes, which kernels may then call."""


@inline
def random_bits(state: Block, row: int) -> Bits:
    """The next 32 random bits of the generator in `row`: a counter, put through an integer hash."""
    x = load_bits(state, row) + 0x9E3779B9
    store(state, row, x)
    x = (x ^ (x >> 16)) * 0x85EBCA6B
    x = (x ^ (x >> 13)) * 0xC2B2AE35
    return x ^ (x >> 16)


@inline
def uniform(state: Block, row: int) -> Floats:
    """A random number from 0 to 1 for each robot."""
    return to_floats(random_bits(state, row) >> 8) * 2.0**-24


@inline
def normal(state: Block, row: int) -> Floats:
    """A random number of mean 0 and deviation 1, as the sum of four random bytes. Its tails end at 3.45."""
    x = random_bits(state, row)
    pairs = (x & 0x00FF00FF) + ((x >> 8) & 0x00FF00FF)
    return (to_floats((pairs & 0xFFFF) + (pairs >> 16)) - 510.0) * (1 / 147.8)


@inline
def exp(x: Floats) -> Floats:
    """A power of two, times a Taylor series of what is left. Beyond -80..80 it stays as it is there."""
    x = where(x > 80.0, 80.0, where(x < -80.0, -80.0, x))
    twos = rint(x * 1.4426950408889634)
    rest = x - twos * 0.693359375 + twos * 2.1219444005469057e-4  # ln 2 in two parts, the first of them exact
    series = 1.0 + rest * (
        1.0 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720)))))
    )
    return series * as_floats(to_bits(twos + 127.0) << 23)


@inline
def tanh(x: Floats) -> Floats:
    return 1.0 - 2.0 / (exp(x + x) + 1.0)
