"""The daemon without its sockets: the parts put together, and which of them each command goes to."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import structlog
from msgspec.structs import replace

from kheperad import __version__
from kheperad.api.driver import LinkLost
from kheperad.daemon.activities.builder import Builder
from kheperad.daemon.activities.devices import Devices
from kheperad.daemon.activities.evaluation import Evaluations
from kheperad.daemon.activities.operator import Operator
from kheperad.daemon.activities.running import Running
from kheperad.daemon.activities.stepper import STEPPING_CLIENT, Steps
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.faults import Fault
from kheperad.daemon.observe.counts import Counts
from kheperad.daemon.observe.truth import TruthListener
from kheperad.daemon.safety.hold import Work
from kheperad.daemon.safety.lease import Lease, SpawnGuard
from kheperad.daemon.safety.sleep import Sleep
from kheperad.daemon.states import States
from kheperad.daemon.store import Store
from kheperad.daemon.tick.controllers import fault_of
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.tick.motors import LAPSED
from kheperad.daemon.tick.ticker import KeepAwake, Ticker
from kheperad.daemon.transitions import Action
from kheperad.daemon.workers.worker import SpawnWorker, Worker
from kheperad.link.ports import Port
from kheperad.robots.calibration import Calibration
from kheperad.rpc.messages import (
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
class Alone:
    """For a program that runs one controller and serves nobody. The robot is asked only for what that one uses."""

    calibration: Calibration | None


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
    alone: Alone | None = None
    truth: TruthListener | None = None


class Daemon:
    def __init__(self, config: Config, host: Host) -> None:
        self.config = config
        store = Store(host.state_dir, config.driver().robot) if host.state_dir else None
        calibration = store.calibration() if store else None  # this may fail, so nothing has begun yet
        stops = store.last() if store else {}
        self.counts = Counts(config.period_s)
        self.observers: list[Callable[[Frame], None]] = [self.counts.frame]
        self.realtime = False
        self._truth = host.truth
        self._lease = Lease(host.spawn_guard, self._lease_lapsed, self._guardian_died)
        self.connection = Connection(config, host.port, self._lease, self.counts.link_error, host.lockstep_only)
        self.connection.readings.calibration = host.alone.calibration if host.alone else calibration
        ticker = Ticker(config.period_s, host.spin_until, host.keep_awake)
        self.loop = Loop(config, self.connection, self._lease, ticker, self._publish, sparing=host.alone is not None)
        estopped = store is not None and store.estopped()
        self.states = States(self.loop, self.connection, estopped, self._state_changed, self.counts.fault)
        self.devices = Devices(self.connection, self.states, ticker, config.battery_low, store)
        self.sleep = Sleep(self._lease, self.states.fault)
        self._operator = Operator(self.states, self.connection, store, stops, lambda: self.counts.drop("state"))
        self._builder = Builder(config, self.loop, self.connection, lambda: host.spawn_worker(self._worker_died))
        self._steps = Steps(self.loop, self.states, self.connection, config)
        parts = config, self.loop, self.states, self._operator, self._builder
        self._evaluations = Evaluations(*parts, self.devices, self.counts.link_error, self.counts.evaluated)
        self.running = Running(*parts, self.connection, self._evaluations.check_free)
        self.observers += [self.running.frame, self.devices.frame, self.sleep.frame]

    async def status(self, request: StatusRequest | None = None) -> Status:
        last, battery = self.loop.last_reading, self.connection.driver.battery
        return Status(
            state=self.states.state,
            controller=self._controller_name(),
            tick=self.loop.ticks,
            reason=self.states.reason,
            connected=self.states.connected,
            reading_age_s=None if last is None else asyncio.get_running_loop().time() - last,
            port=self.connection.port.name,
            baud=self.connection.driver.baud,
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
            warnings=[*self.running.warnings, *filter(None, [self.loop.cap_notice])],
            operator_mark=self._operator.mark,
            version=__version__,
            round_trip_s=self.connection.driver.round_trip_s,
        )

    async def load(self, request: Load, work: Work | None = None) -> Status:
        await self.running.load(request, work or Work.fresh())
        return await self.status()

    async def start(self, request: Start, work: Work | None = None) -> Status:
        await self.running.start(request, work or Work.fresh())
        return await self.status()

    async def stop(self, request: Stop, work: Work | None = None) -> Status:
        await self._operator.stop(work or Work.fresh())
        return await self.status()

    async def estop(self, request: Estop, work: Work | None = None) -> Status:
        await self._operator.estop(work or Work.fresh())
        return await self.status()

    async def clear(self, request: Clear) -> Status:
        await self._operator.clear()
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
        work, hold = work or Work.fresh(), self._operator.hold
        try:
            self._operator.admit(Action.STEP, work, request.operator_mark)
            hold.check_holder(request.holder, work)
            if not self._steps.leased_to(request.holder):
                self._evaluations.check_free()
                self.devices.check_battery()
                self._steps.begin(request)
            hold.stepped(request.holder, work)
            observation = await self._steps.step(request)
        except Refused:
            hold.step_refused(request.holder)
            raise
        hold.step_answered()
        return observation

    async def release(self, request: Release) -> Status:
        self._operator.hold.released(request.holder)
        if self._steps.end(request.holder, ""):
            await self._operator.confirmed_stop()
        return await self.status()

    async def evaluate(self, request: Evaluate, work: Work | None = None) -> Evaluation:
        return await self._evaluations.evaluate(request, work or Work.fresh())

    async def close(self) -> bool:
        """Whether the robot confirmed its stop. If not, the guardian goes on trying."""
        storing = self._operator.shut_down()
        confirmed = False
        with contextlib.suppress(LinkLost):
            await self.loop.stop()
            self.connection.close()
            confirmed = True
        self._lease.close()
        self._builder.close()
        self.running.close()
        await storing
        return confirmed

    def _controller_name(self) -> str | None:
        if self.states.state is State.EVALUATING:
            return self._evaluations.name or STEPPING_CLIENT
        return self.running.name

    def _publish(self, frame: Frame) -> Frame:
        """Returns it as the observers got it, with the state that the loop does not know."""
        controller = frame.controller or self._controller_name()
        frame = replace(frame, state=self.states.state, reason=self.states.reason, controller=controller)
        if self._truth and self.states.connected:
            frame = self._truth.added_to(frame, self.loop.watchers.arrivals)
        for observer in self.observers:
            observer(frame)
        return frame

    def _state_changed(self) -> None:
        """With no robot there are no ticks, but watchers still need to hear."""
        if not self.states.connected:
            self._publish(Frame(self.loop.ticks, time.time(), self.states.state))

    def _lease_lapsed(self) -> None:
        self.states.fault(Fault(LAPSED, cause="guardian"))

    def _guardian_died(self) -> None:
        log.error("the guardian died or froze, and was replaced")
        self.states.remark("the guardian died or froze, and was replaced.")

    def _worker_died(self, worker: Worker, cause: str) -> None:
        log.warning("a worker ended", cause=cause)
        if name := self.running.driving_in(worker) or self._evaluations.driving_in(worker):
            self.states.fault(fault_of(name, cause))
        elif not self.states.state.moves and self.states.connected:
            self.states.remark(f"an idle worker is gone and will be replaced: {cause}")
