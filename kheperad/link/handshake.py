"""The first words with any robot: a stop."""

import asyncio
import itertools
import statistics
from collections.abc import Sequence

from kheperad.api.driver import Driver, Link, LinkLost
from kheperad.api.driver.base import TURNAROUND_S

QUIET_S = 0.05
LONGEST_DRAIN_S = 1.0
LONGEST_ROUND_TRIP_S = 0.25
NEGLIGIBLE_S = 0.004
LATE_S = 0.04


async def stop_and_drain(link: Link, driver: Driver) -> bool:
    """Whether the robot confirmed a stop on a line that is clear of banners, junk and old replies.

    The first try does not wait long, so that a silent robot gets stop after stop. If anything is heard,
    the line may only be slow, and a second try allows for that.
    """
    clock, heard, usual_s = asyncio.get_running_loop().time, link.bytes_received, link.round_trip_s
    await _drain(link, driver)
    began = clock()
    if not await driver.halt(link):
        await asyncio.sleep(began + LONGEST_ROUND_TRIP_S + driver.reply_slack_s - clock())
        if link.bytes_received == heard or link.out_of_step:
            return False
        link.round_trip_s = LONGEST_ROUND_TRIP_S
        await _drain(link, driver)
        began = clock()
        if not await driver.halt(link):
            link.round_trip_s = usual_s
            return False
    link.round_trip_s = min(clock() - began, LONGEST_ROUND_TRIP_S)  # until it is measured
    return True


async def _drain(link: Link, driver: Driver) -> None:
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


async def round_trips_s(link: Link, driver: Driver, count: int) -> list[float]:
    """How much longer each of so many harmless exchanges took than its bytes need. Lost ones are left out."""
    clock, extra_s = asyncio.get_running_loop().time, []
    written = 0.0, 0

    def note() -> bool:
        nonlocal written
        written = clock(), link.bytes_sent + link.bytes_received
        return True

    for read in itertools.islice(itertools.cycle(driver.barriers[:2]), count):
        if await link.ask(read, may_write=note) is not None:
            size = link.bytes_sent + link.bytes_received - written[1]
            extra_s.append(link.last_byte - written[0] - size * driver.byte_s)
    return extra_s


def with_round_trip(driver: Driver, samples_s: Sequence[float]) -> Driver:
    """The budget already has a turnaround for each exchange, and a reserve that covers a cable's little more.

    A reply that took far longer than the quickest was late, which tells nothing of the line.
    """
    typical_s = statistics.median(each for each in samples_s if each <= min(samples_s) + LATE_S)
    return driver.changed(round_trip_s=typical_s - TURNAROUND_S if typical_s >= NEGLIGIBLE_S else 0.0)


async def is_in_lockstep(link: Link, driver: Driver) -> bool:
    """Whether the robot's time passes with its commands, and not with the clock."""
    return bytes(await link.insist(driver.lockstep_question) or ()) == b"lockstep"
