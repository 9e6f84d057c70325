"""`kheperactl doctor`: looks for what would keep a daemon from driving a robot well. All it does to it is stop it."""

import asyncio
import os
import resource
import statistics
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from kheperad.api import Needs
from kheperad.api.errors import KheperaError
from kheperad.api.robot import PERIOD_S
from kheperad.host import eventloop, paths
from kheperad.host.processes import CPU_LATENCY, take_realtime
from kheperad.link.holders import claim
from kheperad.link.ports import open_port, tcp_address
from kheperad.robots.kteam.command import command
from kheperad.robots.kteam.handshake import insist, with_usual_camera
from kheperad.robots.kteam.identify import identify
from kheperad.robots.kteam.models import KHEPERA
from kheperad.robots.kteam.plan import Line
from kheperad.robots.kteam.scheduler import Scheduler

SLOW_TURNAROUND_S = 0.005
GUARDIAN_PRIORITY = 51
_SPEEDS = command("E", None)


class Finding(Struct, frozen=True):
    topic: str
    text: str
    cure: str | None = None
    fatal: bool = False

    def __str__(self) -> str:
        verdict = "FAIL" if self.fatal else "warn" if self.cure else "ok"
        return f"{verdict:<5}{self.topic:<10}{self.text}" + (f"\n{'':<15}Cure: {self.cure}" if self.cure else "")


class Diagnosis(Struct):
    findings: list[Finding]
    port: str | None = None
    baud: int | None = None
    model: str | None = None


def diagnose(port: str | None) -> Diagnosis:
    diagnosis = Diagnosis([])
    try:
        diagnosis.port = port = port or paths.default_port()
        if port.startswith("sim://"):
            raise KheperaError("sim:// exists only inside a daemon. Start `khepera-sim --link PATH`, and name PATH.")
        with claim(port):
            _search(port, diagnosis)
    except KheperaError as error:
        text, _, cure = str(error).partition(". ")
        diagnosis.findings.append(Finding("port", f"{text}.", cure or "Name a serial port.", fatal=True))
        diagnosis.findings.append(Finding("ports", f"this host has: {', '.join(paths.serial_ports()) or 'none'}."))
    diagnosis.findings.append(_realtime())
    return diagnosis


def _search(port: str, diagnosis: Diagnosis) -> None:
    bauds = KHEPERA.bauds[:1] if tcp_address(port) else KHEPERA.bauds  # a serial server sets the rate itself
    # Each try has an event loop of its own, whose end waits for the thread that closes the port.
    if not any(eventloop.run(_examine(port, baud, diagnosis)) for baud in bauds):
        cure = "Check the robot's power, its cable, and that its jumpers select a serial mode."
        diagnosis.findings.append(Finding("robot", f"none answers at {', '.join(map(str, bauds))} baud.", cure, True))


async def _examine(port: str, baud: int, diagnosis: Diagnosis) -> bool:
    """Whether a robot answers at this rate."""
    scheduler = Scheduler(KHEPERA, baud, 0.1, lambda kind: None)
    await open_port(port, baud, KHEPERA.stop_bits, scheduler)  # every robot takes two stop bits
    try:
        if await insist(scheduler, _SPEEDS) is None or not (model := await identify(scheduler)):
            return False
        line = Line(model, model.bauds[0] if tcp_address(port) else baud)
        diagnosis.baud, diagnosis.model = line.baud, model.name
        diagnosis.findings.append(Finding("port", f"{port} is free, and you may use it."))
        diagnosis.findings += await _robot(port, scheduler, line)
        return True
    finally:
        if scheduler.transport:
            scheduler.transport.abort()


async def _robot(port: str, scheduler: Scheduler, line: Line) -> list[Finding]:
    scheduler.adopt(line)
    wheels = await _wheels(scheduler, line)
    line = await with_usual_camera(scheduler, line)
    start = f"kheperad --port {port} --baud {line.baud} --model {line.model.name}"
    camera = ", with a camera" if line.camera else ""
    found = Finding("robot", f"{line.model.title} at {line.baud} baud{camera}: {start}")
    return [found, wheels, await _latency(port, scheduler, line), *_budgets(line)]


async def _wheels(scheduler: Scheduler, line: Line) -> Finding:
    """Nobody is in control while we hold the port. Wheels that push a wall read 0, so the stop is sent in any case."""
    speeds = await insist(scheduler, line.model.reads["speeds"])
    if await insist(scheduler, line.model.stop) is None:
        return Finding("wheels", "it does not confirm a stop, and may be driving.", "Switch the robot off.", fatal=True)
    if speeds and any(speeds):
        left, right = (speed * line.model.speed_unit_mm_s for speed in speeds)
        text = f"they were turning at {left:.0f} and {right:.0f} mm/s with nobody in control, and are stopped."
        return Finding("wheels", text, "Find out why the last program to drive it sent no stop.")
    return Finding("wheels", "it confirms a stop.")


async def _latency(port: str, scheduler: Scheduler, line: Line) -> Finding:
    clock, extra_s = asyncio.get_running_loop().time, []
    for read in line.model.barriers[:2] * 10:
        began, size = clock(), scheduler.bytes_sent + scheduler.bytes_received
        if await scheduler.ask(read) is not None:
            size = scheduler.bytes_sent + scheduler.bytes_received - size
            extra_s.append(clock() - began - size * line.model.byte_s(line.baud))
    if len(extra_s) < 20:
        return Finding("latency", f"{20 - len(extra_s)} of 20 replies were lost or damaged.", "Check the cable.")
    text = f"a reply takes {max(0, statistics.median(extra_s)) * 1e3:.1f} ms more than its bytes need."
    if statistics.median(extra_s) < SLOW_TURNAROUND_S:
        return Finding("latency", text)
    timer = Path("/sys/bus/usb-serial/devices", Path(os.path.realpath(port)).name, "latency_timer")
    if timer.exists():
        return Finding("latency", text, f"Install 99-kheperad.rules and replug, or write 1 to {timer}.")
    return Finding("latency", text, "Use a direct cable. If replies time out, raise reply_slack_s in the config.")


def _budgets(line: Line) -> Iterator[Finding]:
    controllers = {"proximity": Needs(("proximity",))}
    if line.optics:
        controllers["16-pixel"] = Needs(("pixels",), line.optics.spread(16))
    for name, needs in controllers.items():
        try:
            worst_ms = line.plan(needs, line.model.motion_sensors, PERIOD_S).worst_s * 1e3
            yield Finding("wire", f"a {name} controller needs up to {worst_ms:.0f} ms of each 100 ms tick.")
        except KheperaError as error:
            text, _, cure = str(error).rpartition(". ")
            yield Finding("wire", f"a {name} controller: {text}.", f"{cure} Set the robot's jumpers, and --baud.")


def _realtime() -> Finding:
    if take_realtime(GUARDIAN_PRIORITY):
        if CPU_LATENCY.exists() and not os.access(CPU_LATENCY, os.R_OK | os.W_OK):
            text = "real-time priority is allowed, but idle CPUs may sleep, and a tick has to wake them."
            return Finding("priority", text, "Install 99-kheperad.rules, and join the group kheperad.")
        return Finding("priority", "real-time priority is allowed.")
    limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    cure = f"Use the systemd unit, or add `USER - rtprio {GUARDIAN_PRIORITY}` to /etc/security/limits.conf and log in."
    return Finding("priority", f"no real-time priority (rtprio is {limit}), so a busy host can delay ticks.", cure)
