"""A plugin from another package. It drives at a set speed, and misbehaves on request."""

import os
import time

from kheperad.api import Controller, Needs, Plugin

MISDEEDS = {
    "raise": lambda: 1 / 0,
    "exit": lambda: os._exit(3),
    "hang": lambda: sum(iter(int, 1)),
    "block": lambda: time.sleep(3600),
    "slow": lambda: time.sleep(0.085) or (0.0, 0.0),
    "nan": lambda: (float("nan"), 0.0),
    "inf": lambda: (0.0, float("inf")),
    "shape": lambda: (1.0, 2.0, 3.0),
    "none": lambda: None,
}


class Scripted(Controller):
    def __init__(self, left=40, right=-40, misdeed=None, at=4, sensors=("proximity",), pixels=(), pause_s=0):
        self.needs = Needs(tuple(sensors), tuple(pixels))
        self.wheels, self.misdeed, self.at = (left, right), misdeed, at
        self.steps, self.pause_s = 0, pause_s

    def telemetry(self):
        return {"telemetry": {"odd": {(1, 2): 3}}, "probes": {"probes": {"x": 0.5}}}.get(self.misdeed, {})

    def step(self, reading):
        self.steps += 1
        if self.pause_s:  # or a robot in lockstep takes both cores while a test waits for something else
            time.sleep(self.pause_s)
        return MISDEEDS[self.misdeed]() if self.misdeed and self.steps >= self.at else self.wheels


class ScriptedPlugin(Plugin):
    def build(self, source, robot, seed):
        return Scripted(**source.options)
