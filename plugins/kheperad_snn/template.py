"""A network that is partly laid out by hand, so that an optimiser of real numbers searches only the rest.

Close to a wall one stripe fills several pixels, and their contrast is nil. No weighted sum of contrasts can
tell that from a far wall's blur. So each receptor gets an interneuron that fires unless it has just spiked.
The left wheel runs at full speed, and the search wires the two neurons of the right one.
"""

import numpy as np
from numpy.typing import NDArray

from kheperad_snn.network import OUTPUTS, PIXELS, Network

BIAS, DETECTORS = PIXELS, PIXELS + 1 + len(OUTPUTS)
"""Sources. The search has one weight for each before the detectors, and one for all of those."""
PARAMETERS = 2
GENES = 2 * (DETECTORS + 1 + PARAMETERS)
RANGE, DETECTOR_RANGE = 1 / 4, 1 / 8
"""Of `max_weight`, which has to be large for one spike to silence a detector."""


def _start() -> NDArray[np.float64]:
    """Straight on, and backing the right wheel for contrast ahead or much silence."""
    forward, back = start = np.zeros((2, GENES // 2))
    forward[BIAS], back[BIAS], back[5:11], back[DETECTORS] = 0.8, -0.3, 0.3, 0.4
    return start


def silence_detectors(network: Network, reals: NDArray[np.float64]) -> NDArray[np.float64]:
    """From `GENES` numbers to those of the whole network."""
    searched = reals.reshape(len(reals), 2, -1) + _start()
    whole = np.zeros((len(reals), network.neurons, network.sources + PARAMETERS))
    left_forward, right, detectors = whole[:, 0], whole[:, 2:4], whole[:, len(OUTPUTS) :]
    left_forward[:, BIAS], left_forward[:, -PARAMETERS] = 1, -1
    right[..., :DETECTORS] = searched[..., :DETECTORS] * RANGE
    right[..., DETECTORS:-PARAMETERS] = searched[..., DETECTORS, None] * DETECTOR_RANGE
    right[..., -PARAMETERS:] = searched[..., -PARAMETERS:]
    detectors[..., :PIXELS] = -np.eye(PIXELS)
    detectors[..., BIAS] = 1 / (2**network.weight_bits - 1)
    detectors[..., -PARAMETERS:] = -1, 1  # the lowest threshold, and the longest memory
    return whole.reshape(len(reals), -1)
