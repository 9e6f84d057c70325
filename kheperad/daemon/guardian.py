"""The guardian: a process that stops the robot when the loop falls silent or dies.

It runs as a script on the standard library alone, so that it starts in milliseconds. Its standard
input is a packet socket to the loop.
"""

import contextlib
import os
import select
import signal
import socket
import time

PORT = b"P"  # followed by the stop command, with the port's descriptor; with none, let go of the port
RENEW = b"R"
DISARM = b"D"  # the robot has confirmed a stop
FIRED = b"F"  # to the loop

LEASE_S = 0.15
REPEAT_S = 0.1
GIVE_UP_S = 2.0


class Guardian:
    def __init__(self, loop: socket.socket) -> None:
        self._loop = loop
        self._port: int | None = None
        self._stop = b""

    def watch(self) -> None:
        """Until the loop's end of the socket closes."""
        wait_s: float | None = None
        while True:
            if not select.select([self._loop], [], [], wait_s)[0]:
                self._send_stop()  # its replies are left to the loop, which may wake up again
                if wait_s == LEASE_S:
                    with contextlib.suppress(OSError):
                        self._loop.send(FIRED, socket.MSG_DONTWAIT)
                wait_s = REPEAT_S
                continue
            try:
                message, descriptors, _, _ = socket.recv_fds(self._loop, 256, 1)
            except OSError:
                return
            if not message:
                return
            if message.startswith(PORT):
                if self._port is not None:
                    os.close(self._port)
                self._port, self._stop = descriptors[0] if descriptors else None, message[1:]
            else:
                wait_s = LEASE_S if message == RENEW else None

    def stop_for_good(self) -> None:
        """The first `d` may answer the dead loop's last command, so it takes two to be sure."""
        give_up = time.monotonic() + GIVE_UP_S
        confirmed = 0
        while confirmed < 2 and time.monotonic() < give_up and self._send_stop():
            confirmed += self._acknowledged()

    def _send_stop(self) -> bool:
        if self._port is None:
            return False
        try:
            os.write(self._port, b"\n" + self._stop)  # the line end closes any half-sent command
        except BlockingIOError:
            pass
        except OSError:
            return False
        return True

    def _acknowledged(self) -> bool:
        assert self._port is not None
        heard, until = b"", time.monotonic() + REPEAT_S
        while (left_s := until - time.monotonic()) > 0 and select.select([self._port], [], [], left_s)[0]:
            with contextlib.suppress(OSError):
                heard = heard[-256:] + os.read(self._port, 4096)
            if b"d" in heard.splitlines():
                return True
        return False


def name_process(name: str) -> None:
    """Leave all signals to the loop, and show up under a telling name."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(OSError):
        os.write(descriptor := os.open("/proc/self/comm", os.O_WRONLY), name.encode())
        os.close(descriptor)


if __name__ == "__main__":
    name_process("khepera-guard")
    guardian = Guardian(socket.socket(fileno=0))
    guardian.watch()
    guardian.stop_for_good()
