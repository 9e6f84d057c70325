"""Forks commands on request. Started afresh, each spends most of its time on imports.

There is one nursery that has loaded numba and the kernels, and one that has not, as the daemon must not.
Standard input is a socket. A request holds the command, folder and environment. It passes a pipe for the answer,
three streams, and perhaps the socket of the nursery from which the command is to get its workers and virtual robot.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

HELPERS = "kheperad.daemon.workers.main", "kheperad.virtual.main"
SIMULATING = {"khepera-sim": "kheperad.virtual.main", "khepera-evolve": "kheperad.cli.evolving.main"}
PLAIN = {
    "kheperad": "kheperad.daemon.main",
    "kheperactl": "kheperad.cli.ctl",
    "kv": "kheperad_kv.main",
    "kv7": "kheperad_kv.main",
}
COMMANDS = SIMULATING | PLAIN


def start(env, simulating):
    """Returns the nursery's socket."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = env | {"OPENBLAS_NUM_THREADS": "1"}  # a process with threads cannot safely fork
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, *["simulating"] * simulating], stdin=theirs, env=env
        )
    atexit.register(process.wait)
    atexit.register(process.kill)
    return ours


class Forked(subprocess.Popen):
    """The caller has to be a subreaper, and so becomes its parent. It has a session of its own."""

    def __init__(self, words, nursery, helpers_from=None, **options):
        self._nursery, self._passed = nursery, [helpers_from.fileno()] if helpers_from else []
        super().__init__(words, **options)

    def _execute_child(self, words, *options):
        (cwd, env), pipes = options[4:6], options[9:15]
        streams = [number if end == -1 else end for number, end in enumerate((pipes[0], pipes[3], pipes[5]))]
        request = json.dumps([words, str(cwd or Path.cwd()), env]).encode()
        reading, writing = os.pipe()
        socket.send_fds(self._nursery, [request], [writing, *streams, *self._passed])
        os.close(writing)
        self._close_pipe_fds(*pipes)
        with os.fdopen(reading, "rb", buffering=0) as answer:
            self.pid, self._child_created = int(answer.read(16)), True


class Helper(Forked):
    """One that a forked command asks for. Its parent is the test, so the command cannot wait for it as for a child."""

    def __init__(self, words, nursery, **options):
        super().__init__(words, nursery, **options)
        self._handle = os.fdopen(os.pidfd_open(self.pid), "rb")

    def send_signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle.fileno(), number)

    def wait(self):
        select.select([self._handle], [], [])


def _fork_helpers_from(nursery):
    def popen(words, **options):
        return Helper(words[3:], nursery, **options)

    for module in "kheperad.daemon.workers.worker", "kheperad.daemon.virtual_robot":
        importlib.import_module(module).subprocess = SimpleNamespace(Popen=popen, PIPE=subprocess.PIPE)


def load_kernels():
    from kheperad.api import OPTICS, Arena, Physics
    from kheperad.api.registry import read_source
    from kheperad.evolve import assess
    from kheperad.robots.kteam.models import KHEPERA
    from kheperad.sim.single import SimulatedBody
    from kheperad.tasks.conditions import Stream, stream

    sensors = "proximity", "ambient", "pixels"
    SimulatedBody(KHEPERA.robot(OPTICS["k213"]), sensors, Arena(), Physics(), stream(1, Stream.STRIPES), 1, None)
    for example in ("proximity.bin", "vision.bin", "kv/avoid.net"):
        assess(read_source(Path(__file__).parent.parent / "examples" / example), trials=1)


def _load(simulating):
    from kheperad.api import installed, registry

    for module in [*COMMANDS.values(), *HELPERS] if simulating else PLAIN.values():
        importlib.import_module(module)
    if simulating:
        load_kernels()
        registry.plugins()
        for name in "evolve", "Judge", "report":
            getattr(importlib.import_module("kheperad.evolve"), name)
    for name in installed.names("robot"):
        installed.load("robot", name)
    gc.collect()
    gc.freeze()


def _serve():
    from kheperad.host import clock

    os.setsid()
    _load("simulating" in sys.argv)
    requests, (reading, writing) = socket.socket(fileno=os.dup(0)), os.pipe()
    while True:
        request, passed, _, _ = socket.recv_fds(requests, 2**20, 5)
        if not request:
            return
        if not (middle := os.fork()):
            middle = os.getpid()
            if child := os.fork():
                os.write(writing, b"%d" % child)
                os._exit(0)
            while os.getppid() == middle:  # or a worker would die with this parent
                time.sleep(0.0002)
            break
        os.waitpid(middle, 0)  # only then has the child passed to the subreaper
        answer = os.read(reading, 16)
        with contextlib.suppress(BrokenPipeError):
            os.write(passed[0], answer)
        for descriptor in passed:
            os.close(descriptor)
    requests.close()
    os.setsid()
    for number, stream in enumerate(passed[1:4]):
        os.dup2(stream, number)
    for descriptor in reading, writing, *passed[:4]:
        os.close(descriptor)
    if passed[4:]:
        os.set_inheritable(passed[4], False)
        _fork_helpers_from(socket.socket(fileno=passed[4]))
    sys.argv[:], cwd, env = json.loads(request)
    clock.STARTED = clock.now()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.modules[COMMANDS.get(sys.argv[0], sys.argv[0])].main()


if __name__ == "__main__":
    _serve()
