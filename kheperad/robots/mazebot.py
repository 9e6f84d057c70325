"""The robot of the task `maze`. No such robot is built, so its wire leads only to its own virtual one."""

from kheperad.api import Robot
from kheperad.api.driver import Body, Command, Driver, Firmware
from kheperad.api.inputs import kind_of
from kheperad.api.robot import KHEPERA_BEARINGS_DEG

ROBOT = Robot(
    "mazebot",
    bearings_deg=KHEPERA_BEARINGS_DEG,  # the maze uses no infrared, but the daemon and Braitenberg's baseline do
    proximity_max=1023,
    proximity_reach_mm=50.0,
    speed_unit_mm_s=0.125,
    max_speed_mm_s=250.0,
    diameter_mm=30.0,
    wheelbase_mm=30.0,
    ambient_dark=0,
    rangers_deg=(45.0, 0.0, -45.0),
    ranger_reach_mm=200.0,
    bumpers_deg=(45.0, -45.0),
)
COMMANDS = {
    "proximity": Command(b"N\n", b"n", 8, 0, ROBOT.proximity_max),
    "rangers": Command(b"R\n", b"r", 3, 0, round(kind_of("rangers", ROBOT).units(ROBOT).counts)),
    "bumpers": Command(b"B\n", b"b", 2, 0, 1),
    "speeds": Command(b"E\n", b"e", 2),
}


class MazebotFirmware(Firmware):
    def answer(self, request: bytes) -> bytes:
        for sensor, command in COMMANDS.items():
            if request == command.request.strip():
                return b",".join([command.prefix, *(b"%d" % value for value in self.read(sensor))]) + b"\r\n"
        if (speeds := Command(b"", b"D", 2).parse(request)) is None:
            return b"z\r\n"
        self.set_speeds(*speeds)
        return b"d\r\n"


class Mazebot(Driver):
    title = "maze robot"
    robot, commands = ROBOT, COMMANDS

    @property
    def byte_s(self) -> float:
        """The maze has no delay between sensing and moving, so its wire takes next to no time."""
        return 1e-10

    def drive(self, left: int, right: int) -> Command:
        return Command(b"D,%d,%d\n" % (left, right), b"d")

    def is_refusal(self, reply: bytes) -> bool:
        return reply == b"z"

    def firmware(self, body: Body) -> Firmware:
        return MazebotFirmware(self.robot, body)
