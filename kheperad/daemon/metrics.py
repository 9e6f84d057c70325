"""Prometheus metrics. Every label has a small, fixed set of values."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kheperad.daemon.core import Daemon
from kheperad.messages import Frame, State

BUCKETS_S = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25)
MAX_SCRAPERS = 16
SCRAPE_TIMEOUT_S = 5.0

Family = type[CounterMetricFamily] | type[GaugeMetricFamily]


def _family(kind: Family, name: str, summary: str, label: str, values: Mapping[str, float]) -> Metric:
    family = kind(f"kheperad_{name}", summary, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Metrics(Collector):
    def __init__(self, daemon: Daemon) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._daemon = daemon
        self._scrapers = 0
        self._registry = CollectorRegistry()
        self._lateness = self._histogram("tick_lateness", "From a tick's deadline to its first request.")
        self._sense_to_act = self._histogram("sense_to_act", "From a whole reading to the motor command.")
        ProcessCollector(registry=self._registry)
        self._registry.register(self)
        daemon.observers.append(self._observe)

    def _histogram(self, name: str, summary: str, *labels: str) -> Histogram:
        return Histogram(f"kheperad_{name}_seconds", summary, labels, buckets=BUCKETS_S, registry=self._registry)

    def _observe(self, frame: Frame) -> None:
        if self._daemon.states.connected:
            self._lateness.observe(frame.lateness_s)
        if frame.sense_to_act_s is not None:
            self._sense_to_act.observe(frame.sense_to_act_s)

    def collect(self) -> Iterator[Metric]:
        daemon, counter, gauge = self._daemon, CounterMetricFamily, GaugeMetricFamily
        yield counter("kheperad_ticks", "Ticks completed.", daemon.loop.ticks)
        yield counter("kheperad_overruns", "Deadlines skipped.", daemon.loop.ticker.overruns)
        yield _family(counter, "link_errors", "Faults on the line.", "kind", daemon.tally.link_errors)
        yield _family(counter, "dropped", "Things given up to keep time.", "what", daemon.tally.dropped)
        states = {state.value: float(state is daemon.states.state) for state in State}
        yield _family(gauge, "state", "1 for the present state.", "state", states)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The library's own server runs in threads, which would take the interpreter from a tick."""
        self._scrapers += 1
        expected = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError, asyncio.CancelledError)
        try:
            with contextlib.suppress(*expected):
                async with asyncio.timeout(SCRAPE_TIMEOUT_S if self._scrapers <= MAX_SCRAPERS else 0):
                    request = await reader.readuntil(b"\r\n\r\n")
                    await self._daemon.loop.ticker.quiet()
                    writer.write(self._response(request))
                    await writer.drain()
        finally:
            self._scrapers -= 1
            writer.close()

    def _response(self, request: bytes) -> bytes:
        found = request.startswith((b"GET /metrics ", b"GET /metrics?"))
        status, body = ("200 OK", generate_latest(self._registry)) if found else ("404 Not Found", b"See /metrics\n")
        head = f"HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE_PLAIN_0_0_4}\r\nContent-Length: {len(body)}\r\n"
        return f"{head}Connection: close\r\n\r\n".encode() + body
