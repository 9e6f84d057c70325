"""`kheperactl watch` on a terminal."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

from rich.live import Live
from rich.table import Table
from rich.text import Text

from kheperad.api import Sensor, Wheels
from kheperad.host.command_line import printable
from kheperad.rpc.messages import Frame, State, Status

COLOURS = {State.IDLE: "cyan", State.RUNNING: "green", State.EVALUATING: "green"}
BAR_WIDTH = 20
MOST_PROBES = 12
FRESH_TICKS = 12
"""An older reading is no longer shown. The light sensors are read in every tenth."""


def _wheels(wheels: Wheels | None) -> str:
    return "" if wheels is None else f"left {wheels[0]:5.0f}   right {wheels[1]:5.0f} mm/s"


def _strip(pixels: Sequence[int]) -> Text:
    width = max(1, 48 // len(pixels))
    return Text.assemble(*(("█" * width, f"rgb({value},{value},{value})") for value in pixels))


def render(status: Status, frame: Frame, sensors: dict[Sensor, tuple[int, ...]]) -> Table:
    table = Table.grid(padding=(0, 2))

    def row(name: str, value: str | Text) -> None:
        if value:  # as Text, so that users' words are never taken for markup
            table.add_row(Text(printable(name), "dim"), Text(printable(value)) if isinstance(value, str) else value)

    row("state", Text(frame.state, f"bold {COLOURS.get(frame.state, 'red')}"))
    row("reason", frame.reason)
    row("controller", frame.controller or "none")
    row("tick", f"{frame.tick}, {frame.lateness_s * 1e3:.3f} ms late")
    row(
        "phases",
        f"sense {frame.sense_s * 1e3:.1f}  think {frame.think_s * 1e3:.1f}  act {frame.act_s * 1e3:.1f} ms",
    )
    row("commanded", _wheels(frame.command_mm_s))
    row("measured", _wheels(frame.speeds_mm_s))
    for bearing, value in zip(status.robot.bearings_deg, sensors.get("proximity", ()), strict=False):
        bar = "█" * round(BAR_WIDTH * value / status.robot.proximity_max)
        row(f"{bearing:+5.0f}°", f"{value:4} {bar:·<{BAR_WIDTH}}")
    row("ambient", " ".join(f"{value:4}" for value in sensors.get("ambient", ())))
    row("camera", _strip(sensors["pixels"]) if sensors.get("pixels") else "")
    spikes = frame.telemetry.get("spikes", {})
    row("spikes", "  ".join(f"{name} {len(updates)}" for name, updates in spikes.items()))
    for name, probe in list(frame.telemetry.get("probes", {}).items())[:MOST_PROBES]:
        row(
            f"probe {name}",
            "  ".join(f"{key} {math.nan if value is None else value:.4g}" for key, value in probe.items()),
        )
    return table


def show(status: Status, frames: Iterable[Frame]) -> None:
    recent = deque[Frame](maxlen=FRESH_TICKS)
    with Live(auto_refresh=False) as live:
        for frame in frames:
            if frame.state is State.DISCONNECTED:
                recent.clear()
            recent.append(frame)
            sensors = {name: values for each in recent for name, values in each.sensors.items()}
            live.update(render(status, frame, sensors), refresh=True)
