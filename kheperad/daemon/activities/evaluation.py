"""Scores a controller on the robot: a reset, then an epoch, as often as asked."""

import asyncio
from collections import deque
from statistics import fmean

from kheperad.api import Reading, Wheels
from kheperad.daemon.observe.counts import Counts
from kheperad.daemon.tick.controllers import Driver, Fault, Pilot, Watchers
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.workers.jobs import Reply
from kheperad.rpc.messages import Cycle, Epoch, Evaluate, Evaluation, Frame, Refused
from kheperad.tasks.episode import (
    FITNESS,
    GIVE_UP_S,
    MOST_LOST,
    RESET_LIMIT_S,
    RESET_S,
    cycles_in,
    extrapolated,
    normalised,
    reset_is_done,
)

MOST_REPEATS = 2
COMMANDS_REMEMBERED = 5
SPIN_MM_S = (40.0, -40.0)


class SpeedCheck:
    def __init__(self, top_speed_mm_s: float) -> None:
        self.top_speed_mm_s = top_speed_mm_s
        self._commands: deque[Wheels] = deque(maxlen=COMMANDS_REMEMBERED)

    def credible(self, frame: Frame) -> bool:
        """Whether each wheel is within half the top speed of the span of zero and its recent commands."""
        margin = self.top_speed_mm_s / 2
        spans = zip((0.0, 0.0), *self._commands, strict=True)
        return frame.speeds_mm_s is not None and all(
            min(span) - margin <= speed <= max(span) + margin
            for speed, span in zip(frame.speeds_mm_s, spans, strict=True)
        )

    def remember(self, frame: Frame) -> None:
        self._commands.append(frame.command_mm_s or (0.0, 0.0))


class Spin(Pilot):
    """Turns on the spot, which no wall can keep a round robot from."""

    def step(self, frame: Frame, reading: Reading, watchers: Watchers) -> "asyncio.Future[Reply]":
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        answer.set_result(Reply(SPIN_MM_S))
        return answer


class Evaluator:
    def __init__(
        self,
        loop: Loop,
        request: Evaluate,
        driver: Driver,
        reset: Driver,
        counts: Counts,
        stall_s: float,
    ) -> None:
        self._loop, self._request, self._driver, self._reset = loop, request, driver, reset
        self._counts, self._stall_s = counts, stall_s
        self._top_speed_mm_s = request.top_speed_mm_s or driver.top_speed_mm_s
        self._check = SpeedCheck(self._top_speed_mm_s)
        self._ticks = 0

    async def run(self) -> Evaluation:
        seed, robot = self._driver.seed, self._loop.robot
        epochs = [await self._sound_epoch(seed + index) for index in range(self._request.epochs)]
        weights = [self._cycles(self._request.seconds) if epoch.given_up else epoch.cycles for epoch in epochs]
        fitness = fmean([epoch.fitness for epoch in epochs], weights)
        by_infrared = "proximity" in self._loop.motion_sensors
        return Evaluation(
            fitness,
            epochs,
            function=self._request.fitness,
            controller=self._driver.name,
            seed=seed,
            robot_s=self._ticks * robot.period_s,
            max_speed_mm_s=robot.max_speed_mm_s,
            speeds_from="set-points, and zero when infrared shows contact" if by_infrared else "encoders",
            top_speed_mm_s=self._top_speed_mm_s,
        )

    async def _sound_epoch(self, seed: int) -> Epoch:
        cycles = self._cycles(self._request.seconds)
        for repeats in range(MOST_REPEATS + 1):
            await self._restart(seed)
            epoch = await self._epoch(cycles, repeats, await self._run_reset())
            if (lost := epoch.missing + epoch.implausible) <= MOST_LOST * (epoch.cycles + lost):
                return epoch
        raise Refused(
            "noisy",
            f"{MOST_REPEATS + 1} epochs in a row lost over {MOST_LOST:.0%} of their readings "
            f"(the last: {epoch.missing} missing, {epoch.implausible} impossible). Check the cable.",
        )

    def _cycles(self, seconds: float) -> int:
        return cycles_in(seconds, self._loop.robot.period_s)

    async def _restart(self, seed: int) -> None:
        """Building can take long, so it is done while the robot stands and the ticks go on."""
        await self._loop.stop()
        restarts = asyncio.gather(self._driver.restart(seed % 2**63), self._reset.restart(seed % 2**63))
        try:
            while not (await asyncio.wait([restarts], timeout=self._loop.robot.period_s / 4))[0]:
                await self._loop.rest()
            restarts.result()
        finally:
            restarts.cancel()

    async def _tick(self, pilot: Pilot | None) -> tuple[Frame, bool]:
        await self._loop.wake(moving=True)
        frame = await self._loop.tick(pilot)
        self._ticks += 1
        if frame.capped and pilot is self._driver:
            raise Refused("invalid", f"the speed cap would change the fitness: {self._loop.cap_notice}")
        credible = self._check.credible(frame)
        self._check.remember(frame)
        return frame, credible

    async def _run_reset(self) -> int:
        for cycle in range(1, self._cycles(RESET_LIMIT_S) + 1):
            reading = (await self._tick(self._reset))[0].reading
            if reading and reset_is_done(
                cycle, max(reading.proximity.values, default=0), self._cycles(RESET_S), self._cycles(RESET_LIMIT_S)
            ):
                break
        if self._stall_s and self._counts.stalled_s >= RESET_S / 2:
            await self._check_wheels()
        return cycle

    async def _check_wheels(self) -> None:
        """A robot whose wheels are jammed would push all night, and score everyone as standing still."""
        spin = Spin("a check of the wheels", self._reset.plan)
        for _ in range(self._cycles(self._stall_s)):
            await self._tick(spin)
            if self._counts.stall.is_free:
                return
        raise Fault(f"the robot could not turn on the spot for {self._stall_s:g} s. Free its wheels.", cause="stall")

    async def _epoch(self, cycles: int, repeats: int, reset_cycles: int) -> Epoch:
        """A cycle is scored by the speeds of the tick after it, so there is one tick more than cycles."""
        score, top = FITNESS[self._request.fitness], self._top_speed_mm_s
        total, scored, missing, trace = 0.0, 0, 0, []
        bar, stretch, stretch_cycles = self._request.give_up_below, list[float](), self._cycles(GIVE_UP_S)
        frame, _ = await self._tick(self._driver)
        for cycle in range(1, cycles + 1):
            nearest = max(self._loop.proximity()) if "proximity" in frame.sensors else None
            after, credible = await self._tick(self._driver if cycle < cycles else None)
            if after.speeds_mm_s is None or frame.unread or (self._request.trace and nearest is None):
                missing, credible = missing + 1, False
            elif credible:
                stretch.append(score(normalised(after.speeds_mm_s[0], top), normalised(after.speeds_mm_s[1], top), 0.0))
                total, scored = total + stretch[-1], scored + 1
            else:
                self._counts.link_error("implausible")
            if self._request.trace:
                trace.append(Cycle(frame.sensors, nearest, frame.command_mm_s, after.speeds_mm_s if credible else None))
            frame = after
            if cycle % stretch_cycles == 0 and cycle < cycles:
                if bar is not None and stretch and fmean(stretch) < bar:
                    break
                stretch.clear()
        fitness = total / max(scored, 1)
        if given_up := cycle < cycles:
            fitness = extrapolated(fitness, cycle, fmean(stretch), cycles)
        return Epoch(fitness, scored, missing, cycle - scored - missing, repeats, reset_cycles, given_up, trace)
