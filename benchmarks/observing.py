"""What watching costs the loop, and how quick the page and a replay are."""

import contextlib
import json
import selectors
import socket
import subprocess
import threading
import time

import msgspec
import numpy as np

from benchmarks.loop import ROUNDS, TICKS, driving, period_errors_ms, scraping, time_daemon, time_peer
from benchmarks.report import PEAK, Figure, p99
from kheperad.client import read_source
from kheperad.recording.files import recording_to
from tests.rig import QUIET, ROOT, Rig, browser, fetch

WATCH = b'{"jsonrpc": "2.0", "id": 1, "method": "watch"}\n'
SHOWN = """new MutationObserver(() => {
  const time = document.body.dataset.time;
  requestAnimationFrame(() => (window.delays ??= []).push(Date.now() - 1000 * time));
}).observe(document.body, {attributeFilter: ["data-time"]})"""


@contextlib.contextmanager
def watchers(daemon, count):
    """And one more that never reads."""
    done = threading.Event()
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:
        for index in range(count + 1):
            (connection := stack.enter_context(socket.socket(socket.AF_UNIX))).connect(str(daemon.socket))
            connection.sendall(WATCH)
            if index:
                selector.register(connection, selectors.EVENT_READ)

        def read():
            while not done.is_set():
                for key, _ in selector.select(0.1):
                    key.fileobj.recv(2**16)

        (thread := threading.Thread(target=read)).start()
        yield
        done.set()
        thread.join()


def crowd():
    with Rig() as rig:
        robot = rig.robot()
        with driving(rig, robot) as daemon, watchers(daemon, 50), scraping(daemon, 0.1):
            since = time.monotonic()
            time.sleep(61)
            lateness_ms = daemon.status().timing.lateness_p99_ms
            times = np.array([e["received"] for e in robot.exchanges if e["request"] == "N" and e["received"] > since])
    yield Figure("50 watchers, one stalled, and a 10 Hz scraper: p99 tick lateness", lateness_ms, "ms", at_most=1)
    yield Figure("  p99 period error at the robot", p99(period_errors_ms(times)), "ms", at_most=1)


def observed():
    ours, peers, delays = [], [], []
    with Rig() as rig, browser() as chromium:

        @contextlib.contextmanager
        def all_on(daemon):
            ctl = "kheperactl", "--socket", daemon.socket
            view = rig.spawn(*ctl, "view", "--json", stdout=subprocess.PIPE)
            recorder = rig.spawn(*ctl, "record", f"{len(ours)}.mcap", **QUIET)
            with chromium.new_page() as page, scraping(daemon, 1.0):
                page.goto(json.loads(view.stdout.readline())["url"])
                page.wait_for_timeout(2000)
                page.evaluate(SHOWN)
                yield
                delays.extend(page.evaluate("window.delays"))
            view.terminate()
            recorder.terminate()

        robot = rig.robot()
        for _ in range(ROUNDS):
            ours.append(p99(period_errors_ms(time_daemon(rig, robot, TICKS, all_on)[0])))
            peers.append(p99(period_errors_ms(time_peer(rig, robot, "RateLimiter", TICKS))))
    yield Figure("page, recorder and scraper on: p99 period error", np.median(ours), "ms")
    yield Figure("  over RateLimiter's on the idle machine", np.median(ours) / np.median(peers), at_most=0.5)
    yield Figure("  p99 from a tick's start to the page's next paint", p99(delays), "ms", at_most=100)


def replay():
    """The hour is real ticks of a lockstep robot, stamped 100 ms apart. The longer one repeats it."""
    with Rig() as rig:
        robot, daemon = rig.pair("--lockstep")
        frames = (client := daemon.client()).watch_json()
        daemon.drive(robot, read_source(ROOT / "examples/proximity.bin"))
        hour = [json.loads(next(frames)) for _ in range(36_000)]
        client.close()
        daemon.process.terminate()
        found = []
        for hours in (1, 10):
            with recording_to(rig.folder / f"{hours}.mcap") as recorder:
                for index in range(hours * len(hour)):
                    recorder.add(msgspec.json.encode(hour[index % len(hour)] | {"time": 1e9 + index / 10}))
            began = time.perf_counter()
            timed = "kheperactl", "replay", f"{hours}.mcap", "--json"
            done = rig.run(*PEAK, *timed)
            result = json.loads(done.stdout)
            assert result["differing"] == 0 and result["steps"] > 30_000 * hours
            found.append((time.perf_counter() - began, float(done.stderr)))
        began = time.perf_counter()
        url = json.loads(rig.spawn("kheperactl", "view", "10.mcap", "--json", stdout=subprocess.PIPE).stdout.readline())
        opened = time.perf_counter()
        for stretch in range(1800, 1804):
            fetch(f"{url['url']}stretch/{stretch}")
        viewing = opened - began, time.perf_counter() - opened
        size = (rig.folder / "1.mcap").stat().st_size
    yield Figure("replay of an hour, start to exit", found[0][0], "s", at_most=5)
    yield Figure("  its size", size / 1e6, "MB")
    yield Figure("  ten hours", found[1][0], "s")
    yield Figure("  memory for ten hours less that for one", found[1][1] - found[0][1], "MB", at_most=2)
    yield Figure("view of ten hours: until it prints its address", viewing[0], "s")
    yield Figure("  fetching the frames for a jump of the slider", viewing[1] * 1e3, "ms")


BENCHMARKS = (crowd, observed, replay)
