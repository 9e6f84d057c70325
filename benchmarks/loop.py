"""The loop's timing and cost, measured where the virtual robot receives the bytes."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
import threading
import time
from collections import defaultdict

import numpy as np
import psutil

from benchmarks.report import Figure, p99
from kheperad.api import installed
from kheperad.client import Source
from tests.rig import ROOT, Rig, until

GENOME = Source("spin", b"10000000010000 10000000000000 10000000000000 10000000010000")  # it never meets a wall
ROUNDS, TICKS = int(os.environ.get("ROUNDS", 5)), 200
PEERS = ("RateLimiter", "AsyncRateLimiter")


def tick_times(robot, since):
    return np.array([e["received"] for e in robot.exchanges if e["request"] == "N" and e["received"] >= since])


def period_errors_ms(times):
    return np.abs(np.diff(times) - 0.1) * 1e3


def sense_to_act_ms(robot, since):
    pairs = itertools.pairwise(e for e in robot.exchanges if e["received"] >= since)
    return [(b["received"] - a["replied"]) * 1e3 for a, b in pairs if a["request"] == "E" and b["request"][0] == "D"]


@contextlib.contextmanager
def driving(rig, robot, **config):
    daemon = rig.daemon(robot, **config)
    daemon.drive(robot, GENOME)
    time.sleep(1)
    yield daemon
    assert daemon.status().state == "running"
    daemon.process.terminate()
    daemon.process.wait()


def time_daemon(rig, robot, ticks, load=contextlib.nullcontext, **config):
    with driving(rig, robot, **config) as daemon, load(daemon):
        assert daemon.status().realtime == (config.get("realtime_priority") != 0), "real-time priority is not allowed"
        since = time.monotonic()
        time.sleep(ticks / 10 + 0.15)
        return tick_times(robot, since)[: ticks + 1], sense_to_act_ms(robot, since)


def time_peer(rig, robot, kind, ticks):
    since = time.monotonic()
    rig.run(sys.executable, ROOT / "benchmarks/peer_loop.py", kind, robot.port, ticks + 6)
    return tick_times(robot, since)[5:]


def cyclictest_ms(rig, ticks):
    """As a period error: the least that a loop which sleeps until its deadline can have here."""
    lines = rig.run("cyclictest", "--priority=50", "--interval=100000", f"--loops={ticks}", "--verbose").stdout
    return np.abs(np.diff([int(us) for us in re.findall(r"^ *0: *\d+: *(\d+)", lines, re.MULTILINE)])) / 1e3


def idle():
    """Interleaved rounds. Each figure is the median, over the rounds, of a round's p99."""
    errors, delays, floors = defaultdict(list), [], []
    with Rig() as rig:
        robot = rig.robot()
        for _ in range(ROUNDS):
            for name, priority in (("real-time", 50), ("normal priority", 0)):
                times, delay = time_daemon(rig, robot, TICKS, realtime_priority=priority)
                errors[name].append(p99(period_errors_ms(times)))
                delays += delay
            for peer in PEERS:
                errors[peer].append(p99(period_errors_ms(time_peer(rig, robot, peer, TICKS))))
            floors.append(p99(cyclictest_ms(rig, TICKS // 2)))
    error = {name: float(np.median(values)) for name, values in errors.items()}
    best_peer = min(error[peer] for peer in PEERS)
    for name, value in error.items():
        yield Figure(f"p99 period error, idle: {name if name in PEERS else 'kheperad, ' + name}", value, "ms")
    yield Figure("  over the better peer's, real-time", error["real-time"] / best_peer, at_most=0.25)
    yield Figure("  over the better peer's, normal priority", error["normal priority"] / best_peer, at_most=0.5)
    yield Figure("  cyclictest: p99 change in wake-up delay from one period to the next", np.median(floors), "ms")
    yield Figure("p99 from last sensor byte to first motor byte", p99(delays), "ms", at_most=1)


def models():
    """Interleaved with the peer, which talks to a Khepera."""
    errors = defaultdict(list)
    with Rig() as rig:
        robots = {name: rig.robot("--model", name, name=name) for name in installed.names("robot") if name != "mazebot"}
        for _ in range(min(ROUNDS, 3)):
            errors["peer"].append(p99(period_errors_ms(time_peer(rig, robots["khepera"], PEERS[0], TICKS))))
            for name in [name for name in robots if name != "khepera"]:
                errors[name].append(p99(period_errors_ms(time_daemon(rig, robots[name], TICKS, model=name)[0])))
    peer = np.median(errors.pop("peer"))
    for name, values in errors.items():
        yield Figure(f"p99 period error over RateLimiter's, real-time: {name}", np.median(values) / peer, at_most=0.5)


def shortest_period():
    """With a robot that answers at once. A period is held if under 0.1% of its deadlines are missed in 10 s."""
    held = float("nan")
    with Rig() as rig:
        robot = rig.robot("--lockstep", "--camera", "none")
        for period_ms in (20, 10, 5, 4, 3, 2, 1.5, 1):
            with driving(rig, robot, period_s=period_ms / 1e3, baud=4_000_000) as daemon:
                first = daemon.status()
                time.sleep(10)
                last = daemon.status()
            missed = last.overruns - first.overruns + last.dropped["answers"] - first.dropped["answers"]
            if missed > 0.001 * (last.tick - first.tick):
                break
            held = period_ms
    yield Figure("shortest period that it holds when the line is no limit", held, "ms")


def busy():
    with Rig() as rig:
        robot = rig.robot()
        for _ in range(os.cpu_count()):
            rig.spawn(sys.executable, "-c", "while True: pass")
        times, _ = time_daemon(rig, robot, 600)
    yield Figure("p99 period error, every core busy, real-time", p99(period_errors_ms(times)), "ms", at_most=1)


@contextlib.contextmanager
def scraping(daemon, period_s):
    done = threading.Event()

    def scrape():
        while not done.wait(period_s):
            daemon.scrape()

    (thread := threading.Thread(target=scrape)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def endurance(seconds=600):
    with Rig() as rig:
        robot = rig.robot()
        with driving(rig, robot) as daemon, scraping(daemon, 5.0):
            rig.spawn(
                "kheperactl",
                "--socket",
                daemon.socket,
                "watch",
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            loop = psutil.Process(daemon.process.pid)
            processes = [loop, *loop.children()]
            time.sleep(60)  # for the last minute's statistics and the last 30 s of frames to fill up
            since, memory, cpu = (
                time.monotonic(),
                loop.memory_info().rss,
                sum(sum(p.cpu_times()[:2]) for p in processes),
            )
            time.sleep(seconds)
            cpu = sum(sum(p.cpu_times()[:2]) for p in processes) - cpu
            status, grown = daemon.status(), loop.memory_info().rss
            times = tick_times(robot, since)
    slope = np.polyfit(np.arange(len(times)), times, 1)[0]
    yield Figure(
        f"overruns in {seconds // 60} minutes, with a watcher and a scrape every 5 s", status.overruns, at_most=0
    )
    yield Figure("  drift", abs(slope - 0.1) * 600 * 1e3, "ms/min", at_most=0.5)
    yield Figure("  CPU of all the daemon's processes", 100 * cpu / seconds, "% core", at_most=3)
    yield Figure("  memory of the loop's process", grown / 1e6, "MB", at_most=80)
    yield Figure("  its growth", (grown - memory) / 1e6, "MB")


def commands():
    starts, statuses = [], []
    with Rig() as rig:
        robot = rig.robot()
        (rig.folder / "genome").write_bytes(GENOME.data)
        for _ in range(6):
            daemon = rig.daemon(robot)
            since = time.monotonic()
            daemon.ctl("load", "genome", "--start")
            until(robot.moving)
            starts.append(
                next(e["received"] for e in robot.exchanges if e["received"] > since and any(e["motors"])) - since
            )
            for _ in range(5):
                since = time.monotonic()
                daemon.ctl("status")
                statuses.append(time.monotonic() - since)
            daemon.process.terminate()
            daemon.process.wait()
    yield Figure("`kheperactl status`, worst of 30", max(statuses) * 1e3, "ms", at_most=150)
    yield Figure("`load --start` to first motor command, new daemon, worst of 5", max(starts[1:]), "s", at_most=1)


BENCHMARKS = (idle, models, shortest_period, busy, commands, endurance)
