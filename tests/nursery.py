"""Forks `khepera-sim` and `khepera-evolve` on request. Started afresh, each spends a second on numba and the kernels.

Standard input is a socket. A request holds the command, folder and environment, and passes three streams.
"""

import atexit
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

COMMANDS = {"khepera-sim": "kheperad.virtual.main", "khepera-evolve": "kheperad.cli.evolving"}


class Nursery:
    def __init__(self, env):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            env = env | {"OPENBLAS_NUM_THREADS": "1"}  # a process with threads cannot safely fork
            process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=env, start_new_session=True)
        self._lock = threading.Lock()
        atexit.register(process.wait)
        atexit.register(self._socket.close)

    def fork(self, words, streams, cwd, env):
        """A psutil.Process. The caller has to be a subreaper, and so becomes its parent."""
        with self._lock:
            socket.send_fds(self._socket, [json.dumps([words, str(cwd), env]).encode()], streams)
            return psutil.Process(int(self._socket.recv(16)))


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
    load_kernels()
    for module in COMMANDS.values():
        importlib.import_module(module)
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
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.modules[COMMANDS[sys.argv[0]]].main()


if __name__ == "__main__":
    _serve()
