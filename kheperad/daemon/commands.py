"""The daemon without its sockets: the parts put together, and what each command does to them."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import structlog
from msgspec.structs import replace

from kheperad import __version__
from kheperad.api import Sensor, Source
from kheperad.daemon.activities.devices import Devices
from kheperad.daemon.activities.evaluation import Evaluator
from kheperad.daemon.activities.stepper import STEPPING_CLIENT, Steps
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.observe.counts import Counts
from kheperad.daemon.safety.hold import Hold, Work
from kheperad.daemon.safety.lease import Lease, SpawnGuard
from kheperad.daemon.safety.stall import StallClock
from kheperad.daemon.states import States
from kheperad.daemon.store import Store
from kheperad.daemon.tick.controllers import Driver, Fault, fault_of
from kheperad.daemon.tick.loop import LAPSED, Loop
from kheperad.daemon.tick.ticker import KeepAwake, Ticker
from kheperad.daemon.workers.builder import Builder
from kheperad.daemon.workers.worker import SpawnWorker, Worker
from kheperad.host.stops import SHUTDOWN
from kheperad.link.ports import Port
from kheperad.robots.kteam.scheduler import LinkLost
from kheperad.rpc.messages import (
    MAX_TRACED_CYCLES,
    Calibrate,
    Clear,
    Estop,
    Evaluate,
    Evaluation,
    Frame,
    Grip,
    Gripper,
    Led,
    Load,
    Observation,
    Refused,
    Release,
    Start,
    State,
    Status,
    StatusRequest,
    Step,
    Stop,
)

log = structlog.get_logger()


@dataclass(frozen=True)
class Host:
    """All that the daemon needs of the operating system."""

    port: Port
    spawn_worker: SpawnWorker
    spawn_guard: SpawnGuard
    spin_until: Callable[[float], None]
    keep_awake: KeepAwake | None = None
    state_dir: Path | None = None
    lockstep_only: bool = False


class Daemon:
    def __init__(self, config: Config, host: Host) -> None:
        self.config = config
        self._store = Store(host.state_dir, config.line().model) if host.state_dir else None
        calibration = self._store.calibration() if self._store else None  # this may fail, so nothing has begun yet
        self._hold = Hold(self._store.last() if self._store else {})
        self.counts = Counts(config.period_s)
        self.observers: list[Callable[[Frame], None]] = [self.counts.frame]
        self.realtime = False
        self.driver: Driver | None = None
        self._lease = Lease(host.spawn_guard, self._lease_lapsed, self._guardian_died)
        self.connection = Connection(config, host.port, self._lease, self.counts.link_error, host.lockstep_only)
        self.connection.readings.calibration = calibration
        ticker = Ticker(config.period_s, host.spin_until, host.keep_awake)
        self.loop = Loop(config, self.connection, self._lease, ticker, self._publish)
        estopped = self._store is not None and self._store.estopped()
        self.states = States(self.loop, self.connection, self.counts, estopped, self._state_changed)
        self.devices = Devices(self.connection, self.states, ticker, config.battery_low, self._store)
        self.observers.append(self.devices.frame)
        self._steps = Steps(self.loop, self.states, self.connection, config)
        self._builder = Builder(config, self.loop, self.connection, lambda: host.spawn_worker(self._worker_died))
        self._loaded: Load | None = None
        self._latch_lock = asyncio.Lock()
        self._evaluating: str | None = None
        self._operator_mark = ""
        self._ticked = asyncio.Event()
        self._run: asyncio.Future[None] | None = None

    async def status(self, request: StatusRequest | None = None) -> Status:
        last, battery = self.loop.last_reading, self.connection.line.model.battery
        return Status(
            state=self.states.state,
            controller=self._controller_name(),
            tick=self.loop.ticks,
            reason=self.states.reason,
            connected=self.states.connected,
            reading_age_s=None if last is None else asyncio.get_running_loop().time() - last,
            port=self.connection.port.name,
            baud=self.connection.line.baud,
            robot=self.loop.robot,
            battery=self.devices.battery,
            battery_unit=battery.unit if battery else None,
            battery_low=self.devices.battery_is_low,
            calibrated=self.connection.readings.calibration is not None,
            realtime=self.realtime,
            overruns=self.loop.ticker.overruns,
            link_errors=dict(self.counts.link_errors),
            dropped=dict(self.counts.dropped),
            timing=self.counts.timing(),
            warnings=[*(self.driver.warnings if self.driver else []), *filter(None, [self.loop.cap_notice])],
            operator_mark=self._operator_mark,
            version=__version__,
        )

    async def load(self, request: Load, work: Work | None = None) -> Status:
        work = work or Work.fresh()
        self._refuse_if_evaluating()
        if request.start:
            self._refuse_unless_free(work)
        mark = self._operator_mark
        async with self._builder.reserved():
            also = self.loop.motion_sensors if self.config.stall_s else ()
            driver = await self._builder.build("main", request.source, also, request.seed)
            if request.start:
                self._refuse_if_evaluating()
                self._refuse_unless_free(work, mark)
            elif self.states.state is State.RUNNING:
                self._hold.check(work)
            self._builder.hand_over(in_return=self.driver.worker if self.driver else None)
            self.driver, self._loaded, self.loop.cap_notice = driver, request, ""
            log.info("loaded", controller=request.source.name, seed=driver.seed)
            if self.states.state is State.RUNNING:
                await self._next_frame()  # the tick at work may still be using the old worker
            elif request.start:
                self._operator_mark = secrets.token_hex(4)
                driver.fit(self.connection.line, self.config.paced_period_s)
                self._run = self.states.move(State.RUNNING, self._drive)
            elif self.states.standing_fault is not None:
                self.states.halt(State.IDLE, "")
        return await self.status()

    async def start(self, request: Start, work: Work | None = None) -> Status:
        self._refuse_if_evaluating()
        self._refuse_unless_free(work or Work.fresh())
        if self._loaded is None:
            raise Refused("invalid", "no controller is loaded. Load one with `kheperactl load`.")
        if self.states.state is State.RUNNING:
            return await self.status()
        return await self.load(replace(self._loaded, start=True, seed=request.seed), work)

    async def finished(self) -> None:
        """Wait for a run of so many steps to end."""
        assert self._run is not None
        await self._run

    async def stop(self, request: Stop, work: Work | None = None) -> Status:
        self._note_stop(work)
        if self.states.state.moves:
            self.states.halt(State.IDLE, "stopped by an operator.")
        storing = asyncio.create_task(self._store_stops())
        try:
            return await self._stopped()
        finally:
            await asyncio.shield(storing)

    async def estop(self, request: Estop, work: Work | None = None) -> Status:
        self._note_stop(work)
        self.states.estopped = True
        self.states.halt(State.IDLE, "emergency stop. `kheperactl clear` lifts it.")
        await asyncio.shield(self._store_latch())
        await asyncio.shield(self._store_stops())
        return await self._stopped()

    def _note_stop(self, work: Work | None) -> None:
        self._operator_mark = secrets.token_hex(4)
        self._hold.stop((work or Work.fresh()).name)

    async def clear(self, request: Clear) -> Status:
        if self.states.estopped or self.states.standing_fault is not None:
            self.states.estopped = False
            self.states.halt(State.IDLE, "")
            await asyncio.shield(self._store_latch())
        return await self.status()

    async def led(self, request: Led) -> Status:
        await self.devices.led(request)
        return await self.status()

    async def gripper(self, request: Gripper) -> Grip:
        return await self.devices.gripper(request)

    async def calibrate(self, request: Calibrate) -> Status:
        await self.devices.calibrate(request)
        return await self.status()

    async def step(self, request: Step, work: Work | None = None) -> Observation:
        work = work or Work.fresh()
        try:
            self._refuse_unless_free(work, request.operator_mark, after_fault=False)
            self._hold.check_holder(request.holder, work)
            if not self._steps.leased_to(request.holder):
                self._refuse_if_evaluating()
                self._refuse_if_battery_low()
                self._steps.begin(request)
            self._hold.stepped(request.holder, work)
            observation = await self._steps.step(request)
        except Refused:
            self._hold.step_refused(request.holder)
            raise
        self._hold.step_answered()
        return observation

    async def release(self, request: Release) -> Status:
        self._hold.released(request.holder)
        return await (self._stopped() if self._steps.end(request.holder, "") else self.status())

    async def evaluate(self, request: Evaluate, work: Work | None = None) -> Evaluation:
        """Cancelling this, as happens when its client goes away, stops the robot."""
        if request.trace and request.epochs * request.seconds / self.config.period_s > MAX_TRACED_CYCLES:
            raise Refused("invalid", f"a trace is limited to {MAX_TRACED_CYCLES} cycles.")
        work = work or Work.fresh()
        self._refuse_unless_free(work, request.operator_mark, after_fault=False)
        self._refuse_if_evaluating()
        mark, self._evaluating = self._operator_mark, request.source.name
        try:
            async with self._builder.reserved():
                await self.devices.read_battery()
                self._refuse_if_battery_low()
                battery, motion = self.devices.battery, self.loop.motion_sensors
                also: tuple[Sensor, ...] = (*motion, "proximity") if request.trace else motion
                driver = await self._builder.build("main", request.source, also, request.seed)
                reset = await self._builder.build("reset", Source(request.reset or self.config.reset), motion, 0)
                self._refuse_unless_free(work, mark, after_fault=False)
                evaluator = Evaluator(self.loop, request, driver, reset, self.counts, self.config.stall_s)
                outcome = self.states.move(State.EVALUATING, evaluator.run)
                outcome.add_done_callback(self._evaluation_ended)
                result: Evaluation = replace(await outcome, battery=battery)
        finally:
            self._evaluating = None
            if self.states.state is State.EVALUATING:
                self.states.halt(State.IDLE, "the evaluating client went away.")
        log.info("evaluated", controller=result.controller, fitness=round(result.fitness, 4))
        return result

    def _evaluation_ended(self, outcome: "asyncio.Future[Evaluation]") -> None:
        if outcome.cancelled() or outcome.exception():
            self.counts.evaluations["failed"] += 1
        else:
            self.counts.evaluated(outcome.result())

    async def close(self) -> bool:
        """Whether the robot confirmed its stop. If not, the guardian goes on trying."""
        self.states.end()
        if not self.states.crashed.done():
            self._hold.stop(SHUTDOWN)
        storing = asyncio.create_task(self._store_stops())
        confirmed = False
        with contextlib.suppress(LinkLost):
            await self.loop.stop()
            self.connection.close()
            confirmed = True
        self._lease.close()
        self._builder.close()
        if self.driver:
            self.driver.worker.close()
        await storing
        return confirmed

    async def _drive(self) -> None:
        assert self.driver and self._loaded  # a load may replace both between two ticks
        stall = StallClock(self.config.period_s, asyncio.get_running_loop().time if self.loop.motion_every_s else None)
        while self._loaded.steps is None or self.driver.steps < self._loaded.steps:
            await self.loop.wake(moving=True)
            stall.check(await self.loop.tick(self.driver), self.config.stall_s)

    def _refuse_if_evaluating(self) -> None:
        if self._evaluating is not None:
            raise Refused("busy", f"the robot is busy evaluating {self._evaluating}.")
        if self._steps.leased_to():
            raise Refused("busy", "the robot is busy with a stepping client.")

    def _refuse_if_battery_low(self) -> None:
        if self.devices.battery_is_low:
            raise Refused("battery", "the battery is low. Charge it.")

    def _refuse_unless_free(self, work: Work, mark: str | None = None, after_fault: bool = True) -> None:
        state = self.states.state
        self.states.refuse_if_estopped()
        self._hold.check(work)
        if mark is not None and self._operator_mark not in ("", mark):
            raise Refused("stopped", "an operator has stopped or taken over the robot.")
        if state is State.DISCONNECTED:
            raise Refused("disconnected", f"no robot: {self.states.reason}")
        if state is State.FAULT and not after_fault:
            raise Refused("fault", f"{self.states.reason} `kheperactl clear` lifts the fault.")

    async def _stopped(self) -> Status:
        if self.states.connected:
            await self.states.settled.wait()
        if not self.states.connected:
            self.connection.stop_wanted = True
            raise Refused("disconnected", f"the stop is not confirmed, and is being repeated: {self.states.reason}")
        return await self.status()

    async def _store_latch(self) -> None:
        async with self._latch_lock:
            try:
                if self._store:
                    await asyncio.to_thread(self._store.keep_estop, self.states.estopped)
            except OSError as error:
                self.counts.dropped["state"] += 1
                raise Refused("storage", f"done, but it may not outlast a restart: {error}") from error

    async def _store_stops(self) -> None:
        async with self._latch_lock:
            try:
                if self._store and self._hold.stops:
                    await asyncio.to_thread(self._store.keep_last, self._hold.stops)
            except OSError as error:
                self.counts.dropped["state"] += 1
                log.error("the stop may not outlast a restart", reason=str(error))

    async def _next_frame(self) -> None:
        self._ticked.clear()
        await self._ticked.wait()

    def _controller_name(self) -> str | None:
        if self.states.state is State.EVALUATING:
            return self._evaluating or STEPPING_CLIENT
        return self.driver.name if self.driver else None

    def _publish(self, frame: Frame) -> None:
        frame.state, frame.reason = self.states.state, self.states.reason
        frame.controller = frame.controller or self._controller_name()
        self._ticked.set()
        for observer in self.observers:
            observer(frame)

    def _state_changed(self) -> None:
        """With no robot there are no ticks, but watchers still need to hear."""
        if not self.states.connected:
            self._publish(Frame(self.loop.ticks, time.time(), self.states.state))

    def _lease_lapsed(self) -> None:
        if self.states.state.moves:
            self.states.fault(Fault(LAPSED, cause="guardian"))

    def _guardian_died(self) -> None:
        log.error("the guardian died or froze, and was replaced")
        self.states.reason = self.states.reason or "the guardian died or froze, and was replaced."

    def _worker_died(self, worker: Worker, cause: str) -> None:
        log.warning("a worker ended", cause=cause)
        if self.driver and self.driver.worker is worker and self.states.state is State.RUNNING:
            self.states.fault(fault_of(self.driver.name, cause))
        elif self._evaluating and self._builder.uses(worker) and self.states.state is State.EVALUATING:
            self.states.fault(fault_of(self._evaluating, cause))
        elif not self.states.state.moves and self.states.connected:
            self.states.reason = self.states.reason or f"an idle worker is gone and will be replaced: {cause}"
