"""Several robots, several cores, and Dask."""

import time

from benchmarks.report import Figure
from tests.rig import QUIET, Rig, free_port, until


def fleet():
    """From a run's start until its first generation, of 24, is stored."""
    took = {}
    for robots in (1, 4):
        with Rig() as rig:
            daemons = [rig.pair(name=str(k))[1] for k in range(robots)]
            short = "--set=search.population=24", "--set=trial.seconds=3", "--set=trial.epochs=1"
            words = "khepera-evolve", "run", "--preset=proximity-explicit", "--seed=1", "--out=run", *short
            began, table = time.monotonic(), rig.folder / "run/generations.csv"
            rig.spawn(*words, *(f"--socket={daemon.socket}" for daemon in daemons), **QUIET)
            until(lambda table=table: table.exists() and table.read_text().count("\n") > 1, 600, 0.05)
            took[robots] = time.monotonic() - began
    yield Figure("a generation on four virtual robots: times as fast as on one", took[1] / took[4], at_least=3.6)


def sweep():
    """The cluster is fresh, and shares the two cores. It runs between two local sweeps, whose mean counts."""
    with Rig() as rig:

        def timed(out, *flags, seeds=88):
            began = time.perf_counter()
            words = "khepera-evolve", "sweep", "--preset", "proximity-explicit", "laplace-explicit", "--generations=200"
            rig.run(*words, f"--seeds={seeds}", f"--out={out}", *flags, timeout=900)
            return time.perf_counter() - began

        timed("warm", seeds=1)
        one, before = timed("one", "--jobs=1"), timed("before", "--jobs=2")
        address, loopback = f"tcp://127.0.0.1:{(port := free_port())}", ("--host=127.0.0.1", "--no-dashboard")
        loopback += ("--dashboard-address=127.0.0.1:0",)
        scheduler = rig.spawn("dask", "scheduler", *loopback, f"--port={port}", **QUIET)
        workers = rig.spawn("dask", "worker", address, *loopback, "--nworkers=2", "--nthreads=1", **QUIET)
        time.sleep(6)
        dask = timed("dask", "--scheduler", address)
        for process in (workers, scheduler):
            process.terminate()
            process.wait()
        two = (before + timed("after", "--jobs=2")) / 2
    yield Figure("a sweep of 176 runs on two cores", two, "s")
    yield Figure("  times as fast as on one", one / two, at_least=1.8)
    yield Figure("  Dask with two workers adds", 100 * (dask / two - 1), "%", at_most=10)


BENCHMARKS = (fleet, sweep)
