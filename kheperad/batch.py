"""For a controller that is written in lanes, and so steps 16 robots at a time.

The simulator calls it from its own compiled loop, and the daemon runs the very same code for one robot. An
encoding's `step` is simpler, and as fast for all but bit-level work such as the spiking network's.
"""

from kheperad.api.blocks import Array, Batch, BatchController, aligned, blocks, columns
from kheperad.lanes import LANES, inline, normal, random_bits, uniform
from kheperad.sim.kernels.compiling import STEP, kernel
from kheperad.sim.kernels.vectors import BLOCK

__all__ = [
    "BLOCK",
    "LANES",
    "STEP",
    "Array",
    "Batch",
    "BatchController",
    "aligned",
    "blocks",
    "columns",
    "inline",
    "kernel",
    "normal",
    "random_bits",
    "uniform",
]
