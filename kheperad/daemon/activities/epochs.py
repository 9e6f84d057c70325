"""Scores a controller on the robot: a reset, then an epoch, as often as asked."""

import asyncio
from collections.abc import Callable
from statistics import fmean

from kheperad.daemon.faults import Fault
from kheperad.daemon.safety.stall import StallClock
from kheperad.daemon.tick.controllers import Pilot, PluginPilot, Sensed, Thinking, Watchers
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.workers.jobs import Reply
from kheperad.rpc.messages import Cycle, Evaluate, Evaluation, Frame, Refused, ScoredEpoch
from kheperad.tasks.episode import (
    MOST_LOST,
    MOST_REPEATS,
    RESET_S,
    SPIN_MM_S,
    EpochScore,
    SpeedCheck,
    Trial,
    reset_is_done,
)


class Spin(Pilot):
    """Turns on the spot, which no wall can keep a round robot from."""

    def step(self, sensed: Sensed, watchers: Watchers) -> Thinking:
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        answer.set_result(Reply(SPIN_MM_S))
        return Thinking(sensed.reading, answer)


class Epochs:
    def __init__(
        self,
        loop: Loop,
        request: Evaluate,
        trial: Trial,
        pilot: PluginPilot,
        reset: PluginPilot | None,
        stall_s: float,
        count_error: Callable[[str], None],
    ) -> None:
        self._loop, self._request, self._trial, self._pilot, self._reset = loop, request, trial, pilot, reset
        self._stall_s, self._count_error = stall_s, count_error
        self._check = SpeedCheck(trial.top_speed_mm_s)
        self._stall, self._stalled_s = StallClock(trial.period_s), 0.0
        self._ticks = 0

    async def run(self) -> Evaluation:
        seed, robot = self._pilot.seed, self._loop.robot
        epochs = [await self._sound_epoch(seed + index) for index in range(self._trial.epochs)]
        return Evaluation(
            fmean([score.fitness for score, _ in epochs], [score.weight for score, _ in epochs]),
            [epoch for _, epoch in epochs],
            function=self._trial.fitness,
            controller=self._pilot.name,
            seed=seed,
            robot_s=self._ticks * robot.period_s,
            max_speed_mm_s=robot.max_speed_mm_s,
            speeds_from=self._loop.speeds_from,
            top_speed_mm_s=self._trial.top_speed_mm_s,
        )

    async def _sound_epoch(self, seed: int) -> tuple[EpochScore, ScoredEpoch]:
        for repeats in range(MOST_REPEATS + 1):
            await self._restart(seed)
            reset_cycles = await self._run_reset(self._reset) if self._reset else 0
            score, epoch = await self._epoch(repeats, reset_cycles)
            if not self._reset:  # which would have shown jammed wheels
                await self._check_wheels(self._pilot, min(self._stall_s, score.cycles * self._trial.period_s / 2))
            if score.is_sound:
                return score, epoch
        raise Refused(
            "noisy",
            f"{MOST_REPEATS + 1} epochs in a row lost over {MOST_LOST:.0%} of their readings "
            f"(the last: {epoch.missing} missing, {epoch.implausible} impossible). Check the cable.",
        )

    async def _restart(self, seed: int) -> None:
        """Building can take long, so it is done while the robot stands and the ticks go on."""
        await self._loop.stop()
        self._stall.after_rest()
        restarts = asyncio.gather(*(each.restart(seed % 2**63) for each in (self._pilot, self._reset) if each))
        try:
            while not (await asyncio.wait([restarts], timeout=self._trial.period_s / 4))[0]:
                await self._loop.rest()
            restarts.result()
        finally:
            restarts.cancel()

    async def _tick(self, pilot: Pilot | None) -> tuple[Frame, bool]:
        await self._loop.wake(moving=True)
        frame = await self._loop.tick(pilot)
        self._ticks += 1
        if frame.capped and pilot is self._pilot:
            raise Refused("invalid", f"the speed cap would change the fitness: {self._loop.cap_notice}")
        self._stalled_s = self._stall.stalled_s(frame)
        credible = self._check.credible(frame.speeds_mm_s)
        self._check.remember(frame.command_mm_s)
        return frame, credible

    async def _run_reset(self, reset: PluginPilot) -> int:
        shortest, longest = self._trial.reset_cycles
        for cycle in range(1, longest + 1):
            reading = (await self._tick(reset))[0].reading
            if reading and reset_is_done(cycle, max(reading.proximity.values, default=0), shortest, longest):
                break
        await self._check_wheels(reset, RESET_S / 2)
        return cycle

    async def _check_wheels(self, last: Pilot, if_stalled_s: float) -> None:
        """A robot whose wheels are jammed would push all night, and score everyone as standing still."""
        if not self._stall_s or self._stalled_s < if_stalled_s:
            return
        spin = Spin("a check of the wheels", last.plan)
        for _ in range(self._trial.cycles(self._stall_s)):
            await self._tick(spin)
            if self._stall.is_free:
                return
        raise Fault(f"the robot could not turn on the spot for {self._stall_s:g} s. Free its wheels.", cause="stall")

    async def _epoch(self, repeats: int, reset_cycles: int) -> tuple[EpochScore, ScoredEpoch]:
        """A cycle is scored by the speeds of the tick after it, so there is one tick more than cycles."""
        score, missing, trace = EpochScore(self._trial, self._request.give_up_below), 0, []
        frame, _ = await self._tick(self._pilot)
        while score.cycles_left:
            nearest = max(self._loop.proximity()) if "proximity" in frame.sensors else None
            after, credible = await self._tick(self._pilot if score.cycles_left > 1 else None)
            if after.speeds_mm_s is None or frame.unread or (self._request.trace and nearest is None):
                missing, credible = missing + 1, False
            elif not credible:
                self._count_error("implausible")
            score.add(speeds := after.speeds_mm_s if credible else None)
            if self._request.trace:
                trace.append(Cycle(frame.sensors, nearest, frame.command_mm_s, speeds))
            frame = after
        implausible = score.cycles - score.scored - missing
        return score, ScoredEpoch(
            score.fitness, score.scored, missing, implausible, repeats, reset_cycles, score.given_up, trace
        )
