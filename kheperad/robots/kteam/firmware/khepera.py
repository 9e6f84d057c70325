"""The Khepera I and II."""

from kheperad.robots.kteam.cameras import K213
from kheperad.robots.kteam.firmware.board import BadArguments, Board, Handler, Reply, call, reply_line, within
from kheperad.robots.kteam.firmware.turrets import GripperTurret, VisionTurret


class Khepera(Board):
    banner = (
        b"ROM of minirobot KHEPERA, Edoardo Franzi K-Team S.A. October 22, 1998 Rev. 5.01\r\n"
        b"Serial Communication Protocol\r\n"
    )
    pixel_base = 0

    def commands(self) -> dict[str, Handler]:
        self._bus = [0] * 64
        self._turrets = {"1": GripperTurret(self).commands()} if self.model.takes_turrets else {}
        if isinstance(self.camera, K213):
            self._turrets["2"] = VisionTurret(self).commands()
        return {
            "A": lambda kp, ki, kd: None,  # the wheels' lag stands for the speed controller, whatever its gains
            "B": lambda: ("5.02", "5.01"),
            "C": self.go_to,
            "D": self.set_speeds,
            "E": self.read_speeds,
            "F": lambda kp, ki, kd: None,
            "G": self.set_counters,
            "H": self.read_counters,
            "I": lambda channel: [512] if within(channel, 0, 5) > 2 else [0],
            "J": self._set_profile,
            "K": self._motion_status,
            "L": self.set_led,
            "N": self.read_proximity,
            "O": self.read_ambient,
            "P": lambda left, right: self.set_speeds(*(pwm / 255 * self.model.speed_limit for pwm in (left, right))),
            "R": lambda address: [self._bus[within(address, 0, 63)]],
            "W": lambda value, address: self._bus.__setitem__(within(address, 0, 63), within(value, 0, 255)),
        }

    def execute(self, letter: str, arguments: list[str]) -> bytes:
        if letter == "restart":
            return self.boot()
        return self._turret(arguments) if letter == "T" else super().execute(letter, arguments)

    def _turret(self, arguments: list[str]) -> bytes:
        if len(arguments) < 2:
            raise BadArguments
        turret, letter, *rest = arguments
        described = None if isinstance(self.camera, K213) else self.camera
        if described and described.image.request == f"T,{','.join(arguments)}\n".encode():
            return reply_line(described.image.prefix.decode(), *self.read_image())
        if handler := self._turrets.get(turret, {}).get(letter):
            return reply_line("t", turret, letter.lower(), *call(handler, rest))
        return self.not_found

    def _set_profile(self, left_top: int, left_rate: int, right_top: int, right_rate: int) -> None:
        self.profile = [within(value, 0, 2**15) for value in (left_top, left_rate, right_top, right_rate)]

    def _motion_status(self) -> Reply:
        if self.goals is None:
            speeds = zip(self.set_points, self.body.sense("speeds"), strict=True)
            errors = [round(wanted - speed / self.model.speed_unit_mm_s) for wanted, speed in speeds]
        else:
            errors = [round(goal - counter) for goal, counter in zip(self.goals, self.counters, strict=True)]
        by_position = self.goals is not None
        return [field for e in errors for field in (int(by_position and abs(e) <= 2), int(not by_position), e)]
