"""Stops the robot before the host sleeps, by way of a delay inhibitor from systemd-logind."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

import structlog
from jeepney import DBusAddress, HeaderFields, MatchRule, Message, MessageType, message_bus, new_method_call
from jeepney.io.blocking import DBusConnection, open_dbus_connection

from kheperad.daemon.faults import Fault
from kheperad.daemon.safety.lease import Lease
from kheperad.rpc.messages import Frame

LOGIND = DBusAddress("/org/freedesktop/login1", "org.freedesktop.login1", "org.freedesktop.login1.Manager")
BUS_TIMEOUT_S = 1.0
SHORTEST_SLEEP_S = 0.5
SLEPT = "the host went to sleep. Check where the robot is, then `start`."

log = structlog.get_logger()


def slept_s() -> float:
    """Since boot. The monotonic clock stands still in sleep, so no timer or lease notices."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()


class Sleep:
    """What the host's sleep does to a daemon."""

    def __init__(self, lease: Lease, fault: Callable[[Fault], object]) -> None:
        self._lease, self._fault = lease, fault
        self._slept_s = slept_s()

    async def prepare(self) -> None:
        """Returns once the robot is known to stand still. It may not move again until `wake`."""
        self._lease.ban = Fault(SLEPT, cause="suspend")
        self._halt()
        while self._lease.armed:
            await asyncio.sleep(0.005)

    def wake(self) -> None:
        self._lease.ban = None

    def frame(self, frame: Frame) -> None:
        """Not every sleep is announced."""
        before_s, self._slept_s = self._slept_s, slept_s()
        if self._slept_s - before_s > SHORTEST_SLEEP_S:
            asyncio.get_running_loop().call_soon(self._halt)

    def _halt(self) -> None:
        self._fault(Fault(SLEPT, cause="suspend"))


class _Inhibitor:
    """logind delays sleep for as long as the descriptor that it handed out is open, 5 s at most by default."""

    def __init__(self, bus: DBusConnection, sleep: Sleep) -> None:
        self._loop, self._bus, self._sleep = asyncio.get_running_loop(), bus, sleep
        self._held = contextlib.ExitStack()
        self._asked: int | None = None
        self._preparing: asyncio.Task[None] | None = None
        self._loop.add_reader(bus.sock, self._readable)
        self._ask()
        self._readable()

    def _ask(self) -> None:
        request = new_method_call(LOGIND, "Inhibit", "ssss", ("sleep", "kheperad", "Stopping the robot", "delay"))
        self._asked = next(self._bus.outgoing_serial)
        with contextlib.suppress(OSError):  # the reader finds out
            self._bus.send(request, serial=self._asked)

    def _readable(self) -> None:
        try:
            while True:
                self._take(self._bus.receive(timeout=0))
        except TimeoutError:
            pass
        except OSError:
            log.warning("no stop before the host sleeps", reason="the system bus closed.")
            self._loop.remove_reader(self._bus.sock)
            self._sleep.wake()

    def _take(self, message: Message) -> None:
        fields = message.header.fields
        if fields.get(HeaderFields.reply_serial) == self._asked:
            self._held.close()
            if message.header.message_type is MessageType.error:
                log.warning("no stop before the host sleeps", reason=fields.get(HeaderFields.error_name))
            else:
                self._held.enter_context(message.body[0])
        # logind tells everyone. Any user can send a signal that is addressed to us.
        elif fields.get(HeaderFields.member) == "PrepareForSleep" and HeaderFields.destination not in fields:
            if self._preparing:
                self._preparing.cancel()
            if message.body[0]:
                self._preparing = asyncio.create_task(self._prepare())
            else:
                self._sleep.wake()
                self._ask()

    async def _prepare(self) -> None:
        await self._sleep.prepare()
        self._held.close()

    def close(self) -> None:
        if self._preparing:
            self._preparing.cancel()
        self._loop.remove_reader(self._bus.sock)
        self._held.close()
        self._bus.close()


def _subscribe() -> DBusConnection:
    bus = open_dbus_connection("SYSTEM", enable_fds=True, auth_timeout=BUS_TIMEOUT_S)
    rule = MatchRule(type="signal", sender=LOGIND.bus_name, interface=LOGIND.interface, member="PrepareForSleep")
    bus.send(message_bus.AddMatch(rule))
    return bus


@contextlib.asynccontextmanager
async def stopping_for_sleep(sleep: Sleep) -> AsyncIterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.callback(_Inhibitor(await asyncio.to_thread(_subscribe), sleep).close)
        except (OSError, ValueError, RuntimeError) as error:
            log.info("no stop before the host sleeps", reason=f"no system bus: {error}")
        yield
