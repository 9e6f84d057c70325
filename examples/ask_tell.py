"""An outside optimiser, the cmaes library's CMA-ES, evolves a spiking network with weights.

python ask_tell.py GENERATIONS [SOCKET...] simulates, unless it is given daemons' control sockets.
"""

import sys

import numpy as np
from cmaes import CMA

from kheperad.evolve import Judge, load_experiment

generations, *sockets = sys.argv[1:]
experiment = load_experiment("proximity-explicit", changes={"controller": {"signs": "synapse", "weight_bits": 4}})
judge = Judge(experiment, seed=1, sockets=sockets)
optimiser = CMA(mean=np.zeros(judge.genes), sigma=0.5, seed=1, population_size=60)

for _ in range(int(generations)):
    asked = [optimiser.ask() for _ in range(optimiser.population_size)]
    fitness = judge.score(judge.from_reals(asked))
    optimiser.tell(list(zip(asked, -fitness, strict=True)))  # it minimises

judge.save(judge.from_reals(optimiser.mean), "cma.bin")
print(f"Wrote cma.bin. Last mean fitness {fitness.mean():.3f}, robot time {judge.robot_s / 3600:.1f} h.")
