"""Fills the caches, on two cores. Else each of the tests that start together would compile the same kernels."""

import importlib
from concurrent.futures import ProcessPoolExecutor

from tests.nursery import load_kernels


def load_others():
    from ribs.archives import GridArchive

    importlib.import_module("matplotlib.font_manager")
    GridArchive(solution_dim=1, dims=[2], ranges=[(0, 1)]).add([[0], [1]], [0.0, 1.0], [[0.0], [1.0]])

    from kheperad.sim.kernels.steps import compiled
    from kheperad_neural.ctrnn import Ctrnn
    from kheperad_neural.mlp import Mlp

    for encoding in Mlp, Ctrnn:
        compiled(encoding.step)


if __name__ == "__main__":
    with ProcessPoolExecutor(1) as pool:
        others = pool.submit(load_others)
        load_kernels()
        others.result()
