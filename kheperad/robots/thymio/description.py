"""What a robot says of itself. Its variables lie in the order described, so addresses differ between firmwares."""

import itertools
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from kheperad.api import KheperaError
from kheperad.robots.thymio.aseba import PROTOCOL, Message, Type, messages, packed

NAME = "thymio-II"
STACK_WORDS = 32


def _string(text: str) -> bytes:
    return bytes([len(text)]) + text.encode("latin-1")


def _text(data: bytes) -> str:
    """The string that `data` starts with."""
    return data[1 : 1 + data[0]].decode("latin-1")


@dataclass(frozen=True)
class Description:
    node: int
    variables: tuple[tuple[str, int], ...]
    """Each with its size."""
    events: tuple[str, ...]
    functions: tuple[str, ...]
    name: str = NAME
    bytecode_words: int = 1534
    variable_words: int = 620

    @cached_property
    def _spans(self) -> dict[str, range]:
        ends = itertools.accumulate(size for _, size in self.variables)
        return {name: range(end - size, end) for (name, size), end in zip(self.variables, ends, strict=True)}

    @property
    def first_free(self) -> int:
        """Where a program's own variables begin."""
        return sum(size for _, size in self.variables)

    def address(self, variable: str, size: int = 1) -> int:
        if len(span := self._spans.get(variable, range(0))) < size:
            raise KheperaError(f"the robot's firmware lacks the variable `{variable}`. Update it.")
        return span.start

    def event(self, name: str) -> int:
        if name not in self.events:
            raise KheperaError(f"the robot's firmware lacks the event `{name}`. Update it.")
        return 0xFFFE - self.events.index(name)

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        """None if it is damaged."""
        try:
            head, *rest = messages(data)
            _, bytecode, _, words, *counts = struct.unpack("<7H", head.payload[1 + head.payload[0] :])
            kinds = Type.VARIABLE, Type.EVENT, Type.FUNCTION
            variables, events, functions = parts = [[m.payload for m in rest if m.type == kind] for kind in kinds]
            if head.type != Type.DESCRIPTION or list(map(len, parts)) != counts:
                return None
            return cls(
                head.source,
                tuple((_text(part[2:]), int.from_bytes(part[:2], "little")) for part in variables),
                tuple(map(_text, events)),
                tuple(map(_text, functions)),
                _text(head.payload),
                bytecode,
                words,
            )
        except (ValueError, IndexError, struct.error):
            return None

    def encode(self) -> bytes:
        """With no help texts, and no function's parameters."""
        counts = map(len, (self.variables, self.events, self.functions))
        sizes = packed(PROTOCOL, self.bytecode_words, STACK_WORDS, self.variable_words, *counts)
        parts = [
            (Type.DESCRIPTION, _string(self.name) + sizes),
            *((Type.VARIABLE, packed(size) + _string(name)) for name, size in self.variables),
            *((Type.EVENT, _string(name) + _string("")) for name in self.events),
            *((Type.FUNCTION, _string(name) + _string("") + packed(0)) for name in self.functions),
        ]
        return b"".join(bytes(Message(self.node, *part)) for part in parts)


def sized(names: str) -> tuple[tuple[str, int], ...]:
    """From words such as `acc:3`. The size is 1 where none is given."""
    return tuple((name, int(size or 1)) for name, _, size in (word.partition(":") for word in names.split()))


_BUTTONS = "button.backward button.left button.center button.forward button.right"
FIRMWARE_14 = Description(
    node=0xC3A7,
    variables=sized(
        f"""_id event.source event.args:32 _fwversion:2 _productId buttons._raw:5 {_BUTTONS} buttons._mean:5
        buttons._noise:5 prox.horizontal:7 prox.comm.rx._payloads:7 prox.comm.rx._intensities:7 prox.comm.rx
        prox.comm.tx prox.ground.ambiant:2 prox.ground.reflected:2 prox.ground.delta:2 motor.left.target
        motor.right.target _vbat:2 _imot:2 motor.left.speed motor.right.speed motor.left.pwm motor.right.pwm acc:3
        temperature rc5.address rc5.command mic.intensity mic.threshold mic._mean timer.period:2 acc._tap sd.present"""
    ),
    events=tuple(
        f"{_BUTTONS} buttons prox prox.comm tap acc mic sound.finished temperature rc5 motor timer0 timer1".split()
    ),
    functions=("_system.reboot", "math.copy", "leds.circle"),
)
"""The virtual robot's, with only a few of the functions. A real robot is never assumed to have it."""
