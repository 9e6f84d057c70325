"""The program that is loaded into the robot's RAM. It is all that ever sets a wheel going, and it stops them by itself.

on DRIVE:  targets = echo = event.args; countdown = 25
on LEDS:   call leds.circle(event.args)
on motor:  if countdown > 0 then countdown -= 1 else targets = 0; countdown = -1      # 100 times a second
"""

import asyncio
from enum import IntEnum

from kheperad.api import KheperaError
from kheperad.api.driver import Link
from kheperad.robots.thymio.aseba import Type, packed, request
from kheperad.robots.thymio.commands import Get, Word, exactly, get
from kheperad.robots.thymio.description import Description

COUNTDOWN, EXPIRED = 25, -1
LEDS, LED_FUNCTION = 8, "leds.circle"
TARGETS = "motor.left.target", "motor.right.target"
POLLS, POLL_S = 60, 0.005


class Op(IntEnum):
    """The top four bits of an instruction. The rest is its operand."""

    END = 0x0000
    PUSH = 0x1000
    LOAD = 0x3000
    STORE = 0x4000
    ARITHMETIC = 0x8000
    BRANCH = 0xA000
    """Compares two values, and unless that holds jumps by the next word."""
    CALL = 0xC000


SUBTRACT, IF_GREATER = Op.ARITHMETIC | 0x3, Op.BRANCH | 0xC


def _assign(value: int, *addresses: int) -> list[int]:
    """`value` is the instruction that gives it."""
    return [word for address in addresses for word in (value, Op.STORE | address)]


class Watchdog:
    def __init__(self, robot: Description) -> None:
        self._robot, self._countdown = robot, robot.first_free  # the echo of both speeds follows it
        self._args, self._targets = robot.address("event.args", LEDS), [robot.address(name) for name in TARGETS]
        self._resting = self.drive(0, 0)
        self.stop = self._zeroed(request(Type.DRIVE, 0, 0))
        """It works with no program too."""
        self.halt = self._zeroed(request(Type.DRIVE, 0, 0) + request(Type.STOP, robot.node))
        """Ends whatever program runs, which might set the wheels going again."""

    def _zeroed(self, first: bytes) -> Get:
        zeroing = b"".join(request(Type.SET, self._robot.node, target, 0) for target in self._targets)
        return get(self._robot, "stop", [Word(target, 0, 0) for target in self._targets], first + zeroing)

    def drive(self, left: int, right: int) -> Get:
        words = [Word(self._countdown, 1, COUNTDOWN), *exactly(self._countdown + 1, left, right)]
        return get(self._robot, "drive", words, request(Type.DRIVE, left, right))

    def is_gone(self, reply: bytes) -> bool:
        """A reboot loses the program, and clears its variables."""
        return reply == self._resting.prefix + packed(0, 0, 0)

    def leds(self, levels: list[int]) -> Get:
        if LED_FUNCTION not in self._robot.functions:
            raise KheperaError(f"the robot's firmware lacks the function `{LED_FUNCTION}`. Update it.")
        return get(self._robot, "leds", exactly(self._args, *levels), request(Type.LEDS, *levels))

    def program(self) -> list[int]:
        countdown, args = self._countdown, self._args
        drive = _assign(Op.PUSH | COUNTDOWN, countdown)
        for wheel, target in enumerate(self._targets):
            drive += _assign(Op.LOAD | args + wheel, target, countdown + 1 + wheel)
        count = [Op.LOAD | countdown, Op.PUSH | 1, SUBTRACT, Op.STORE | countdown, Op.END]
        expire = _assign(Op.PUSH, *self._targets) + _assign(Op.PUSH | EXPIRED & 0xFFF, countdown)
        motor = [Op.LOAD | countdown, Op.PUSH, IF_GREATER, 2 + len(count), *count, *expire]
        handlers = {int(Type.DRIVE): drive, self._robot.event("motor"): motor}
        if LED_FUNCTION in self._robot.functions:  # a function takes the addresses of its arguments, the first on top
            call = Op.CALL | self._robot.functions.index(LED_FUNCTION)
            handlers[Type.LEDS] = [*(Op.PUSH | args + led for led in reversed(range(LEDS))), call]
        table, code = [1 + 2 * len(handlers)], list[int]()
        for event, handler in handlers.items():
            table += [event, table[0] + len(code)]
            code += [*handler, Op.END]
        return table + code

    async def load(self, link: Link) -> None:
        """Raises unless both of the handlers that matter were seen at work."""
        node, program = self._robot.node, self.program()
        if len(program) > self._robot.bytecode_words:
            raise KheperaError("the robot has no room for the watchdog, so it will not be driven.")
        loading = request(Type.BYTECODE, node, 0, *program) + request(Type.SET, node, self._countdown, 2)
        counting = [Word(self._countdown, EXPIRED, 2)]
        loaded = await link.insist(get(self._robot, "load", counting, loading + request(Type.RUN, node)))
        poll = get(self._robot, "countdown", counting)
        for _ in range(POLLS if loaded else 0):
            if (left := await link.insist(poll)) == (EXPIRED,) and await link.insist(self._resting):
                return
            if left in (None, (EXPIRED,)):
                break
            await asyncio.sleep(POLL_S)
        raise KheperaError("the watchdog does not run in the robot, so it will not be driven. Switch it off and on.")
