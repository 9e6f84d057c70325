"""A robot behind its daemon as an environment. If the next step does not come within the lease, it stops."""

import contextlib
import secrets
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from msgspec.structs import replace

from kheperad.api import Source, Wheels, registry
from kheperad.api.errors import KheperaError
from kheperad.client import Client, Refused
from kheperad.gym.task import Floats, needs_of, spaces, wheels_mm_s
from kheperad.rpc.messages import Observation
from kheperad.tasks.episode import FITNESS, MOST_LOST, RESET_LIMIT_S, Fitness, Trial, normalised, reset_is_done


class RobotEnv(gymnasium.Env[Floats, Floats]):
    def __init__(
        self,
        socket: str | Path | None = None,
        senses: str = "proximity",
        trial: Trial | None = None,
        fitness: Fitness | None = None,
        lease_s: float = 0.25,
        render_mode: None = None,
    ) -> None:
        self._client, self._holder, self._lease_s = Client(socket), secrets.token_hex(8), lease_s
        status = self._client.status()
        self._robot, self._operator_mark = status.robot, status.operator_mark
        self._trial = replace(trial or Trial(), period_s=status.robot.period_s)
        if self._robot.max_speed_mm_s < self._trial.top_speed_mm_s:
            self._client.close()
            raise KheperaError(
                f"the robot's speed is capped at {self._robot.max_speed_mm_s:g} mm/s, which would change the rewards. "
                f"Raise the daemon's --max-speed, or lower top_speed_mm_s from {self._trial.top_speed_mm_s:g}."
            )
        self._fitness = fitness or FITNESS[self._trial.fitness]
        self._seen = needs_of(senses, self._robot)
        self._needs = replace(self._seen, sensors=("proximity", *self._seen.sensors))
        self._cycles, self._lost, self._reward, self._nearest = 0, 0, 0.0, 0.0
        self.observation_space, self.action_space = spaces(self._seen, self._robot)

    def _drive(self, wheels: Wheels) -> Observation:
        top = self._trial.top_speed_mm_s
        seen = self._client.step(self._holder, wheels, self._needs, self._lease_s, top, self._operator_mark)
        if speeds := seen.speeds_mm_s:
            self._reward = self._fitness(normalised(speeds[0], top), normalised(speeds[1], top), self._nearest)
        self._nearest = max(seen.reading.proximity.values)
        return seen

    def _observation(self, seen: Observation) -> Floats:
        return np.array([v for sensor in self._seen.sensors for v in getattr(seen.reading, sensor).values], np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        """Drives clear of the walls, as before an epoch."""
        super().reset(seed=seed)
        controller = registry.build(Source(self._trial.reset), self._robot, 0)
        seen = self._drive((0.0, 0.0))
        for cycle in range(1, self._trial.cycles(RESET_LIMIT_S) + 1):
            seen = self._drive(controller.step(seen.reading))
            if reset_is_done(cycle, self._nearest, *self._trial.reset_cycles):
                break
        self._cycles = self._lost = 0
        return self._observation(seen), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """If the wheel speeds cannot be true, the last reward is repeated and `info["measured"]` is false."""
        left, right = wheels_mm_s(action, (2,), self._trial.top_speed_mm_s).tolist()
        seen = self._drive((left, right))
        self._cycles += 1
        self._lost += seen.missing + (seen.speeds_mm_s is None)
        cycles = self._trial.cycles(self._trial.seconds)
        if self._lost > max(1, MOST_LOST * cycles):
            self._client.release(self._holder)
            raise Refused("noisy", f"this episode lost over {MOST_LOST:.0%} of its readings. Check the cable.")
        if truncated := self._cycles >= cycles:
            self._client.release(self._holder)
        info = {"measured": seen.speeds_mm_s is not None, "missing": seen.missing}
        return self._observation(seen), self._reward, False, truncated, info

    def close(self) -> None:
        with contextlib.suppress(Refused):  # with no daemon, or closed before, there is no lease
            self._client.release(self._holder)
        self._client.close()
