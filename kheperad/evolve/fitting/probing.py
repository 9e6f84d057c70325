"""The slow drive that measures a robot. It finds a wall, spins beside it, leans on it, backs off, and finds another.

It steers by small changes in whichever sensors work, so it needs no strong or even readings.
"""

import math
import secrets
import time
from collections.abc import Callable, Iterator

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kheperad.api import Needs, Robot, Wheels
from kheperad.client import Client
from kheperad.evolve.scoring.stepped import LEASE_S, held_up_guard
from kheperad.recording.files import Recorder
from kheperad.rpc.messages import Frame, Observation, Refused, State

SPEED_MM_S, DIAMETER_MM = 40.0, 55.0
"""A larger robot drives faster, by the root of its size."""
SHORTEST_S, USUAL_S, LONGEST_S = 10.0, 270.0, 300.0
CRUISE_S, LEAN_S = 9.0, 3.5
"""At most. Both end before the daemon would take them for a stall."""
PIXELS, LOOK_S = 16, 1.0
STILL = (0.0, 0.0)
RECENT = 6
"""Readings are averaged over so many ticks."""
NAME = "fit"

Moves = Iterator[Wheels | None]
"""Wheel speeds, or None to stand still and read the camera."""


class Prober:
    """`moves` gives one command a tick, for ever. Each answer goes to `see`."""

    def __init__(self, robot: Robot, seed: int) -> None:
        self._robot, self._random = robot, np.random.default_rng(seed)
        self._speed = min(SPEED_MM_S * math.sqrt(robot.diameter_mm / DIAMETER_MM), robot.max_speed_mm_s)
        self._readings: list[tuple[float, ...]] = []
        self._lowest = np.full(len(robot.bearings_deg), np.inf)
        self._stalled = False
        self.walls = 0

    def see(self, seen: Observation) -> None:
        self._stalled = seen.stalled_s > 0.3
        if seen.reading.proximity.values:
            self._readings.append(seen.reading.proximity.values)
            if len(self._readings) >= 2 * RECENT:
                self._lowest = np.minimum(self._lowest, np.mean(self._readings[-2 * RECENT :], axis=0))

    def _noise(self) -> NDArray[np.float64]:
        """Second differences leave out what changes smoothly."""
        roughness = abs(np.diff(self._readings[-300:], 2, axis=0))
        return np.asarray(np.quantile(roughness, 0.68, axis=0) / math.sqrt(6) + 0.002)

    def _ticks(self, seconds: float) -> range:
        return range(round(seconds / self._robot.period_s))

    def _hold(self, wheels: Wheels | None, seconds: float) -> Moves:
        yield from (wheels for _ in self._ticks(seconds))

    def _turn(self, angle: float) -> Moves:
        speed = math.copysign(self._speed, angle)
        yield from self._hold((-speed, speed), abs(angle) * self._robot.wheelbase_mm / 2 / self._speed)

    def _advance(self, seconds: float) -> Moves:
        """Until the wheels stall, or a wall is in view and comes no nearer."""
        for tick in self._ticks(seconds):
            yield self._speed, self._speed
            if self._stalled and tick > RECENT:
                return
            if tick >= 2 * RECENT:
                before, now = np.reshape(self._readings[-2 * RECENT :], (2, RECENT, -1)).mean(axis=1) - self._lowest
                noise = self._noise()
                if (lit := now > 3 * noise).any() and (abs(now - before) < 0.6 * noise + 0.03 * now)[lit].all():
                    return

    def _look_round(self, side: float) -> Iterator[Wheels | None]:
        """One turn on the spot. Afterwards `_wall` is the bearing of the nearest wall, or None."""
        first = len(self._readings)
        yield from self._turn(side * math.tau)
        turn = np.array(self._readings[first:])
        bearings = np.linspace(0, side * math.tau, len(turn))[:, None] + np.radians(self._robot.bearings_deg)
        pull = ((turn - turn.mean(axis=0)) * np.exp(1j * bearings)).sum()
        chance = np.linalg.norm(self._noise()) * math.sqrt(len(turn))
        self._wall = float(np.angle(pull)) if abs(pull) > 4 * chance else None

    def _look(self) -> Moves:
        yield from self._hold(None if self._robot.camera else STILL, LOOK_S if self._robot.camera else 0.3)

    def moves(self) -> Moves:
        yield from self._hold(STILL, max(1.0, 2 * RECENT * self._robot.period_s))
        side = 1.0
        while True:
            side = -side
            yield from self._advance(CRUISE_S)
            yield from self._look_round(side)
            if self._wall is not None:
                yield from self._meet(self._wall, side)

    def _meet(self, bearing: float, side: float) -> Moves:
        """Leaning in a curve shows whether the body slides, and every start and stop shows the lag."""
        yield from self._turn(math.remainder(bearing - side * 0.35, math.tau))
        yield from self._advance(LEAN_S)
        slow = self._speed / 5
        curve_s = 0.7 * self._robot.wheelbase_mm / (self._speed - slow)
        yield from self._hold((slow, self._speed) if side > 0 else (self._speed, slow), curve_s)
        yield from self._look()
        yield from self._look_round(-side)
        yield from self._hold(
            (-self._speed, -self._speed), self._random.uniform(0.2, 0.9) * self._robot.proximity_reach_mm / self._speed
        )
        yield from self._look()
        yield from self._turn(side * (math.tau + math.pi + self._random.uniform(-0.8, 0.8)))
        self.walls += 1


def probe(client: Client, recorder: Recorder, seconds: float, seed: int, say: Callable[[str], None]) -> None:
    """Drives for that long, or until a person stops it. However it ends, the motors stop."""
    status = client.status()
    robot, holder, guard = status.robot, secrets.token_hex(8), held_up_guard(status.robot.period_s)
    feeling = Needs(("proximity", "counters" if robot.counter_step_mm else "speeds"))
    looking = Needs(("pixels",), robot.camera.spread(min(PIXELS, robot.camera.pixels))) if robot.camera else feeling
    prober, began = Prober(robot, seed), time.time()

    def step(move: Wheels | None) -> Observation:
        guard()
        needs = feeling if move else looking
        return client.step(holder, move or STILL, needs, LEASE_S, operator_mark=status.operator_mark)

    try:
        last, sent = step(STILL), STILL
        first, told = last.tick, 0
        for move in prober.moves():
            if (elapsed_s := (last.tick - first + 2) * robot.period_s) >= seconds:
                break
            seen = step(move)
            prober.see(seen)
            left, right = (units * robot.speed_unit_mm_s for units in robot.units(move or STILL))
            for tick in range(last.tick, seen.tick):  # a step that comes late is sent in the tick before its answer
                sent = (left, right) if tick == seen.tick - 1 else sent
                frame = Frame(tick, began + (tick - first) * robot.period_s, State.EVALUATING, NAME, command_mm_s=sent)
                if tick == last.tick:
                    frame = replace(frame, sensors=last.sensors, speeds_mm_s=last.speeds_mm_s, reading=last.reading)
                    frame = replace(frame, pixel_indices=looking.pixels if "pixels" in last.sensors else ())
                recorder.add(msgspec.json.encode(frame))
            last = seen
            if prober.walls > told:
                say(f"measuring: wall {(told := prober.walls)}, after {elapsed_s:.0f} of {seconds:.0f} s")
    finally:
        try:
            client.release(holder)
        except Refused:
            say("the daemon is gone, so its guardian stops the robot.")
