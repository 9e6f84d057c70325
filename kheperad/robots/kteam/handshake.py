"""Finds a robot's camera and floor sensors, and sets them up."""

import re
from dataclasses import replace

from kheperad.api.driver import Command, Link
from kheperad.robots.kteam.cameras import K213, Camera, EpuckCamera, camera_from
from kheperad.robots.kteam.model import Model

_HARDWARE_VERSION = Command(b"V\n", b"HW version:", None, separator=b" ")


async def usual_camera(link: Link, model: Model) -> Camera | None:
    """A turret may be missing, so it has to answer first."""
    if model.takes_turrets and await link.insist(K213.version) is None:
        return None
    return camera_from(model.usual_camera)


async def as_mounted(link: Link, model: Model) -> EpuckCamera:
    """An e-puck's version has a second line, with a word whose last two bits are alike if the sensor is turned."""
    if model.most_zoom < 8:  # every e-puck2 has it upright, whatever that word says
        return EpuckCamera(zoom=model.most_zoom)
    word = bytes(await link.insist(_HARDWARE_VERSION) or ())
    return EpuckCamera(turned=bool(re.fullmatch(rb"[0-9A-F]+", word)) and int(word, 16) & 0b11 in (0b00, 0b11))


async def set_up(link: Link, camera: Camera) -> bool:
    """Whether it answers. An e-puck that ignores the setup is asked for no image, since it might wait for ever."""
    if isinstance(camera, EpuckCamera):
        return await link.ask(camera.setup()) is not None or await link.ask(camera.setup()) is not None
    return await link.insist(camera.setup()) is not None or await link.insist(camera.image) is not None


async def with_floor_as_built(link: Link, model: Model) -> tuple[Model, bool]:
    """Also whether the extension is there. Builds without it answer with zeros, and some add two cliff sensors."""
    assert model.floor_extension
    reply = bytes(await link.insist(replace(model.floor_extension, count=None)) or ())
    read = replace(model.floor_extension, unused=max(0, reply.count(b",") + 1 - len(model.floor_mm)))
    return replace(model, floor_extension=read), any(read.parse(read.prefix + b"," + reply) or ())


async def pixel_base(link: Link, camera: K213) -> int:
    """No source says whether the K213 counts from 0 or 1, so compare a slice with a whole image."""
    image = await link.insist(camera.image)
    if image is not None:
        edge = max(range(4, 58), key=lambda pixel: abs(image[pixel] - image[pixel + 1]))
        first = edge - 3
        part = await link.insist(camera.window(first, 8, base=0).command)
        if part is not None:
            misfit = [sum(abs(a - b) for a, b in zip(part, image[first - base :], strict=False)) for base in (0, 1)]
            if max(misfit) > 2 * min(misfit) + 8:
                return misfit.index(min(misfit))
    # A blank view tells nothing. A turret that counts from 1 cannot give 8 pixels from index 0.
    return int(await link.ask(camera.window(0, 8, base=0).command) is None)
