"""The daemon's loop, scheduler and states against the virtual robot's firmware and faults, with no real time.

`python -m tests.daemon.virtual_clock TICKS [FIRST_SEED]` runs random nights until so many ticks have passed.
"""

import asyncio
import contextlib
import logging
import math
import random
import selectors
import sys
from collections import Counter, deque

import structlog

from kheperad.api import Needs, Source
from kheperad.api.driver import Setup, driver_for
from kheperad.api.errors import KheperaError
from kheperad.daemon.commands import Daemon, Host
from kheperad.daemon.config import Config
from kheperad.daemon.safety.guardian import Guardian
from kheperad.daemon.workers.jobs import Build, Reply, Think
from kheperad.link.route import Route
from kheperad.robots.kteam.models import MODELS
from kheperad.rpc.messages import Clear, Estop, Evaluate, Led, Load, Release, Start, State, Step, Stop
from kheperad.virtual.faults import KINDS, LASTING, OF_ONE_EXCHANGE
from kheperad.virtual.wire import Wire

THYMIO_DRIVE = bytes.fromhex("0400 0000 004b")


class VirtualLoop(asyncio.SelectorEventLoop):
    """Where it would wait, it moves its clock."""

    def __init__(self):
        loop, self.now = self, 0.0

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "nothing is left to happen"
                loop.now += timeout + 1e-7
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def run(main):
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    try:
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            return runner.run(main)
    finally:
        structlog.reset_defaults()


class NumberedBody:
    """It goes as it is told, and no two of its readings in a row are alike."""

    def __init__(self, robot):
        self._robot, self._wheels, self._serial = robot, (0, 0), 0

    def advance(self, wheels_mm_s, dt_s):
        self._wheels = wheels_mm_s
        return wheels_mm_s[0] * dt_s, wheels_mm_s[1] * dt_s

    def _numbered(self, count, full_scale):
        """Too low to be taken for a wall."""
        self._serial += 1
        return [self._serial % 101 / full_scale, self._serial % 103 / full_scale] + [0] * (count - 2)

    def speeds(self):
        return list(self._wheels)

    def sense(self, sensor):
        if sensor == "speeds":
            return self.speeds()
        if sensor == "floor":
            return [1.0] * len(self._robot.floor_mm)
        if sensor == "pixels":
            return self._numbered(self._robot.camera.pixels, 255)
        return self._numbered(
            len(self._robot.bearings_deg), self._robot.proximity_max if sensor == "proximity" else 255
        )


ILLS = {"raises": ("it raised.", 0.001), "slow": (None, 0.05), "late": (None, 0.09)}


class ScriptedWorker:
    """A source's options say what it reads, how it drives, how likely a step is to be slow or fail, and its `ill`."""

    def __init__(self, draw, on_death):
        self._draw, self._on_death, self._options, self.alive = draw, on_death, {}, True

    def submit(self, job, timeout_s):
        loop = asyncio.get_running_loop()
        future, result, delay_s = loop.create_future(), Reply(), 0.0003
        if isinstance(job, Build):
            self._options[job.slot] = job.source.options
            sensors = tuple(job.source.options.get("sensors", ["proximity"]))
            result.needs, delay_s = Needs(sensors, (0, 1, 40) if "pixels" in sensors else ()), 0.05
        elif isinstance(job, Think):
            options = self._options[job.slot]
            result.wheels = options.get("wheels", (40, 40))
            if self._draw.random() < options.get("flaky", 0):
                result.error, delay_s = self._draw.choice([("it raised.", 0.001), (None, 0.15), (None, 0.08)])
            if options.get("ill"):
                options.setdefault("ill_since", loop.time())
            if options.get("ill") == "hangs":
                loop.call_later(timeout_s, self._on_death, self, "it gave no answer.")
                return future
            if options.get("ill"):
                result.error, delay_s = ILLS[options["ill"]]
        loop.call_later(delay_s, lambda: future.done() or future.set_result(result))
        return future

    def close(self):
        self.alive = False


class VirtualGuardian:
    """The guardian's own logic, on the bench's line."""

    def __init__(self, bench, heard):
        self._bench, self._heard, self._timer, self.plug = bench, heard, None, None
        self.logic, self.frozen, self.born = Guardian(self, self._tell), False, bench.loop.time()
        if not bench.frozen:
            bench.guardians.append(self)

    def _tell(self, message):
        self._bench.loop.call_soon(lambda: self._heard and not self._bench.frozen and self._heard(message))

    def _do(self, action, *arguments):
        if self._timer:
            self._timer.cancel()
        if not (self.frozen or self.logic.done):
            action(*arguments, self._bench.loop.time())
            if self.logic.due < math.inf:
                self._timer = self._bench.loop.call_at(self.logic.due, self._do, self.logic.wake)

    def send(self, message, port=None):
        if self._heard and not self._bench.frozen:
            self._do(self.logic.hear, message, port)

    def kill(self):
        if not self._bench.frozen:
            self._heard, self.frozen = None, True

    def die(self):
        self.frozen = True
        self._tell(b"")

    def close(self, lingers=True):
        self._heard = None
        self._do(self.logic.orphan)

    def received(self, data):
        if self.logic.orphaned and self.plug == self._bench.plug:
            self._do(self.logic.received, data)

    def adopt(self, descriptor):
        self.plug = descriptor

    def write(self, route, data):
        if self.plug == self._bench.plug:
            self._bench.wire.receive(data, self._bench.loop.time())
        return self.plug == self._bench.plug

    def reopen(self, route, locked):
        self._bench.reopened.append(self._bench.loop.time())
        self.plug = self._bench.plug if self._bench.plugged_in else None


class VirtualPort:
    name, route, holder = "bench", Route("bench"), None

    def __init__(self, open_port):
        self.open = open_port

    async def borrow(self):
        return False

    def restore(self):
        """Nobody else is on this line."""


class Bench:
    """Also the daemon's transport, so that it sees every byte with the state that it was written in."""

    def __init__(self, seed, model="khepera", round_trip_s=0.0, variant=None, **config):
        self.loop, self.draw = asyncio.get_running_loop(), random.Random(seed)
        driver = driver_for(Setup(model, camera=driver_for(Setup(model)).usual_camera, virtual=True, variant=variant))
        self.board = driver.firmware(NumberedBody(driver.robot))
        self.wire = Wire(self.board, driver, self._to_host, seed=seed)
        self.wire.round_trip_s = round_trip_s
        self.wire.faults.unplug, self.wire.on_executed = self._unplug, self._executed
        self.order, self.violations, self.frames = self.wire.faults.order, [], deque(maxlen=200)
        self._protocol, self._back_at, self._exchanges = None, 0.0, deque(maxlen=12)
        self._babbling, self.awake = 0.0, []
        self.guardians, self.reopened, self.plug = [], [], 0
        self.frozen = False
        """Nothing that the loop does reaches the guardian or the robot."""
        self.stopped_at = None
        """When the wheels last came to rest."""
        self.loop.set_exception_handler(lambda _, context: self.violations.append(str(context)))
        host = Host(
            VirtualPort(self._open),
            lambda died: ScriptedWorker(self.draw, died),
            lambda heard: VirtualGuardian(self, heard),
            self._spin_until,
            self._keep_awake,
        )
        self.daemon = Daemon(Config(port="bench", model=model, **config), host)
        self.daemon.observers.append(self._frame)
        self._ask, self.daemon.connection.link.ask = self.daemon.connection.link.ask, self._checked_ask

    def _spin_until(self, deadline):
        self.loop.now = max(self.loop.now, deadline)

    def _keep_awake(self, awake):
        self.awake.append((self.loop.now, awake))

    @property
    def plugged_in(self):
        return self.loop.time() >= self._back_at

    async def _open(self, protocol, despite_holder):
        if not self.plugged_in or self.frozen:
            raise KheperaError("no such device.")
        self._protocol = protocol
        protocol.connection_made(self)
        return self.plug

    def abort(self):
        if self._protocol:
            self.loop.call_soon(self._protocol.connection_lost, None)
            self._protocol = None

    def _unplug(self, seconds):
        self._back_at, self.plug = self.loop.time() + seconds, self.plug + 1
        self.abort()

    def _to_host(self, data):
        self.guardians[-1].received(data)
        if self._protocol and data:
            self._protocol.data_received(data)

    def write(self, data):
        turns = data.startswith(b"D") and data.strip(b"D,l0\n")
        turns = any(data[6:10]) if data.startswith(THYMIO_DRIVE) else turns
        if turns and not self.daemon.states.state.moves:
            self.violations.append(f"{data} was sent while {self.daemon.states.state}")
        if self._protocol and not self.frozen:
            self.wire.receive(data, self.loop.time())

    def _executed(self, exchange):
        self._exchanges.append(exchange)
        self.stopped_at = None if any(self.board.set_points) else self.stopped_at or self.loop.time()

    def _checked_ask(self, command, *args, may_write=None, **kwargs):
        written = []

        def noting():
            allowed = may_write is None or may_write()
            written.append(self.loop.time())
            return allowed

        def check(reply):
            damaged = any(e.fault in ("corrupt", "junk") for e in self._exchanges) or self.loop.time() < self._babbling
            if reply.cancelled() or not reply.result() or damaged:
                return  # with no checksum, damage can make any reply look like any other
            if self.wire.driver.robot.model == "thymio" and not self.daemon.states.connected:
                return  # there is no barrier until its id is known. Nothing drives then, so a late reply is as true
            own = [e.reply for e in self._exchanges if e.received == written[0] and e.request in command.request]
            lines = [line for reply in own for line in self.wire.driver.framing().feed(reply)]
            lines = [reply[: len(command.prefix) + command.count] for reply in own] if command.binary else lines
            if reply.result() not in map(command.parse, lines):
                self.violations.append(f"`{command}` was credited with {reply.result()}, but was answered {own}")

        args, may_write = args[:2], args[2] if len(args) > 2 else may_write
        reply = self._ask(command, *args, may_write=noting, **kwargs)
        reply.add_done_callback(check)
        return reply

    def _frame(self, frame):
        self.frames.append(frame)
        states = self.daemon.states
        resting = states.connected and states.settled.is_set() and not frame.state.moves
        if resting and any(self.board.set_points):
            self.violations.append(f"the wheels turn in tick {frame.tick}, {frame.state}")

    async def reaches(self, *states, within_s=3.0):
        give_up = self.loop.time() + within_s
        while self.daemon.states.state not in states or not self.daemon.states.connected:
            assert self.loop.time() < give_up, f"{self.daemon.states.state}: {self.daemon.states.reason}"
            await asyncio.sleep(0.01)

    def source(self):
        wheels = self.draw.choice([(80, 80), (40, -40), (16, 64), (0, 0), (1e9, -1e9)])
        sensors = self.draw.choice([["proximity"], ["ambient", "counters"], ["pixels"], ["speeds"], []])
        return Source("s", options={"wheels": wheels, "sensors": sensors, "flaky": self.draw.choice([0, 0, 0.01])})

    async def _evaluate(self):
        function, source = self.draw.choice(["explicit", "implicit"]), self.source()
        result = await self.daemon.evaluate(Evaluate(source, 2, self.draw.choice([1, 6]), function))
        assert 0 <= result.fitness <= {"explicit": 1, "implicit": 2}[function]
        # Standing still can only be misread as the 40 mm/s that the check on speeds lets through.
        assert source.options["wheels"] != (0, 0) or function != "explicit" or abs(result.fitness - 0.5) < 0.1

    async def _steps(self):
        holder = str(self.draw.random())
        for _ in range(self.draw.randrange(30)):
            await self.daemon.step(Step(holder, (40, 16)))
            await asyncio.sleep(self.draw.choice([0, 0, 0.09, 0.3]))
        await self.daemon.release(Release(holder))

    async def client(self, outcomes):
        daemon = self.daemon
        calls = [
            *[lambda: daemon.load(Load(self.source(), self.draw.random() < 0.8))] * 3,
            *[self._evaluate, lambda: daemon.clear(Clear())] * 4,
            *(lambda: daemon.start(Start()), lambda: daemon.stop(Stop()), lambda: daemon.estop(Estop())),
            *(lambda: daemon.led(Led(0, True)), self._steps),
        ]
        while True:
            await asyncio.sleep(self.draw.expovariate(self.draw.choice([0.1, 0.3, 20])))
            daemon.loop.watchers.count = self.draw.randrange(2)
            try:
                async with asyncio.timeout(self.draw.choice([0.01, 2, 90, 90, 90])):  # the client goes away
                    await self.draw.choice(calls)()
                outcomes["done"] += 1
            except (KheperaError, TimeoutError):
                outcomes["refused"] += 1

    async def weather(self):
        while True:
            self.order("calm")
            for kind in self.draw.sample(OF_ONE_EXCHANGE, self.draw.randrange(5)):
                self.order(f"{kind}={self.draw.choice([0.002, 0.01, 0.05, 0.3]) / (20 if kind == 'reboot' else 1)}")
            if (kind := self.draw.choice(KINDS)) in LASTING:
                self.order(f"{kind} {self.draw.choice([0.05, 0.25, 2])}")
                self._babbling = self.loop.time() + 3.5 if kind == "babble" else self._babbling
            if self.draw.random() < 0.1:
                self.loop.now += self.draw.choice([0.02, 0.12, 1])  # the host stalls
            await asyncio.sleep(self.draw.expovariate(0.1))


async def night(seed, seconds):
    """Returns how many ticks passed in each state, and how many requests were done and refused."""
    bench, counts = Bench(seed, model=[*MODELS, "khepera", "thymio"][seed % 7]), Counter()
    bench.daemon.observers.append(lambda frame: counts.update([frame.state.value]))
    tasks = [asyncio.create_task(work) for work in (bench.weather(), bench.client(counts), bench.client(counts))]
    done, _ = await asyncio.wait([*tasks, bench.daemon.states.crashed], timeout=seconds, return_when="FIRST_COMPLETED")
    for task in tasks:
        task.cancel()
    for task in done:
        task.result()
    bench.order("calm")
    await asyncio.sleep(4.5)  # 2 s for a fault to end, and 2.5 s to recover from it
    assert bench.daemon.states.connected, bench.daemon.states.reason
    await bench.daemon.clear(Clear())
    errors = sum(bench.daemon.counts.link_errors.values())
    result = await bench.daemon.evaluate(Evaluate(Source("s", options={"wheels": (80, 80)}), 1, 3))
    assert result.fitness > 0.99 and sum(bench.daemon.counts.link_errors.values()) == errors
    await bench.reaches(State.IDLE)
    assert await bench.daemon.close() and not any(bench.board.set_points)
    assert not bench.violations, bench.violations[:3]
    counts["ticks"] = bench.daemon.loop.ticks
    return counts


if __name__ == "__main__":
    total, seed = Counter(), int(sys.argv[2]) if sys.argv[2:] else 0
    with contextlib.suppress(KeyboardInterrupt):
        while total["ticks"] < int(sys.argv[1]):
            try:
                total += run(night(seed, 1200))
            except Exception as error:
                total["failures"] += 1
                print(f"seed {seed}: {error!r}"[:400], flush=True)
            seed += 1
    print(f"up to seed {seed - 1}:", dict(total))
    sys.exit(total["failures"] > 0)
