"""`kheperad --stop-motors`: the stop that systemd runs after any exit."""

import asyncio

from kheperad.api.errors import KheperaError
from kheperad.link.ports import Port
from kheperad.robots.kteam.handshake import stop_and_drain
from kheperad.robots.kteam.plan import Line
from kheperad.robots.kteam.scheduler import Scheduler

GIVE_UP_S = 2.5


async def stop_motors(name: str, line: Line, slack_s: float) -> None:
    """If this fails, a dead daemon's guardian goes on trying."""
    if name.startswith("sim://"):
        return  # that robot ended with its daemon
    loop = asyncio.get_running_loop()
    give_up = loop.time() + GIVE_UP_S
    scheduler = Scheduler(line.model, line.baud, slack_s, lambda kind: None)
    port = Port(name, line.baud, line.model.stop_bits)
    port.claim()
    try:
        while True:
            try:
                if scheduler.transport is None:
                    await port.borrow()
                    await port.open(scheduler, despite_holder=True)
                port.restore()
                if await stop_and_drain(scheduler, line.model.stop):
                    port.relieve()
                    return
                raise KheperaError(f"{name}: the robot does not confirm a stop at {line.baud} baud.")
            except KheperaError:
                if loop.time() > give_up:
                    raise
                await asyncio.sleep(0.05)
    finally:
        if scheduler.transport is not None:
            scheduler.transport.abort()
            await asyncio.sleep(0)  # for it to be unlocked
        port.release()
