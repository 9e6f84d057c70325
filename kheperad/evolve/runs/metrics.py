"""A run's Prometheus metrics."""

import contextlib
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics, start_http_server

from kheperad.api.errors import KheperaError
from kheperad.evolve.runs.progress import Generation, PrintedProgress
from kheperad.evolve.scoring.rounds import Result


class ServedProgress(PrintedProgress):
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._results = self._counter("results", "Results so far, with those from before a resume.")
        self._robot_s = self._counter("robot_seconds", "Robot time that they took, or would have taken.")
        self._generation = self._gauge("generation", "The last whole generation.")
        self._planned = self._gauge("generations", "How many generations the run is to have.")
        self._fitness = {
            "mean": self._gauge("mean_fitness", "Of the last whole generation."),
            "best": self._gauge("best_fitness", "Of the last whole generation."),
            "last": self._gauge("last_fitness", "Of the individual scored last."),
        }
        for gauge in self._fitness.values():
            gauge.set(float("nan"))

    def _counter(self, name: str, summary: str) -> Counter:
        return Counter(f"khepera_evolve_{name}", summary, registry=self.registry)

    def _gauge(self, name: str, summary: str) -> Gauge:
        return Gauge(f"khepera_evolve_{name}", summary, registry=self.registry)

    def begin(self, generations: int, robot_s: float, on_robots: bool) -> None:
        super().begin(generations, robot_s, on_robots)
        self._planned.set(generations)

    def recalled(self, results: list[Result]) -> None:
        super().recalled(results)
        self._count(results)

    def scored(self, results: list[Result], done: int, total: int) -> None:
        super().scored(results, done, total)
        self._count(results)
        self._fitness["last"].set(results[-1].fitness)

    def _count(self, results: list[Result]) -> None:
        self._results.inc(len(results))
        self._robot_s.inc(sum(result.robot_s for result in results))

    def generation(self, generation: Generation) -> None:
        super().generation(generation)
        self._generation.set(generation.generation)
        self._fitness["mean"].set(generation.mean)
        self._fitness["best"].set(generation.best)


@contextlib.contextmanager
def served_progress(host: str, port: int) -> Iterator[ServedProgress]:
    progress = ServedProgress()
    try:
        server, _ = start_http_server(port, host, progress.registry)
    except OSError as error:
        raise KheperaError(f"metrics on {host}:{port}: {error.strerror}. Choose another with --metrics.") from error
    progress.note(f"Metrics are at http://{host}:{server.server_port}/metrics")
    try:
        yield progress
    finally:
        server.shutdown()
        server.server_close()
