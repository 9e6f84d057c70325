"""Prometheus metrics. Every label has a small, fixed set of values."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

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

from kheperad.rpc.messages import Frame, State

if TYPE_CHECKING:
    from kheperad.daemon.commands import Daemon

BUCKETS_S = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25)
MAX_SCRAPERS = 16
MOST_LABEL_CHARACTERS = 100
SCRAPE_TIMEOUT_S = 5.0

Family = type[CounterMetricFamily] | type[GaugeMetricFamily]


def _family(
    kind: Family, name: str, summary: str, value: float | None = None, /, **labelled: Mapping[str, float]
) -> Metric:
    """Takes one value, or a label's name with a value for each of its values."""
    family = kind(f"kheperad_{name}", summary, value, list(labelled) or None)
    for values in labelled.values():
        for key, number in values.items():
            family.add_metric([key], number)
    return family


_counter, _gauge = partial(_family, CounterMetricFamily), partial(_family, GaugeMetricFamily)


class Metrics(Collector):
    def __init__(self, daemon: "Daemon") -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._daemon = daemon
        self._scrapers = 0
        self._registry = CollectorRegistry()
        self._lateness = self._histogram("tick_lateness", "From a tick's deadline to its first request.")
        self._sense_to_act = self._histogram("sense_to_act", "From a whole reading to the motor command.")
        phases = self._histogram("phase", "Of a tick: reading, waiting for the controller, and writing.", "phase")
        self._phases = [phases.labels(phase) for phase in ("sense", "think", "act")]
        ProcessCollector(registry=self._registry)
        self._registry.register(self)
        daemon.observers.append(self._observe)

    def _histogram(self, name: str, summary: str, *labels: str) -> Histogram:
        return Histogram(f"kheperad_{name}_seconds", summary, labels, buckets=BUCKETS_S, registry=self._registry)

    def _observe(self, frame: Frame) -> None:
        if self._daemon.states.connected:
            self._lateness.observe(frame.lateness_s)
            for phase, seconds in zip(self._phases, (frame.sense_s, frame.think_s, frame.act_s), strict=True):
                phase.observe(seconds)
        if frame.sense_to_act_s is not None:
            self._sense_to_act.observe(frame.sense_to_act_s)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_loop()
        yield from self._of_robot()

    def _of_loop(self) -> Iterator[Metric]:
        daemon, counts, link = self._daemon, self._daemon.counts, self._daemon.connection.link
        driver = daemon.connection.driver
        yield _counter("ticks", "Ticks completed.", daemon.loop.ticks)
        yield _counter("overruns", "Deadlines skipped.", daemon.loop.ticker.overruns)
        yield _counter("link_errors", "Faults on the line.", kind=counts.link_errors)
        yield _counter("dropped", "Things given up to keep time.", what=counts.dropped)
        yield _counter("faults", "Stops on account of a fault.", cause=counts.faults)
        busy_s = (link.bytes_sent + link.bytes_received) * driver.byte_s
        yield _counter("line_busy_seconds", "Wire time of all bytes. Its rate is the line's use.", busy_s)
        yield _gauge("state", "1 for the present state.", state={s.value: s is daemon.states.state for s in State})
        yield _gauge("connected", "Whether the robot answers.", daemon.states.connected)
        yield _gauge("realtime", "Whether the loop has real-time priority.", daemon.realtime)
        # Never the one being evaluated: that would be a new series for every individual.
        name = daemon.running.name
        loaded = {name[-MOST_LABEL_CHARACTERS:]: 1} if name else {}
        yield _gauge("controller_info", "The loaded controller.", controller=loaded)

    def _of_robot(self) -> Iterator[Metric]:
        daemon, counts, frame = self._daemon, self._daemon.counts, self._daemon.counts.last_frame
        if (last := daemon.loop.last_reading) is not None:
            yield _gauge(
                "reading_age_seconds", "Since the last good reading.", asyncio.get_running_loop().time() - last
            )
        for name, wheels in {
            "commanded": frame and frame.command_mm_s,
            "measured": frame and frame.speeds_mm_s,
        }.items():
            speeds = {"left": wheels[0] / 1e3, "right": wheels[1] / 1e3} if wheels else {}
            yield _gauge(f"{name}_speed_meters_per_second", f"The {name} speed in the last tick.", wheel=speeds)
        yield _gauge("stalled_seconds", "How long the wheels have been blocked.", counts.stalled_s)
        yield _counter("evaluations", "Evaluations that began to drive.", outcome=counts.evaluations)
        if result := counts.last_evaluation:
            yield _gauge("fitness", "Of the last evaluation.", function={result.function: result.fitness})
        if (battery := daemon.connection.driver.battery) and daemon.devices.battery is not None:
            name, scale = {"V": ("volts", 1.0), "mAh": ("coulombs", 3.6)}[battery.unit]
            yield _gauge(f"battery_{name}", "The battery's level.", daemon.devices.battery * scale)
            yield _gauge("battery_low", "Whether evaluations are refused for it.", daemon.devices.battery_is_low)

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
