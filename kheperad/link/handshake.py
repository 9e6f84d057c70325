"""The first words with any robot: a stop."""

import asyncio

from kheperad.api.driver import Driver, Link, LinkLost

QUIET_S = 0.05
LONGEST_DRAIN_S = 1.0


async def stop_and_drain(link: Link, driver: Driver) -> bool:
    """Whether the robot confirmed a stop on a line that is clear of banners, junk and old replies."""
    loop, stop = asyncio.get_running_loop(), driver.stop
    give_up = loop.time() + LONGEST_DRAIN_S
    # Twice, since the first may only complete half a command that a dead program left on the line.
    await link.stop(stop)
    await link.stop(stop)
    while (wait_s := link.last_byte + QUIET_S - loop.time()) > 0:
        if loop.time() > give_up:
            raise LinkLost("it sends bytes without end. Check that it is a robot, and the baud rate.")
        await asyncio.sleep(wait_s + 0.001)
    link.rebooted = False
    return await driver.halt(link)


async def is_in_lockstep(link: Link, driver: Driver) -> bool:
    """Whether the robot's time passes with its commands, and not with the clock."""
    return bytes(await link.insist(driver.lockstep_question) or ()) == b"lockstep"
