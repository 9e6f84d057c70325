"""Braitenberg obstacle avoidance: a controller, and the reset before each epoch."""

from typing import Annotated

from msgspec import Meta, Struct

from kheperad.api import Controller, Plugin, Robot, Source, convert


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    speed_mm_s: Annotated[float, Meta(gt=0, le=1000)] = 80.0


class BraitenbergPlugin(Plugin):
    def build(self, source: Source, robot: Robot, seed: int) -> Controller:
        from kheperad_braitenberg.vehicle import Vehicle  # numba is slow to import

        return Vehicle(robot, convert(source.options, Options, source.name).speed_mm_s, seed)

    def describe(self, source: Source) -> str:
        return "Drives straight, and turns away from whichever side senses more. Option: speed_mm_s."
