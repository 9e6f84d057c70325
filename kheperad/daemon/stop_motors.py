"""`kheperad --stop-motors`: the stop that systemd runs after any exit."""

import asyncio

from kheperad.daemon.guardian import GIVE_UP_S
from kheperad.errors import KheperaError
from kheperad.link.handshake import stop_and_drain
from kheperad.link.holders import claim
from kheperad.link.ports import open_port
from kheperad.link.scheduler import Scheduler
from kheperad.protocol.plan import Line


async def stop_motors(port: str, line: Line, slack_s: float) -> None:
    if port.startswith("sim://"):
        return  # that robot ended with its daemon
    loop = asyncio.get_running_loop()
    give_up = loop.time() + GIVE_UP_S + 0.5  # a dead daemon's guardian may hold the port that long
    scheduler = Scheduler(line.model, line.baud, slack_s, lambda kind: None)
    with claim(port):
        while True:
            try:
                if scheduler.transport is None:
                    await open_port(port, line.baud, line.model.stop_bits, scheduler)
                if await stop_and_drain(scheduler, line.model.stop):
                    return
                raise KheperaError(f"{port}: the robot does not confirm a stop at {line.baud} baud.")
            except KheperaError:
                if loop.time() > give_up:
                    raise
                await asyncio.sleep(0.05)
