"""Whether the loop keeps its rate over a slow link. All the models drive at once, each with a daemon of its own."""

import os
import time

from benchmarks.report import Figure, print_table
from kheperad.api import installed
from kheperad.client import Source
from tests.rig import Rig

SECONDS = float(os.environ.get("SECONDS_DRIVEN", 60))
ROUND_TRIPS_MS = {"epuck": 55, "thymio": 55, "khepera3": 25, "khepera4": 25}


def slow_links():
    with Rig() as rig:
        daemons = {
            model: rig.pair("--model", model, "--round-trip", ms, model=model, name=model)[1]
            for model, ms in ROUND_TRIPS_MS.items()
            if model in installed.names("robot")
        }
        for daemon in daemons.values():
            daemon.client().load(Source("braitenberg"), start=True)
        time.sleep(1)
        before = {model: (daemon.status(), time.monotonic()) for model, daemon in daemons.items()}
        time.sleep(SECONDS)
        after = {model: (daemon.status(), time.monotonic()) for model, daemon in daemons.items()}
    for model, (last, ended) in after.items():
        (first, began), name = before[model], f"{model}, round trip {ROUND_TRIPS_MS[model]} ms"
        assert last.state == "running", f"{model}: {last.reason}"
        yield Figure(f"{name}: ticks a second", (last.tick - first.tick) / (ended - began), "Hz", at_least=9.97)
        yield Figure(f"{name}: overruns in {SECONDS:g} s", last.overruns - first.overruns, at_most=0)


BENCHMARKS = (slow_links,)

if __name__ == "__main__":
    print_table(*BENCHMARKS)
