"""The makers' simulated Thymio, `asebaplayground`, behind a cable that can be slow or cut.

It listens on every address, so it runs in a network namespace of its own, and is reached through a Unix socket.
"""

import contextlib
import fcntl
import os
import queue
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

SIOCSIFFLAGS, UP_AND_RUNNING = 0x8914, 0x41
PORT = 33333
WORLD = """<!DOCTYPE aseba-playground>
<aseba-playground>
  <color name="wall" r="0.9" g="0.9" b="0.9"/><world w="100" h="100" color="wall" {world}/>
  <robot type="thymio2" x="{x}" y="{y}" angle="{angle}" port="{port}"/>
</aseba-playground>
"""
SPEEDS, PROXIMITY = (59, 2), (42, 7)
"""Addresses and sizes. They are literal here, so that this and the driver share no mistake."""


class Playground:
    """A square of 1 m. The robot's place is in cm, and its heading in radians."""

    def __init__(self, rig, x=50, y=50, angle=0.0, round_trip_s=0.0, world=""):
        from tests.rig import QUIET, ROOT, system_program, until

        rig.require("system", "the playground")
        for program in ("asebaplayground", "socat", "unshare"):
            system_program(program)
        file, self._door = rig.folder / "world.playground", rig.folder / "playground.sock"
        file.write_text(WORLD.format(x=x, y=y, angle=angle, port=PORT, world=world))
        env = rig.env | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(rig.folder), "XDG_DATA_HOME": str(rig.folder)}
        inside = sys.executable, ROOT / "tests/playground.py", file, self._door
        process = rig.spawn("unshare", "-rn", *inside, env=env, **QUIET)
        until(lambda: self._door.exists() or process.poll() is not None)
        assert process.poll() is None, "the playground did not start. Does `unshare -rn true` work here?"
        self._server = rig.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        rig.stack.callback(self._server.shutdown, socket.SHUT_RDWR)
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._delay_s, self._robot, self._heard = round_trip_s / 2, None, b""
        self._is_cut = False
        self.stray = b""
        """Goes to the host ahead of the robot's next bytes."""
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        """The playground drops its last connection for each new one."""
        with contextlib.suppress(OSError):
            while True:
                host = self._server.accept()[0]
                host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._is_cut:
                    host.close()
                    continue
                (robot := socket.socket(socket.AF_UNIX)).connect(str(self._door))
                self._robot = robot
                for ends in ((host, self._robot), (self._robot, host)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        under_way = queue.SimpleQueue()

        def deliver():
            for due, data in iter(under_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                with contextlib.suppress(OSError):
                    target.sendall(b"" if self._is_cut else data)

        threading.Thread(target=deliver, daemon=True).start()
        with source, contextlib.suppress(OSError):
            while data := source.recv(2**16):
                if source is self._robot:
                    self._heard = self._heard[-256:] + data
                    data, self.stray = self.stray + data, b""
                if not self._is_cut:
                    under_way.put((time.monotonic() + self._delay_s, data))
        under_way.put(None)

    def plug_in(self):
        """For reading it with no daemon."""
        host = socket.create_connection(self._server.getsockname())
        while self._robot is None:
            time.sleep(0.001)
        return host

    def cut(self):
        """Nothing crosses any more. Returns the seconds until the robot said that its wheels stand."""
        self._is_cut, began = True, time.monotonic()
        assert any(self.speeds()), "it was not moving"
        while any(self.speeds()):
            assert time.monotonic() - began < 10, "the robot drives on"
        return time.monotonic() - began

    def mend(self):
        self._is_cut = False

    def speeds(self):
        return self.read(*SPEEDS)

    def read(self, address, count):
        """Asked on the robot's side of the cut, once a host has connected."""
        self._heard, give_up = b"", time.monotonic() + 10
        self._robot.sendall(struct.pack("<6H", 6, 0, 0xA00B, 1, address, count))
        header = struct.pack("<4H", 2 + 2 * count, 1, 0x9005, address)
        while len(values := self._heard.partition(header)[2]) < 2 * count:
            assert time.monotonic() < give_up, "the playground does not answer"
            time.sleep(0.001)
        return struct.unpack_from(f"<{count}h", values)


def _inside_the_namespace(world, door):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == [], "this is no own namespace"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
    playground = subprocess.Popen(["asebaplayground", world])
    while f":{PORT:04X} " not in Path("/proc/self/net/tcp").read_text():
        assert playground.poll() is None
        time.sleep(0.02)
    os.execvp("socat", ["socat", f"UNIX-LISTEN:{door},fork", f"TCP:127.0.0.1:{PORT},nodelay"])


if __name__ == "__main__":
    _inside_the_namespace(*sys.argv[1:])
