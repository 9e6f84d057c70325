"""Several robots, several cores, and Dask."""

import contextlib
import shutil
import time

import numpy as np

from benchmarks.report import Figure
from tests.rig import QUIET, Rig, free_port, until

AS_DOCUMENTED = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
}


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


@contextlib.contextmanager
def cluster(rig, settings):
    address, loopback = f"tcp://127.0.0.1:{(port := free_port())}", ("--host=127.0.0.1", "--no-dashboard")
    loopback += ("--dashboard-address=127.0.0.1:0",)
    options, flags = QUIET | {"env": rig.env | settings}, ["--memory-limit=0"] if settings else []
    scheduler = rig.spawn("dask", "scheduler", *loopback, f"--port={port}", **options)
    workers = rig.spawn("dask", "worker", address, *loopback, "--nworkers=2", "--nthreads=1", *flags, **options)
    time.sleep(6)
    try:
        yield address
    finally:
        for process in (workers, scheduler):
            process.terminate()
            process.wait()


def sweep():
    """Medians of three interleaved rounds. Each has a fresh cluster, whose scheduler shares the two cores."""
    with Rig() as rig:

        def timed(*flags, seeds=80):
            shutil.rmtree(rig.folder / "out", ignore_errors=True)
            began = time.perf_counter()
            words = "khepera-evolve", "sweep", "--preset", "proximity-explicit", "laplace-explicit", "--generations=200"
            rig.run(*words, f"--seeds={seeds}", "--out=out", *flags, timeout=900)
            return time.perf_counter() - began

        def on_dask(settings):
            with cluster(rig, settings) as address:
                return timed("--scheduler", address)

        timed(seeds=1)
        rounds = [(timed("--jobs=1"), on_dask(AS_DOCUMENTED), timed("--jobs=2"), on_dask({})) for _ in range(3)]
    one, documented, two, default = np.array(rounds).T
    yield Figure("a sweep of 160 runs on two cores", np.median(two), "s")
    yield Figure("  times as fast as on one", np.median(one / two), at_least=1.8)
    for name, dask in {"set up as the manual shows": documented, "with its defaults": default}.items():
        added = 100 * (dask / two - 1)
        yield Figure(f"  Dask {name} adds {added.min():.0f}% to {added.max():.0f}%", np.median(added), "%", at_most=10)


BENCHMARKS = (fleet, sweep)
