"""The virtual Thymio. It has no watchdog of its own: it runs the bytecode that it is sent, as a real one does."""

from kheperad.api import Robot
from kheperad.api.driver import Body, Firmware
from kheperad.robots.thymio.aseba import HEADER, PROTOCOL, Message, Type, messages, packed, signed
from kheperad.robots.thymio.description import FIRMWARE_14, Description
from kheperad.robots.thymio.watchdog import IF_GREATER, LED_FUNCTION, LEDS, SUBTRACT, TARGETS, Op

MOTOR_EVENT_S = 0.01
MOST_STEPS = 1000
MOST_REQUEST_BYTES = 256
SENSORS = {
    "proximity": ("prox.horizontal",),
    "floor": ("prox.ground.delta",),
    "speeds": ("motor.left.speed", "motor.right.speed"),
}
_TYPES = frozenset(Type)


class VirtualThymio(Firmware):
    def __init__(self, robot: Robot, body: Body, description: Description = FIRMWARE_14) -> None:
        self.description = description
        super().__init__(robot, body)

    def boot(self) -> bytes:
        self.bytecode = [0] * self.description.bytecode_words
        self._motor_due_s = self.time_s
        self._reset()
        self._running = True
        return super().boot()

    def _reset(self) -> None:
        self.variables, self.leds, self._running = [0] * self.description.variable_words, [0] * LEDS, False

    def request_in(self, received: bytes) -> bytes | None:
        """It skips junk. A real one forgets junk when its port is closed, which a pseudo-terminal never is."""
        for start in range(len(received) - HEADER.size + 1):
            size, _, type = HEADER.unpack_from(received, start)
            if type in _TYPES and size <= MOST_REQUEST_BYTES:
                return received[start:] if len(received) - start == HEADER.size + size else None
        return b"" if len(received) > MOST_REQUEST_BYTES else None

    def ends_cycle(self, request: bytes) -> bool:
        return next(messages(request)).type == Type.DRIVE

    def answer(self, request: bytes) -> bytes:
        ((_, type, payload),) = messages(request)
        words, node = signed(payload), self.description.node
        if type == Type.LIST:
            return self._reply(Type.PRESENT, packed(PROTOCOL))
        if type == Type.LOCKSTEP and self.in_lockstep:
            return self._reply(type, b"lockstep")
        reply = b""
        if type < Type.DESCRIPTION:
            self._write(self.variables, self.description.address("event.args"), words[:32])
            self._run(type)
        elif payload.startswith(packed(node)):
            reply = self._obey(type, words[1:])
        self._follow_targets()
        return reply

    def _obey(self, type: int, words: tuple[int, ...]) -> bytes:
        match type, words:
            case Type.DESCRIBE, _:
                return self.description.encode()
            case Type.GET, (first, count):
                self._sense(range(first, first + count))
                return self._reply(Type.VALUES, packed(first, *self.variables[first : first + count]))
            case Type.SET, (first, *values):
                self._write(self.variables, first, tuple(values))
                return b""
            case Type.BYTECODE, (first, *code):
                self._write(self.bytecode, first, tuple(word & 0xFFFF for word in code))
                self._reset()
            case Type.RUN | Type.STOP, _:
                self._running = type == Type.RUN
        return self._reply(Type.STATE, packed(0, 0 if self._running else 2))

    def _reply(self, type: int, payload: bytes) -> bytes:
        return bytes(Message(self.description.node, type, payload))

    @staticmethod
    def _write(memory: list[int], first: int, values: tuple[int, ...]) -> None:
        if 0 <= first <= len(memory) - len(values):
            memory[first : first + len(values)] = values

    def _sense(self, asked: range) -> None:
        for sensor, names in SENSORS.items():
            addresses = [self.description.address(name) for name in names]
            if any(address in asked for address in addresses):
                values = self.read(sensor)
                size = len(values) // len(names)
                for k, address in enumerate(addresses):
                    self._write(self.variables, address, tuple(values[k * size : (k + 1) * size]))

    @property
    def _targets(self) -> list[int]:
        return [self.variables[self.description.address(name)] for name in TARGETS]

    def _follow_targets(self) -> None:
        self.set_speeds(*self._targets)

    def control(self, longest_s: float) -> float:
        """Runs the motor events that lie ahead, up to the first that changes a target."""
        self._follow_targets()
        before = self._targets
        while (due_s := self._motor_due_s - self.time_s) < longest_s - 1e-6:
            self._motor_due_s += MOTOR_EVENT_S
            self._run(self.description.event("motor"))
            if self._targets != before:
                return max(due_s, 1e-6)
        return longest_s

    def _run(self, event: int) -> None:
        table = self.bytecode[1 : self.bytecode[0]]
        if self._running and event in table[::2]:
            try:
                self._execute(table[2 * table[::2].index(event) + 1])
            except (IndexError, ValueError):
                self._running = False

    def _execute(self, at: int) -> None:
        """It knows only the instructions that the watchdog uses, and halts at any other."""
        stack: list[int] = []
        for _ in range(MOST_STEPS):
            word = self.bytecode[at]
            op, operand, at = word & 0xF000, word & 0xFFF, at + 1
            if op == Op.END:
                return
            if op == Op.PUSH:
                stack.append((operand ^ 0x800) - 0x800)
            elif op == Op.LOAD:
                stack.append(self.variables[operand])
            elif op == Op.STORE:
                self.variables[operand] = stack.pop()
            elif word == SUBTRACT:
                stack.append(-stack.pop() + stack.pop())
            elif word == IF_GREATER:
                at += 1 if stack.pop() < stack.pop() else self.bytecode[at] - 1
            elif op == Op.CALL and self.description.functions[operand] == LED_FUNCTION:
                self.leds = [self.variables[stack.pop()] for _ in range(LEDS)]
            else:
                raise ValueError(word)
