"""Where a sweep's runs are done: on this machine's cores, or on a Dask cluster."""

import concurrent.futures
import contextlib
import importlib
import ipaddress
import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Iterator

from kheperad.api.errors import KheperaError
from kheperad.host.processes import die_with_parent

Task = Callable[[bytes], bytes]
Pool = Callable[[Task, list[bytes]], Generator[bytes, None, None]]
"""Does a task for each input, and yields the results as they come. Closing it ends what is left."""


def _leave_signals_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()


def local_pool(jobs: int | None = None) -> Pool:
    """Forked, so that each process starts with the kernels loaded."""

    def pool(task: Task, inputs: list[bytes]) -> Generator[bytes, None, None]:
        count, fork = min(jobs or len(os.sched_getaffinity(0)), len(inputs)), multiprocessing.get_context("fork")
        executor = concurrent.futures.ProcessPoolExecutor(max(count, 1), fork, _leave_signals_to_parent)
        others = set(multiprocessing.active_children())
        try:
            for future in concurrent.futures.as_completed(executor.submit(task, each) for each in inputs):
                yield future.result()
        except concurrent.futures.BrokenExecutor as error:
            raise KheperaError("a process of the sweep was killed. The same command goes on from here.") from error
        finally:
            for process in set(multiprocessing.active_children()) - others:
                process.kill()  # or Ctrl+C would have to wait for whole runs
            executor.shutdown(cancel_futures=True)

    return pool


def _load_kernels() -> None:
    importlib.import_module("kheperad.evolve.sweeps.cells")


def _is_private(scheduler: str) -> bool:
    """Whether it is reached by TLS, or without leaving this machine."""
    from distributed.comm.addressing import parse_address, parse_host_port

    try:
        scheme, place = parse_address(scheduler)
        host, _ = parse_host_port(place, 8786)
        return scheme in ("tls", "wss") or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@contextlib.contextmanager
def dask_pool(scheduler: str, without_tls: bool = False) -> Iterator[Pool]:
    """The workers that are there already load the simulator while the caller prepares their work."""
    try:
        import distributed
    except ImportError as error:
        raise KheperaError("--scheduler needs Dask: install kheperad with its extra `dask`.") from error
    if not without_tls and not _is_private(scheduler):
        raise KheperaError(
            f"{scheduler}: without TLS, anyone who reaches this scheduler can run code on its workers and here. "
            "Use tls://, as docs/evolving.md shows. On a network that only you can reach, pass --no-tls."
        )
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError, TypeError, RuntimeError) as error:  # the last two are how Dask misses a certificate
        hint = " Check the certificate settings in docs/evolving.md." if scheduler.startswith("tls:") else ""
        raise KheperaError(f"{scheduler}: no Dask scheduler answers there: {str(error).rstrip('.')}.{hint}") from error

    def pool(task: Task, inputs: list[bytes]) -> Generator[bytes, None, None]:
        try:
            for future in distributed.as_completed(client.map(task, inputs, pure=False)):
                yield future.result()
                future.release()
        except (distributed.KilledWorker, concurrent.futures.CancelledError) as error:
            raise KheperaError(f"{scheduler}: the cluster failed: {error}. The same command goes on.") from error

    with client:
        distributed.fire_and_forget([client.submit(_load_kernels, pure=False) for _ in client.nthreads()])
        yield pool
