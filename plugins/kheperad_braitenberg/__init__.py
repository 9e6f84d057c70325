"""Braitenberg obstacle avoidance: a controller, and the reset before each epoch."""

from typing import Annotated

from msgspec import Meta, Struct

from kheperad.api import Controller, Plugin, Robot, Source, convert


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    speed_mm_s: Annotated[float, Meta(gt=0, le=1000)] = 80.0


class BraitenbergPlugin(Plugin):
    def build(self, source: Source, robot: Robot, seed: int) -> Controller:
        from kheperad.api.blocks import StepController  # numpy is slow to import
        from kheperad_braitenberg.vehicle import Vehicle

        return StepController(Vehicle(robot, convert(source.options, Options, source.name).speed_mm_s))

    def describe(self, source: Source) -> str:
        return "Drives straight, and turns away from whichever side senses more. Option: speed_mm_s."
