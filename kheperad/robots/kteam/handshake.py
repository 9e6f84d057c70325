"""The first words with a robot: stop it, then find out what it is."""

import asyncio
from dataclasses import replace

from kheperad.api.errors import KheperaError
from kheperad.robots.kteam.cameras import K213, camera_from
from kheperad.robots.kteam.command import Command, Values, command
from kheperad.robots.kteam.identify import identify
from kheperad.robots.kteam.plan import Line
from kheperad.robots.kteam.scheduler import LinkLost, Scheduler

TRIES = 3
PLAIN_STOP = command("D,0,0")
LOCKSTEP = command("?", None)
QUIET_S = 0.05
LONGEST_DRAIN_S = 1.0


async def insist(scheduler: Scheduler, request: Command) -> Values | None:
    for _ in range(TRIES):
        if (values := await scheduler.ask(request)) is not None:
            return values
    return None


async def stop_and_drain(scheduler: Scheduler, stop: Command) -> bool:
    """Whether the robot confirmed a stop on a line that is clear of banners, junk and old replies."""
    loop = asyncio.get_running_loop()
    give_up = loop.time() + LONGEST_DRAIN_S
    # Twice, since the first may only complete half a command that a dead program left on the line.
    await scheduler.stop(stop)
    await scheduler.stop(stop)
    while (wait_s := scheduler.last_byte + QUIET_S - loop.time()) > 0:
        if loop.time() > give_up:
            raise LinkLost("it sends bytes without end. Check that it is a robot, and the baud rate.")
        await asyncio.sleep(wait_s + 0.001)
    scheduler.rebooted = False
    return await insist(scheduler, PLAIN_STOP) is not None  # what goes before a stop may puzzle another model


async def is_in_lockstep(scheduler: Scheduler) -> bool:
    """Whether the robot's time passes with its commands, and not with the clock."""
    return bytes(await insist(scheduler, LOCKSTEP) or ()) == b"lockstep"


async def with_usual_camera(scheduler: Scheduler, line: Line) -> Line:
    """A turret may be missing, so it has to answer first."""
    if line.model.takes_turrets and await insist(scheduler, K213.version) is None:
        return line
    return replace(line, camera=camera_from(line.model.usual_camera))


async def greet(scheduler: Scheduler, line: Line, find_camera: bool) -> Line:
    """Check that the robot is the one that `line` describes, and complete the description."""
    if (found := await identify(scheduler)) is None:
        raise KheperaError(f"the robot does not answer like a {line.model.title}, or any other known model.")
    if found.name != line.model.name:
        raise KheperaError(f"the robot is a {found.title}, not a {line.model.title}. Pass --model {found.name}.")
    line = replace(line, model=found)
    if find_camera:
        line = await with_usual_camera(scheduler, line)
    scheduler.adopt(line)
    if line.camera is None:
        return line
    setup = line.camera.setup()
    if await insist(scheduler, setup) is None and await insist(scheduler, line.camera.image) is None:
        raise KheperaError(f"the camera does not answer `{setup}`. Check it, or pass --camera none.")
    if isinstance(line.camera, K213):
        return replace(line, pixel_base=await _pixel_base(scheduler, line.camera))
    return line


async def _pixel_base(scheduler: Scheduler, camera: K213) -> int:
    """No source says whether the K213 counts from 0 or 1, so compare a slice with a whole image."""
    image = await insist(scheduler, camera.image)
    if image is not None:
        edge = max(range(4, 58), key=lambda pixel: abs(image[pixel] - image[pixel + 1]))
        first = edge - 3
        part = await insist(scheduler, camera.window(first, 8, base=0).command)
        if part is not None:
            misfit = [sum(abs(a - b) for a, b in zip(part, image[first - base :], strict=False)) for base in (0, 1)]
            if max(misfit) > 2 * min(misfit) + 8:
                return misfit.index(min(misfit))
    # A blank view tells nothing. A turret that counts from 1 cannot give 8 pixels from index 0.
    return int(await scheduler.ask(camera.window(0, 8, base=0).command) is None)
