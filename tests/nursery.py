"""Forks a `khepera-sim` on request. One that starts afresh spends a second on loading numba and the kernels.

Standard input is a socket. A request holds the arguments, folder and environment, and passes three streams.
"""

import atexit
import functools
import gc
import json
import os
import socket
import subprocess
import sys

import psutil


@functools.cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # a process with threads cannot safely fork
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=env, start_new_session=True)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def fork_robot(flags, cwd, env):
    """A psutil.Process with pipes as `stdin` and `stdout`. The caller, a subreaper, becomes its parent."""
    (their_in, our_in), (our_out, their_out) = os.pipe(), os.pipe()
    socket.send_fds(_server(), [json.dumps([flags, str(cwd), env]).encode()], [their_in, their_out, 2])
    os.close(their_in)
    os.close(their_out)
    process = psutil.Process(int(_server().recv(16)))
    process.stdin, process.stdout = os.fdopen(our_in, "wb"), os.fdopen(our_out, "rb")
    return process


def _warm_up():
    from kheperad.protocol.models import KHEPERA
    from kheperad.sim.arena import Arena
    from kheperad.sim.conditions import Stream, stream
    from kheperad.sim.main import camera_of
    from kheperad.sim.robots import SimulatedBody
    from kheperad.sim.world import Physics, make_world

    optics = camera_of("auto", KHEPERA).optics
    world = make_world(Arena(), Physics(), KHEPERA, optics, range(optics.pixels), [stream(1, Stream.STRIPES)])
    body = SimulatedBody(world, 1, None)
    body.advance((8, 8), 0.01)
    body.proximity(), body.ambient(), body.pixels()
    gc.freeze()


def _serve():
    from kheperad.sim.main import main

    _warm_up()
    requests = socket.socket(fileno=os.dup(0))
    while True:
        request, streams, _, _ = socket.recv_fds(requests, 2**20, 3)
        if not request:
            return
        if not (middle := os.fork()):
            if robot := os.fork():
                requests.send(b"%d" % robot)
                os._exit(0)
            break
        os.waitpid(middle, 0)
        for stream in streams:
            os.close(stream)
    requests.close()
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv[1:], cwd, env = json.loads(request)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    main()


if __name__ == "__main__":
    _serve()
