"""Finds a robot's camera, and sets it up."""

from kheperad.api import KheperaError
from kheperad.api.driver import Link
from kheperad.robots.kteam.cameras import K213, Camera, camera_from
from kheperad.robots.kteam.model import Model


async def usual_camera(link: Link, model: Model) -> Camera | None:
    """A turret may be missing, so it has to answer first."""
    if model.takes_turrets and await link.insist(K213.version) is None:
        return None
    return camera_from(model.usual_camera)


async def set_up(link: Link, camera: Camera) -> int:
    """Returns the number of its first pixel."""
    setup = camera.setup()
    if await link.insist(setup) is None and await link.insist(camera.image) is None:
        raise KheperaError(f"the camera does not answer `{setup}`. Check it, or pass --camera none.")
    return await _pixel_base(link, camera) if isinstance(camera, K213) else 0


async def _pixel_base(link: Link, camera: K213) -> int:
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
