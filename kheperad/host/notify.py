"""systemd's notify protocol."""

import contextlib
import os
import socket


class Notifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that no child process speaks for the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        watchdog_us = int(os.environ.pop("WATCHDOG_USEC", "0"))
        ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.watchdog_s = watchdog_us / 1e6 if watchdog_us and ours else None

    def send(self, *assignments: str) -> None:
        if self._address:
            message = "\n".join(" ".join(assignment.splitlines()) for assignment in assignments)
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
