"""`kheperactl doctor`: looks for what would keep a daemon from driving a robot well. All it does to it is stop it."""

import os
import resource
import statistics
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from kheperad.api import Needs
from kheperad.api.driver import Driver, Link, Setup, driver_for
from kheperad.api.errors import KheperaError
from kheperad.api.robot import PERIOD_S
from kheperad.host import eventloop, paths
from kheperad.host.processes import CPU_LATENCY, take_realtime
from kheperad.link.handshake import LONGEST_ROUND_TRIP_S, round_trips_s, with_round_trip
from kheperad.link.holders import claim
from kheperad.link.ports import Port, tcp_address
from kheperad.link.scheduler import Scheduler

SLOW_TURNAROUND_S = 0.005
GUARDIAN_PRIORITY = 51
SLACK_S = 0.1
SAMPLES = 20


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
    """None for a line that has no rate."""
    model: str | None = None
    round_trip_s: float | None = None


def diagnose(port: str | None, model: str = "khepera") -> Diagnosis:
    """It speaks only the protocol of `model`, since another's requests could mean anything to the robot."""
    diagnosis, driver = Diagnosis([]), driver_for(Setup(model, reply_slack_s=SLACK_S))
    driver.check_wire()
    try:
        diagnosis.port = port = port or paths.default_port()
        if port.startswith("sim://"):
            raise KheperaError("sim:// exists only inside a daemon. Start `khepera-sim --link PATH`, and name PATH.")
        with claim(port):
            _search(port, driver, diagnosis)
    except KheperaError as error:
        text, _, cure = str(error).partition(". ")
        diagnosis.findings.append(Finding("port", f"{text}.", cure or "Name a serial port.", fatal=True))
        diagnosis.findings.append(Finding("ports", f"this host has: {', '.join(paths.serial_ports()) or 'none'}."))
    diagnosis.findings.append(_realtime())
    return diagnosis


def _search(port: str, driver: Driver, diagnosis: Diagnosis) -> None:
    bauds = driver.bauds[:1] if tcp_address(port) else driver.bauds  # a serial server sets the rate itself
    # A line with a long round trip answers at any rate, so only the first try allows for one.
    tries = [driver.changed(baud=baud, round_trip_s=LONGEST_ROUND_TRIP_S * (baud == bauds[0])) for baud in bauds]
    # Each has an event loop of its own, whose end waits for the thread that closes the port.
    if not any(eventloop.run(_examine(port, sought, diagnosis)) for sought in tries):
        cure = "Check the robot's power, its cable, and that its jumpers select a serial mode."
        cure += " Name a robot that is not K-Team's with --model, such as thymio."
        diagnosis.findings.append(Finding("robot", f"none answers at {', '.join(map(str, bauds))} baud.", cure, True))


async def _examine(port: str, sought: Driver, diagnosis: Diagnosis) -> bool:
    """Whether a robot answers at this driver's rate."""
    link = Scheduler(sought)
    link.round_trip_s = sought.round_trip_s
    await Port(port, sought.baud, sought.stop_bits).open(link)
    try:
        if (driver := await sought.identify(link)) is None:
            return False
        diagnosis.baud = baud = sought.baud if _has_rate(port) and sought.baud in driver.bauds else None
        diagnosis.model = driver.robot.model
        driver = driver.changed(baud=baud or driver.bauds[0], reply_slack_s=SLACK_S)
        link.adopt(driver)
        start = f"kheperad --port {port}{f' --baud {baud}' if baud else ''} --model {driver.robot.model}"
        line = f"at {baud} baud" if baud else "on a line that has no rate of its own"
        camera = ", with a camera" if driver.robot.camera else ""
        wheels = await _wheels(link, driver)
        samples_s = await round_trips_s(link, driver, SAMPLES)
        driver = with_round_trip(driver, samples_s or [0.0])
        diagnosis.round_trip_s = driver.round_trip_s
        diagnosis.findings += [
            Finding("port", f"{port} is free, and you may use it."),
            Finding("robot", f"{driver.title} {line}{camera}: {start}"),
            wheels,
            _latency(port, samples_s, has_rate=baud is not None),
            *_budgets(driver),
        ]
        return True
    finally:
        if link.transport:
            link.transport.abort()


def _has_rate(port: str) -> bool:
    """Bluetooth ignores the rate, and a serial server sets it itself."""
    return not tcp_address(port) and not Path(os.path.realpath(port)).name.startswith("rfcomm")


async def _wheels(link: Link, driver: Driver) -> Finding:
    """Nobody is in control while we hold the port. Wheels that push a wall read 0, so the stop is sent in any case."""
    speeds = await link.insist(driver.commands["speeds"])
    if await link.insist(driver.stop) is None:
        return Finding("wheels", "it does not confirm a stop, and may be driving.", "Switch the robot off.", fatal=True)
    if speeds and any(speeds):
        left, right = (speed * driver.robot.speed_unit_mm_s for speed in speeds)
        text = f"they were turning at {left:.0f} and {right:.0f} mm/s with nobody in control, and are stopped."
        return Finding("wheels", text, "Find out why the last program to drive it sent no stop.")
    return Finding("wheels", "it confirms a stop.")


def _latency(port: str, extra_s: list[float], has_rate: bool) -> Finding:
    if lost := SAMPLES - len(extra_s):
        cure = "Check the cable." if has_rate else "Check the link, and move the robot closer if it is wireless."
        return Finding("latency", f"{lost} of {SAMPLES} replies were lost or damaged.", cure)
    text = f"a reply takes {max(0, statistics.median(extra_s)) * 1e3:.1f} ms more than its bytes need."
    if statistics.median(extra_s) < SLOW_TURNAROUND_S or not has_rate:  # the budget says if it is too long
        return Finding("latency", text)
    timer = Path("/sys/bus/usb-serial/devices", Path(os.path.realpath(port)).name, "latency_timer")
    if timer.exists():
        return Finding("latency", text, f"Install 99-kheperad.rules and replug, or write 1 to {timer}.")
    return Finding("latency", text, "Use a direct cable. If replies time out, raise reply_slack_s in the config.")


def _budgets(driver: Driver) -> Iterator[Finding]:
    controllers = {"proximity": Needs(("proximity",))}
    if driver.robot.camera:
        controllers["16-pixel"] = Needs(("pixels",), driver.robot.camera.spread(16))
    for name, needs in controllers.items():
        try:
            plan = driver.plan(needs, ("speeds",), PERIOD_S)
            how = ", pipelined" if plan.pipelined else ""
            yield Finding(
                "wire", f"a {name} controller needs up to {plan.worst_s * 1e3:.0f} ms of each 100 ms tick{how}."
            )
        except KheperaError as error:
            text, _, cure = str(error).rpartition(". ")
            settings = "Set the robot's jumpers and --baud, or --period." if "baud" in cure else "Set it with --period."
            yield Finding("wire", f"a {name} controller: {text}.", f"{cure} {settings}")


def _realtime() -> Finding:
    if take_realtime(GUARDIAN_PRIORITY):
        if CPU_LATENCY.exists() and not os.access(CPU_LATENCY, os.R_OK | os.W_OK):
            text = "real-time priority is allowed, but idle CPUs may sleep, and a tick has to wake them."
            return Finding("priority", text, "Install 99-kheperad.rules, and join the group kheperad.")
        return Finding("priority", "real-time priority is allowed.")
    limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    cure = f"Use the systemd unit, or add `USER - rtprio {GUARDIAN_PRIORITY}` to /etc/security/limits.conf and log in."
    return Finding("priority", f"no real-time priority (rtprio is {limit}), so a busy host can delay ticks.", cure)
