"""Forks commands on request. Started afresh, each spends most of its time on imports.

There is one nursery that has loaded numba and the kernels, and one that has not, as the daemon must not.
Standard input is a socket. A request holds the command, folder and environment, and passes three streams.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil

SIMULATING = {"khepera-sim": "kheperad.virtual.main", "khepera-evolve": "kheperad.cli.evolving"}
PLAIN = {"kheperad": "kheperad.daemon.main", "kheperactl": "kheperad.cli.ctl"}
COMMANDS = SIMULATING | PLAIN


class Forked(psutil.Process):
    """Like a Popen, it may be signalled after it has ended."""

    def _send_signal(self, number):
        with contextlib.suppress(psutil.NoSuchProcess):
            super()._send_signal(number)


class Nursery:
    def __init__(self, env, simulating):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            env = env | {"OPENBLAS_NUM_THREADS": "1"}  # a process with threads cannot safely fork
            words = [sys.executable, "-P", __file__, *(SIMULATING if simulating else PLAIN)]
            process = subprocess.Popen(words, stdin=theirs, env=env, start_new_session=True)
        self._lock = threading.Lock()
        atexit.register(process.wait)
        atexit.register(self._socket.close)

    def fork(self, words, streams, cwd, env):
        """A psutil.Process. The caller has to be a subreaper, and so becomes its parent."""
        with self._lock:
            socket.send_fds(self._socket, [json.dumps([words, str(cwd), env]).encode()], streams)
            return Forked(int(self._socket.recv(16)))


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


def _serve():
    from kheperad.api import installed
    from kheperad.host import clock

    if "khepera-sim" in sys.argv:
        load_kernels()
    for command in sys.argv[1:]:
        importlib.import_module(COMMANDS[command])
    installed.names("plugin")
    gc.freeze()
    requests, (reading, writing) = socket.socket(fileno=os.dup(0)), os.pipe()
    while True:
        request, streams, _, _ = socket.recv_fds(requests, 2**20, 3)
        if not request:
            return
        if not (middle := os.fork()):
            if child := os.fork():
                os.write(writing, b"%d" % child)
                os._exit(0)
            break
        os.waitpid(middle, 0)  # only then has the child passed to the subreaper
        requests.send(os.read(reading, 16))
        for stream in streams:
            os.close(stream)
    requests.close()
    os.close(reading)
    os.close(writing)
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv[:], cwd, env = json.loads(request)
    clock.STARTED = clock.now()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.modules[COMMANDS[sys.argv[0]]].main()


if __name__ == "__main__":
    _serve()
