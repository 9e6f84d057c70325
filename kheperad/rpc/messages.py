"""The control protocol: JSON-RPC 2.0, one message per line. A request's class is named after its method."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from kheperad.api import Needs, Reading, Robot, Sensor, Source, Wheels
from kheperad.api.driver import ARM_DOWN, ARM_UP
from kheperad.api.errors import KheperaError
from kheperad.robots.calibration import Calibration
from kheperad.rpc.scene import Pose, Scene
from kheperad.tasks.episode import DEFAULT_TRIAL, TOP_SPEED_MM_S, FitnessName

MAX_MESSAGE_BYTES = 12 * 2**20
MAX_TRACED_CYCLES = 6000
LONGEST_LEASE_S = 2.0
HEARTBEAT_S = 0.25
"""A client that declares its work sends an empty line this often while it waits for an evaluation."""

Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
TopSpeed = Annotated[float, Meta(gt=0, le=10000)]

SpeedsFrom = Literal["encoders", "set-points, and zero when infrared shows contact"]


def speeds_from(measures_speeds: bool) -> SpeedsFrom:
    return "encoders" if measures_speeds else "set-points, and zero when infrared shows contact"


class State(StrEnum):
    """What the daemon is doing."""

    DISCONNECTED = "disconnected"
    IDLE = "idle"
    RUNNING = "running"
    EVALUATING = "evaluating"
    FAULT = "fault"
    ESTOPPED = "estopped"

    @property
    def moves(self) -> bool:
        return self in (State.RUNNING, State.EVALUATING)


class Refused(KheperaError):
    """An error from the daemon. `retry` says whether the same request may succeed by itself later.

    `accident` says that nobody caused it, and nobody is needed to end it. After any other, a person may be
    holding the robot.
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.accident = kind in ("disconnected", "noisy", "unreachable")
        self.retry = self.accident or kind == "busy"

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it can cross from a pool's process to its parent."""
        return type(self), (self.kind, str(self))


class Declaration(Struct, frozen=True):
    """A message's member `work`: what its request is part of. An age holds even through a forwarded socket."""

    name: Annotated[str, Meta(max_length=64)]
    age_s: Annotated[float, Meta(ge=0)]


class Request(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    @classmethod
    def method(cls) -> str:
        return cls.__name__.removesuffix("Request").lower()


class StatusRequest(Request, frozen=True):
    pass


class Load(Request, frozen=True):
    source: Source
    start: bool = False
    seed: Seed | None = None
    steps: Annotated[int, Meta(ge=0)] | None = None
    """The robot stops after so many, each time that this controller is started."""


class Start(Request, frozen=True):
    seed: Seed | None = None


class Stop(Request, frozen=True):
    pass


class Estop(Request, frozen=True):
    pass


class Clear(Request, frozen=True):
    pass


class Led(Request, frozen=True):
    index: int
    on: bool


class Gripper(Request, frozen=True):
    """With no fields it only reads."""

    arm: Annotated[int, Meta(ge=ARM_UP, le=ARM_DOWN)] | None = None
    jaws: Literal["open", "close"] | None = None


class Calibrate(Request, frozen=True):
    calibration: Calibration | None


class Step(Request, frozen=True):
    """Drive at these speeds, and answer with the next tick's readings."""

    holder: str
    """Any word. While its lease lasts, steps with another are refused."""
    wheels_mm_s: Wheels
    needs: Needs = Needs(("proximity",))
    lease_s: Annotated[float, Meta(gt=0, le=LONGEST_LEASE_S)] = 0.25
    """The motors stop unless the next step comes this soon after the answer."""
    top_speed_mm_s: TopSpeed = TOP_SPEED_MM_S
    operator_mark: str | None = None
    may_push: bool = False
    """A stall is no fault in this step, as in an epoch of `evaluate`."""


class Release(Request, frozen=True):
    """Ends a lease, and stops the motors."""

    holder: str


class Evaluate(Request, frozen=True):
    source: Source
    epochs: Annotated[int, Meta(ge=1, le=1000)] = DEFAULT_TRIAL.epochs
    seconds: Annotated[float, Meta(gt=0, le=86400)] = DEFAULT_TRIAL.seconds
    fitness: FitnessName = DEFAULT_TRIAL.fitness
    seed: Seed | None = None
    top_speed_mm_s: TopSpeed | None = None
    """By default that of the experiment in the controller's file, or else a trial's."""
    trace: bool = False
    """Return each scored cycle's readings and command."""
    operator_mark: str | None = None
    """As last seen in the status. The request is refused if an operator has stepped in since."""
    give_up_below: float | None = None
    """End an epoch after 3 s whose fitness is below this, and reckon that the rest would be the same."""
    reset: str | None = None
    """The plugin that drives before each epoch, or `none`. By default the one in the daemon's config."""


class Watch(Request, frozen=True):
    """Answered with the status. From then on each tick comes as a `frame` notification."""

    recording: bool = False
    """Late frames are still wanted, so far more are kept for a watcher that is held up."""


class Timing(Struct, frozen=True):
    """Over the last 600 ticks."""

    lateness_p50_ms: float
    lateness_p99_ms: float
    lateness_max_ms: float
    sense_to_act_p50_ms: float
    sense_to_act_p99_ms: float


class Status(Struct, frozen=True):
    """The daemon's state, robot, controller and timing."""

    state: State
    controller: str | None
    tick: int
    reason: str
    connected: bool
    reading_age_s: float | None
    port: str
    baud: int
    robot: Robot
    battery: float | None
    battery_unit: str | None
    battery_low: bool
    calibrated: bool
    realtime: bool
    overruns: int
    link_errors: dict[str, int]
    dropped: dict[str, int]
    timing: Timing
    warnings: list[str]
    """About the loaded controller, and the speed cap if it has acted since the last start."""
    operator_mark: str
    version: str
    round_trip_s: float = 0.0
    """What the line adds to each exchange, as measured on connecting."""


class Grip(Struct, frozen=True):
    arm: int
    jaws: int
    holds_something: bool
    resistivity: int


class Observation(Struct, frozen=True):
    tick: int
    reading: Reading
    speeds_mm_s: Wheels | None
    """None if they cannot be true."""
    sensors: dict[Sensor, tuple[int, ...]]
    """As the robot sent them."""
    capped: bool = False
    """The speed cap slowed this step."""
    missing: int = 0
    """Ticks since the last observation that were lost with a sensor's reply."""
    stalled_s: float = 0.0
    """How long the wheels have been stalled. Always 0 if the daemon's stall stop is off."""
    speeds_from: SpeedsFrom = "encoders"


class Keyframe(Struct, frozen=True, omit_defaults=True):
    """What it takes to run the controller again from this step on."""

    source: Source | None
    """None if its file is too large to repeat."""
    seed: int
    robot: Robot
    needs: Needs
    is_reset: bool = False
    snapshot: bytes | None = None


class Frame(Struct, frozen=True, omit_defaults=True):
    """All that was read and commanded in one tick."""

    tick: int
    time: float
    """Unix time."""
    state: State
    controller: str | None = None
    reason: str = ""
    sensors: dict[Sensor, tuple[int, ...]] = {}
    """Raw values that came in since the last frame."""
    pixel_indices: tuple[int, ...] = ()
    """Which pixels those in `sensors` are."""
    speeds_mm_s: Wheels | None = None
    command_mm_s: Wheels | None = None
    """What was sent to the motors, after rounding and the speed cap."""
    capped: bool = False
    """The speed cap slowed the controller's answer."""
    unread: bool = False
    """A sensor's reply was lost, so the controller took no step."""
    reading: Reading | None = None
    """What the controller was given, if it took a step."""
    step: int | None = None
    """How many steps it had taken before."""
    keyframe: Keyframe | None = None
    answer: Wheels | None = None
    telemetry: dict[str, Any] = {}
    lateness_s: float = 0.0
    sense_s: float = 0.0
    think_s: float = 0.0
    act_s: float = 0.0
    sense_to_act_s: float | None = None
    pose: Pose | None = None
    """Where a virtual robot truly is. No controller is given it."""
    scene: Scene | None = None
    """A virtual robot's arena: for each new watcher, after each change, and every 50 ticks."""


class Cycle(Struct, frozen=True):
    sensors: dict[Sensor, tuple[int, ...]]
    proximity: float | None
    """The highest reading, calibrated, from 0 to 1."""
    command_mm_s: Wheels | None
    speeds_mm_s: Wheels | None
    """Measured after the command took effect. None if the cycle was left out."""


class ScoredEpoch(Struct, frozen=True):
    fitness: float
    cycles: int
    """Those that were scored."""
    missing: int
    """Those without their wheel speeds, or a reading for the controller."""
    implausible: int
    repeats: int
    reset_cycles: int
    given_up: bool
    trace: list[Cycle]


class Evaluation(Struct, frozen=True):
    """A controller's fitness on a robot, with that of each epoch."""

    fitness: float
    epochs: list[ScoredEpoch]
    function: FitnessName
    controller: str
    seed: int
    robot_s: float
    """Robot time, with resets and repeats."""
    max_speed_mm_s: float
    speeds_from: SpeedsFrom
    battery: float | None = None
    top_speed_mm_s: float = TOP_SPEED_MM_S
    """The speed that counted as 1."""
