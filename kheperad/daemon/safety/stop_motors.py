"""`kheperad --stop-motors`: the stop that systemd runs after any exit."""

import asyncio

from kheperad.api import Driver
from kheperad.api.errors import KheperaError
from kheperad.link.handshake import stop_and_drain
from kheperad.link.ports import Port
from kheperad.link.scheduler import Scheduler

GIVE_UP_S = 2.5


async def stop_motors(name: str, driver: Driver) -> None:
    """If this fails, a dead daemon's guardian goes on trying."""
    if name.startswith("sim://"):
        return  # that robot ended with its daemon
    loop = asyncio.get_running_loop()
    give_up = loop.time() + GIVE_UP_S
    link = Scheduler(driver)
    port = Port(name, driver.baud, driver.stop_bits)
    port.claim()
    try:
        while True:
            try:
                if link.transport is None:
                    await port.borrow()
                    await port.open(link, despite_holder=True)
                port.restore()
                if await stop_and_drain(link, driver):
                    port.relieve()
                    return
                raise KheperaError(f"{name}: the robot does not confirm a stop at {driver.baud} baud.")
            except KheperaError:
                if loop.time() > give_up:
                    raise
                await asyncio.sleep(0.05)
    finally:
        if link.transport is not None:
            link.transport.abort()
            await asyncio.sleep(0)  # for it to be unlocked
        port.release()
