"""Runs `khepera-evolve`, then prints CPU seconds: in the simulator, in its generations, and from start to exit."""

import sys
import time

from kheperad.cli.evolving.main import main
from kheperad.evolve.runs.progress import PrintedProgress
from kheperad.evolve.scoring import in_simulation

simulate, begin, seconds = in_simulation.simulate, PrintedProgress.begin, {"simulator": 0.0}


def timed(*arguments):
    began = time.process_time()
    outcomes = simulate(*arguments)
    seconds["simulator"] += time.process_time() - began
    return outcomes


def begun(*arguments, **options):
    seconds["start-up"] = time.process_time()
    begin(*arguments, **options)


in_simulation.simulate, PrintedProgress.begin = timed, begun
try:
    main()
finally:
    print(seconds["simulator"], time.process_time() - seconds["start-up"], time.process_time(), file=sys.stderr)
