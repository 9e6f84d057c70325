"""The request `evaluate`: claims the robot, builds the controller and its reset, and has the epochs run."""

import asyncio
from collections.abc import Callable

import structlog
from msgspec.structs import replace

from kheperad.daemon.activities.builder import Builder
from kheperad.daemon.activities.devices import Devices
from kheperad.daemon.activities.epochs import Epochs
from kheperad.daemon.activities.operator import Operator
from kheperad.daemon.config import Config
from kheperad.daemon.safety.hold import Work
from kheperad.daemon.states import States
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.transitions import Action, Event
from kheperad.daemon.workers.worker import Worker
from kheperad.rpc.messages import MAX_TRACED_CYCLES, Evaluate, Evaluation, Refused, State
from kheperad.tasks.episode import Trial

log = structlog.get_logger()


class Evaluations:
    def __init__(
        self,
        config: Config,
        loop: Loop,
        states: States,
        operator: Operator,
        builder: Builder,
        devices: Devices,
        count_error: Callable[[str], None],
        on_end: Callable[[Evaluation | None], None],
    ) -> None:
        self._config, self._loop, self._states, self._operator = config, loop, states, operator
        self._builder, self._devices, self._count_error, self._on_end = builder, devices, count_error, on_end
        self.name: str | None = None
        """Of the controller that is being built or scored."""

    def check_free(self) -> None:
        """An evaluation has the robot from its request on, which is before the state shows it."""
        if self.name is not None:
            raise Refused("busy", f"the robot is busy evaluating {self.name}.")
        if self._states.state is State.EVALUATING:
            self._states.check(Action.EVALUATE)

    def driving_in(self, worker: Worker) -> str | None:
        """The controller's name, if it is driving and that is its worker."""
        return self.name if self._builder.uses(worker) and self._states.state is State.EVALUATING else None

    async def evaluate(self, request: Evaluate, work: Work) -> Evaluation:
        """Cancelling this, as happens when its client goes away, stops the robot."""
        if request.trace and request.epochs * request.seconds / self._config.period_s > MAX_TRACED_CYCLES:
            raise Refused("invalid", f"a trace is limited to {MAX_TRACED_CYCLES} cycles.")
        self._operator.admit(Action.EVALUATE, work, request.operator_mark)
        self.check_free()
        mark, self.name = self._operator.mark, request.source.name
        try:
            async with self._builder.reserved():
                await self._devices.read_battery()
                self._devices.check_battery()
                battery, epochs = self._devices.battery, await self._prepared(request)
                self._operator.admit(Action.EVALUATE, work, mark)
                outcome = self._states.move(Event.EVALUATE, epochs.run, f"evaluating {self.name}")
                outcome.add_done_callback(self._ended)
                result: Evaluation = replace(await outcome, battery=battery)
        finally:
            self.name = None
            self._states.handle(Event.RELEASE, "the evaluating client went away.")
        log.info("evaluated", controller=result.controller, fitness=round(result.fitness, 4))
        return result

    async def _prepared(self, request: Evaluate) -> Epochs:
        config, motion = self._config, ("speeds",)
        also = (*motion, "proximity") if request.trace else motion
        pilot = await self._builder.build("main", request.source, also, request.seed)
        trial = Trial(
            epochs=request.epochs,
            seconds=request.seconds,
            fitness=request.fitness,
            top_speed_mm_s=request.top_speed_mm_s or pilot.top_speed_mm_s,
            period_s=config.period_s,
            reset=request.reset or config.reset,
        )
        reset = await self._builder.build("reset", trial.reset_source, motion, 0) if trial.reset_source else None
        return Epochs(self._loop, request, trial, pilot, reset, config.stall_s, self._count_error)

    def _ended(self, outcome: "asyncio.Future[Evaluation]") -> None:
        self._on_end(None if outcome.cancelled() or outcome.exception() else outcome.result())
