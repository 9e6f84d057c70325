"""The K-Team protocol as a driver. The one class serves all five models."""

from collections.abc import Collection, Sequence

from kheperad.api import KheperaError, Needs, Sensor, installed
from kheperad.api.driver import CAMERA_SENSORS, Body, Command, Driver, Firmware, LineSplitter, Link, Read, Setup
from kheperad.robots.kteam import gripper, handshake
from kheperad.robots.kteam.cameras import K213, Camera, EpuckCamera, camera_from
from kheperad.robots.kteam.command import command, is_banner, is_refusal
from kheperad.robots.kteam.firmware import FIRMWARE, Epuck, Khepera
from kheperad.robots.kteam.identify import identify
from kheperad.robots.kteam.model import ANY_ROBOTS_BARRIERS, Model
from kheperad.robots.kteam.models import MODELS, VARIANTS

LONGEST_EXCHANGE_S = 0.025
"""A stop may have to wait behind one exchange, so reads are cut to this length where they can be."""
PLAIN_STOP = command("D,0,0")
VIRTUAL_FLOOR_CHANNEL = 5


class KTeam(Driver):
    def __init__(self, setup: Setup, model: Model | None = None, camera: Camera | None = None) -> None:
        """`model` and `camera` are as they were found, where the setup leaves them open."""
        variants, self._is_known = VARIANTS.get(setup.model, {}), model is not None
        self.variants = tuple(variants)
        self.model = model = model or variants.get(setup.variant or "", MODELS[setup.model])
        self.camera = camera or camera_from(setup.camera)
        self.robot = model.robot(self.camera.optics if self.camera else None)
        self.title, self.bauds, self.stop_bits = model.title, model.bauds, model.stop_bits
        self.commands, self.pipelines, self.measures_speeds = model.reads, model.pipelines, model.measures_speeds
        self.usual_camera, self.battery = model.usual_camera, model.battery
        self.gripper = gripper.COMMANDS if model.takes_turrets else None
        self.pixel_base, self.has_floor_extension = setup.pixel_base, True
        virtual_floor = setup.virtual and setup.floor_channel is None
        self.floor_channel = VIRTUAL_FLOOR_CHANNEL if virtual_floor else setup.floor_channel
        super().__init__(setup)

    def check_parts(self) -> None:
        if self.camera and self.camera.model != self.model.name:
            raise KheperaError(f"that camera fits the model {self.camera.model}, and not {self.model.name}.")
        if self.setup.pixel_base and not isinstance(self.camera, K213):
            raise KheperaError("--pixel-base is for the K213, which this robot does not have.")
        if self.setup.floor_channel is not None and not self.model.takes_turrets:
            raise KheperaError(f"a floor channel is for a Khepera I or II, and not a {self.title}.")

    def reads(self, sensor: Sensor, needs: Needs) -> list[Read]:
        if sensor in CAMERA_SENSORS:
            return self._camera_reads(sensor, needs.pixels)
        if self.model.floor_sensors and "floor" in needs.sensors and sensor in ("proximity", "floor"):
            ring = len(self.model.bearings_deg)
            return [Read(sensor, self.model.ring_and_floor, part=(0, ring) if sensor == "proximity" else (ring, None))]
        if sensor == "floor" and self.model.floor_mm:
            return [Read(sensor, self._floor())]
        if sensor not in self.commands and sensor in installed.names("sensor"):
            return [Read(sensor, self._added(sensor))]
        return super().reads(sensor, needs)

    def _camera_reads(self, sensor: Sensor, pixels: Sequence[int]) -> list[Read]:
        if self.camera is None:
            raise KheperaError('it needs a camera, and none is configured or answers. Pass --camera or set "camera".')
        if sensor != "pixels":
            return [Read(sensor, self.camera.extreme(sensor), zero=self.pixel_base)]
        count = self.camera.optics.pixels
        if not pixels or not all(0 <= pixel < count for pixel in pixels):
            raise KheperaError(f"it must ask for pixels between 0 and {count - 1}.")
        cover = self.camera.cover(pixels, self.pixel_base, int(LONGEST_EXCHANGE_S / self.byte_s))
        return [Read(sensor, part.command, part.pixels) for part in cover]

    def _floor(self) -> Command:
        """Both are extras. A robot without them would answer all the same, with numbers that mean nothing."""
        if self.model.floor_extension:
            if not self.has_floor_extension:
                raise KheperaError(f"it needs floor sensors, and this {self.title} reports none. Check the extension.")
            return self.model.floor_extension
        if self.floor_channel is None:
            raise KheperaError(
                "it needs a floor sensor. Name its analogue channel with --floor-channel "
                f"(on the virtual robot, {VIRTUAL_FLOOR_CHANNEL})."
            )
        return command(f"I,{self.floor_channel}", 1, 0, self.model.floor_max)

    def _added(self, sensor: Sensor) -> Command:
        kind = installed.instance("sensor", sensor)
        if not (width := self.model.name in kind.requests and kind.width(self.robot, Needs((sensor,)))):
            raise KheperaError(f"it needs the sensor `{sensor}`, which has no request for a {self.title}.")
        return command(kind.requests[self.model.name], width, *kind.raw_range)

    def drive(self, left: int, right: int) -> Command:
        return self.model.drive(left, right)

    def led(self, index: int, lit: Collection[int]) -> Command:
        return self.model.led(index, lit)

    @property
    def stop(self) -> Command:
        return self.model.stop if self._is_known else self.model.first_stop

    async def halt(self, link: Link) -> bool:
        """What goes before one model's stop may puzzle another, and an e-puck takes a III's for its last speeds."""
        refusals = link.refusals
        confirmed = await link.insist(PLAIN_STOP) is not None
        if self.model.size_prefix and (confirmed or link.refusals > refusals):
            model = await identify(link)
            if model and model.size_prefix:  # only its Linux server is known to obey the plain stop
                return await link.insist(model.stop) is not None
        return confirmed

    async def greet(self, link: Link) -> "KTeam":
        if (model := await identify(link)) is None:
            raise KheperaError(f"the robot does not answer like a {self.title}, or any other known model.")
        if model.name != self.model.name:
            raise KheperaError(f"the robot is a {model.title}, not a {self.title}. Pass --model {model.name}.")
        has_floor_extension = False
        if model.floor_extension:
            model, has_floor_extension = await handshake.with_floor_as_built(link, model)
        link.adopt(found := KTeam(self.setup, model, await self._working_camera(link, model)))
        found.has_floor_extension = has_floor_extension
        if isinstance(found.camera, K213):
            found.pixel_base = await handshake.pixel_base(link, found.camera)
        return found

    async def _working_camera(self, link: Link, model: Model) -> Camera | None:
        """A camera that nobody asked for is left out if it does not work."""
        is_asked_for = self.setup.camera != "auto"
        camera = self.camera if is_asked_for else await handshake.usual_camera(link, model)
        if isinstance(camera, EpuckCamera):
            camera = await handshake.as_mounted(link, model)
        if camera is None or await handshake.set_up(link, camera):
            return camera
        if is_asked_for:
            raise KheperaError(f"the camera does not answer `{camera.setup()}`. Check it, or pass --camera none.")
        return None

    async def identify(self, link: Link) -> "KTeam | None":
        if await link.insist(ANY_ROBOTS_BARRIERS[0]) is None or not (model := await identify(link)):
            return None
        return KTeam(Setup(model.name, self.setup.baud), model, await handshake.usual_camera(link, model))

    def framing(self) -> LineSplitter:
        if self.camera and (image := self.camera.image).binary:
            return LineSplitter(image.prefix, image.shortest - len(image.request))
        return LineSplitter()

    @property
    def barriers(self) -> Sequence[Command]:
        return self.model.barriers

    @property
    def first_barriers(self) -> Sequence[Command]:
        return ANY_ROBOTS_BARRIERS

    def is_refusal(self, reply: bytes) -> bool:
        return is_refusal(reply)

    def is_banner(self, reply: bytes) -> bool:
        return is_banner(reply)

    def firmware(self, body: Body) -> Firmware:
        board = FIRMWARE[self.model.name](self.model, body, self.camera)
        if isinstance(board, Epuck):
            board.camera_is_turned = self.setup.variant == "turned"
        if isinstance(board, Khepera):
            board.pixel_base = self.pixel_base
        for sensor in installed.names("sensor"):
            is_built_in = sensor in (*self.commands, *CAMERA_SENSORS) or (
                sensor == "floor" and self.model.floor_sensors
            )
            if not is_built_in and self.can_read(sensor):
                board.fit(sensor, self.reads(sensor, Needs((sensor,)))[0].command)
        return board
