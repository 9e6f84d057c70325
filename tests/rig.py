"""Real processes for tests and benchmarks: virtual robots, daemons and commands, in a folder of their own."""

import contextlib
import ctypes
import functools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kheperad.client import Client, Refused, Source
from tests.nursery import COMMANDS, SIMULATING, Forked, start

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
NO_NOISE = "--set=physics.speed_noise=0", "--set=physics.sensor_noise=0"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
OWNER = "RIG_FOLDER"  # in the environment of every process that a rig starts, and so of their descendants
PR_SET_CHILD_SUBREAPER = 36
SYSTEM_PROGRAMS = {"dask", "prometheus", "promtool"}
FORKING_OPTIONS = {"cwd", "env", "stdin", "stdout", "stderr", "text", "pipesize", "start_new_session"}


def private_environment(folder):
    """Keeps a process away from the user's own state, daemons and D-Bus, and from the machine's."""
    return {
        "XDG_RUNTIME_DIR": str(folder),
        "XDG_STATE_HOME": str(folder),
        "XDG_CACHE_HOME": str(ROOT / ".cache"),  # shared, so that each kernel is compiled once
        "MPLCONFIGDIR": str(ROOT / ".cache/matplotlib"),
        "KHEPERAD_SOCKET": f"{folder}/kheperad/control.sock",
        "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/no-bus",
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/no-bus",
    }


def is_inherited(variable):
    return not variable.startswith(("KHEPERA", "STATE_DIRECTORY", "CACHE_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_"))


def environment(folder):
    inherited = {key: value for key, value in os.environ.items() if is_inherited(key)}
    return (
        inherited
        | private_environment(folder)
        | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT / "tests/stranger"), os.environ.get("PYTHONPATH")])),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        }
    )


@functools.cache
def nursery(simulating):
    return start(environment("/nonexistent"), simulating)


def keeps_real_time(command):
    return bool(re.search(r"khepera-sim |sim://", command)) and "lockstep" not in command


def until(condition, timeout_s=60.0, pause_s=0.01):
    """The condition's first true value."""
    give_up = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < give_up, f"still false after {timeout_s} s"
        time.sleep(pause_s)
    return value


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
        return response.read().decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def scripted(**options):
    """By default it spins on the spot, so no wall ever stops it."""
    return Source("scripted", options=options)


class Robot:
    """A `khepera-sim`, and what it has received."""

    def __init__(self, rig, name, flags):
        self.port, self._log = rig.folder / name, rig.folder / f"{name}.jsonl"
        self._exchanges, self._read = [], 0
        words = "khepera-sim", "--link", self.port, "--log", self._log, "--stdin", *flags
        self.process = rig.spawn(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout.readline(), "the virtual robot did not start"

    @property
    def exchanges(self):
        with self._log.open("rb") as log:
            log.seek(self._read)
            whole = log.read().rpartition(b"\n")[0]
        self._read += len(whole) + bool(whole)
        self._exchanges += map(json.loads, whole.splitlines())
        return self._exchanges

    def requests(self, since=0.0):
        return [exchange["request"] for exchange in self.exchanges if exchange["received"] >= since]

    def moving(self):
        return bool(self.exchanges) and any(self.exchanges[-1]["motors"])

    def stopped(self):
        return not self.moving()

    def stopped_at(self, since):
        """When the first stop after `since` had crossed the wire. The robot must not have moved again."""
        until(self.stopped)
        later = [exchange for exchange in self.exchanges if exchange["arrived"] >= since]
        first = next(index for index, exchange in enumerate(later) if not any(exchange["motors"]))
        assert not any(any(exchange["motors"]) for exchange in later[first:])
        return later[first]["arrived"]

    def inject(self, *faults):
        self.process.stdin.write("".join(f"{fault}\n" for fault in faults).encode())
        self.process.stdin.flush()


class Daemon:
    def __init__(self, rig, port, flags, name, config, wait, popen, prefix):
        self._rig = rig
        if not (config.get("free_run") or "--free-run" in flags):
            rig.require("realtime", "a daemon that does not run free")
        self.socket, self.state_dir = rig.folder / f"{name}.sock", rig.folder / f"{name}-state"
        self.log = rig.folder / f"{name}.log"
        settings = rig.folder / f"{name}.toml"
        settings.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in config.items()))
        where = ["--socket", self.socket, "--state-dir", self.state_dir, "--metrics", "127.0.0.1:0"]
        with self.log.open("ab") as log:
            words = [*prefix, "kheperad", "--json", "--config", settings, "--port", port, *where, *flags]
            self.process = rig.spawn(*words, **{"stdout": subprocess.PIPE, "stderr": log} | popen)
        ready = json.loads(self.process.stdout.readline() or "{}")
        assert "metrics" in ready, self.log.read_text()
        self.metrics_address = ready["metrics"]
        if wait:
            until(lambda: self.status().connected)

    def client(self):
        return self._rig.stack.enter_context(Client(self.socket))

    def status(self):
        with Client(self.socket) as client:
            return client.status()

    def reaches(self, state):
        return until(lambda: (status := self.status()).state == state and status)

    def drive(self, robot, source=None):
        with Client(self.socket) as client:
            client.load(source or scripted(pause_s=0.005), start=True)
        until(robot.moving)

    def ticks_pass(self, count):
        first = self.status().tick
        until(lambda: self.status().tick >= first + count)

    def ctl(self, *words, **options):
        return self._rig.run("kheperactl", "--socket", self.socket, *words, **options)

    def children(self, name):
        assert name != "khepera-worker" or not isinstance(self.process, Forked), "this test needs `rig.forks = False`"
        named = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.Error):
                named += [child] * (child.name() == name and child.status() != psutil.STATUS_ZOMBIE)
        return named

    def scrape(self):
        return fetch(f"http://{self.metrics_address}/metrics")

    def metric(self, name, **labels):
        samples = (s for family in text_string_to_metric_families(self.scrape()) for s in family.samples)
        return next(sample.value for sample in samples if (sample.name, sample.labels) == (name, labels))


class Rig:
    def __init__(self, marks=None):
        """`marks` are those of a test: the rig refuses to start what belongs in another phase.

        With none it starts anything, and each command afresh, since benchmarks time them.
        """
        self.marks = marks
        self.forks = marks is not None
        """A forked daemon's workers are not its children. A test that minds turns this off."""
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # so that orphans stay our descendants
        self.folder = Path(tempfile.mkdtemp(prefix="kheperad-"))  # short enough for a socket's path
        self.stack = contextlib.ExitStack()
        self.stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.stack.callback(self._end_survivors)
        self._usual_env = environment(self.folder)
        self.env = dict(self._usual_env)

    def require(self, mark, what):
        assert self.marks is None or mark in self.marks, f"{what} needs @pytest.mark.{mark} on its test"

    def _command(self, words, options):
        words = list(map(str, words))
        if keeps_real_time(" ".join(words)):
            self.require("realtime", "a robot that is not in lockstep")
        if Path(words[0]).name in SYSTEM_PROGRAMS:
            self.require("system", words[0])
        env = options.get("env", self.env) | {OWNER: str(self.folder)}
        return words, {"cwd": self.folder} | options | {"env": env}

    def processes(self):
        """All that this rig started and that still live, with their descendants, orphans included."""
        own = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if has_ended(process) and process.name() in ("khepera-worker", "khepera-guard"):
                    process.wait(0)  # or every later look has to go through them all
                else:  # /proc shows a forked one with its nursery's environment
                    own += [process] * (str(self.folder) in (process.environ().get(OWNER), process.cwd()))
        return own

    def _end_survivors(self):
        """A guardian outlives its daemon for as long as a stop is unconfirmed."""
        while survivors := self.processes():
            end(survivors)

    def _may_fork(self, words, options):
        """Not after a change to `env` that an import might read."""
        changed = {name for name, _ in options["env"].items() ^ self._usual_env.items()} - {OWNER}
        if words[0] not in COMMANDS or options.keys() - FORKING_OPTIONS or any("KHEPERA" not in n for n in changed):
            return False
        return self.forks or (words[0] == "khepera-sim" and "--stdin" in words)

    def _start(self, words, options):
        words, options = self._command(words, options)
        if not self._may_fork(words, options):
            return subprocess.Popen(words, **options)
        simulating = words[0] in SIMULATING or (words[0] == "kheperactl" and bool({"genome", "replay"} & {*words}))
        return Forked(words, nursery(simulating), None if simulating else nursery(True), **options)

    def spawn(self, *words, **options):
        process = self.stack.enter_context(self._start(words, {"start_new_session": True} | options))
        self.stack.callback(process.kill)
        return process

    def run(self, *words, ok=True, timeout=170, input=None, **options):
        """With `ok` false the command must fail, and cleanly."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        pipes["stdin"] = subprocess.DEVNULL if input is None else subprocess.PIPE
        with self._start(words, pipes | options) as process:
            try:
                output = process.communicate(input, timeout)
            finally:
                process.kill()
        done = subprocess.CompletedProcess(process.args, process.returncode, *output)
        assert ok is None or (done.returncode == 0) == ok, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def robot(self, *flags, name="robot"):
        return Robot(self, name, flags)

    def daemon(self, port, *flags, name="daemon", wait=True, popen=None, prefix=(), **config):
        return Daemon(self, getattr(port, "port", port), flags, name, config, wait, popen or {}, prefix)

    def pair(self, *flags, name="", **config):
        robot = self.robot(*flags, name=f"robot{name}")
        return robot, self.daemon(robot, name=f"daemon{name}", free_run="--lockstep" in flags, **config)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stack.close()


def end(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)


def has_ended(process):
    """For a psutil.Process. An orphan stays a zombie until the tests end."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def refusal(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except Refused as error:
        return error
    raise AssertionError("the daemon did not refuse")


def system_program(name):
    """CI installs these. Elsewhere a test that needs a missing one is skipped."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if path is None and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed")
    assert path, f"{name} is not installed"
    return path


@contextlib.contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=system_program("chromium"), args=quiet)
