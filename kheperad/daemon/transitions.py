"""The daemon's states as tables: where each event leads, and what each state refuses. Nothing here does I/O."""

from enum import Enum, auto

from kheperad.rpc.messages import Refused, State


class Phase(Enum):
    """The states that clients see, and two more: a fault and an emergency stop outlast a lost link."""

    DISCONNECTED = auto()
    FAULT_DISCONNECTED = auto()
    ESTOPPED_DISCONNECTED = auto()
    IDLE = auto()
    RUNNING = auto()
    EVALUATING = auto()
    FAULT = auto()
    ESTOPPED = auto()


SHOWN_AS = {
    Phase.DISCONNECTED: State.DISCONNECTED,
    Phase.FAULT_DISCONNECTED: State.DISCONNECTED,
    Phase.ESTOPPED_DISCONNECTED: State.ESTOPPED,
    Phase.IDLE: State.IDLE,
    Phase.RUNNING: State.RUNNING,
    Phase.EVALUATING: State.EVALUATING,
    Phase.FAULT: State.FAULT,
    Phase.ESTOPPED: State.ESTOPPED,
}
WITHOUT_ROBOT = frozenset({Phase.DISCONNECTED, Phase.FAULT_DISCONNECTED, Phase.ESTOPPED_DISCONNECTED})


class Event(Enum):
    CONNECT = auto()
    LOSE_LINK = auto()
    LOAD = auto()
    """A controller was loaded, and not started."""
    START = auto()
    EVALUATE = auto()
    """An evaluation begins, or a stepping client's lease."""
    FINISH = auto()
    """The activity has ended by itself."""
    RELEASE = auto()
    """The evaluating or stepping client has let go, or gone away."""
    FAIL = auto()
    STOP = auto()
    ESTOP = auto()
    CLEAR = auto()


NEXT: dict[Phase, dict[Event, Phase]] = {
    Phase.DISCONNECTED: {
        Event.CONNECT: Phase.IDLE,
        Event.ESTOP: Phase.ESTOPPED_DISCONNECTED,
    },
    Phase.FAULT_DISCONNECTED: {
        Event.CONNECT: Phase.FAULT,
        Event.LOAD: Phase.DISCONNECTED,
        Event.CLEAR: Phase.DISCONNECTED,
        Event.ESTOP: Phase.ESTOPPED_DISCONNECTED,
    },
    Phase.ESTOPPED_DISCONNECTED: {
        Event.CONNECT: Phase.ESTOPPED,
        Event.CLEAR: Phase.DISCONNECTED,
        Event.ESTOP: Phase.ESTOPPED_DISCONNECTED,
    },
    Phase.IDLE: {
        Event.START: Phase.RUNNING,
        Event.EVALUATE: Phase.EVALUATING,
        Event.LOSE_LINK: Phase.DISCONNECTED,
        Event.ESTOP: Phase.ESTOPPED,
    },
    Phase.RUNNING: {
        Event.EVALUATE: Phase.EVALUATING,
        Event.FINISH: Phase.IDLE,
        Event.STOP: Phase.IDLE,
        Event.FAIL: Phase.FAULT,
        Event.LOSE_LINK: Phase.DISCONNECTED,
        Event.ESTOP: Phase.ESTOPPED,
    },
    Phase.EVALUATING: {
        Event.FINISH: Phase.IDLE,
        Event.RELEASE: Phase.IDLE,
        Event.STOP: Phase.IDLE,
        Event.FAIL: Phase.FAULT,
        Event.LOSE_LINK: Phase.DISCONNECTED,
        Event.ESTOP: Phase.ESTOPPED,
    },
    Phase.FAULT: {
        Event.START: Phase.RUNNING,
        Event.LOAD: Phase.IDLE,
        Event.CLEAR: Phase.IDLE,
        Event.LOSE_LINK: Phase.FAULT_DISCONNECTED,
        Event.ESTOP: Phase.ESTOPPED,
    },
    Phase.ESTOPPED: {
        Event.CLEAR: Phase.IDLE,
        Event.LOSE_LINK: Phase.ESTOPPED_DISCONNECTED,
        Event.ESTOP: Phase.ESTOPPED,
    },
}
"""An event that is not listed changes nothing."""


class Action(Enum):
    """The requests that some state refuses."""

    LOAD = "load"
    START = "start"
    EVALUATE = "evaluate"
    STEP = "step"
    GRIPPER = "gripper"
    """One that moves it."""
    CALIBRATE = "calibrate"


_DRIVING = Action.START, Action.EVALUATE, Action.STEP
_NO_ROBOT = "disconnected", "no robot: {reason}"
_BUSY = "busy", "the robot is busy {doing}."
_DRIVES = "busy", "the calibration cannot change while the robot drives."
_FAULT = "fault", "{reason} `kheperactl clear` lifts the fault."
_ESTOPPED = "estopped", "the emergency stop is on. `kheperactl clear` lifts it."

REFUSES: dict[State, dict[Action, tuple[str, str]]] = {
    State.DISCONNECTED: dict.fromkeys(_DRIVING, _NO_ROBOT),
    State.IDLE: {},
    State.RUNNING: {Action.CALIBRATE: _DRIVES},
    State.EVALUATING: {Action.LOAD: _BUSY, Action.START: _BUSY, Action.EVALUATE: _BUSY, Action.CALIBRATE: _DRIVES},
    State.FAULT: {Action.EVALUATE: _FAULT, Action.STEP: _FAULT},
    State.ESTOPPED: dict.fromkeys((*_DRIVING, Action.GRIPPER), _ESTOPPED),
}
"""The error's kind and message. A step that begins a lease has to pass as an `evaluate` too."""


def refusal(state: State, action: Action, reason: str, doing: str) -> Refused | None:
    if action not in REFUSES[state]:
        return None
    kind, message = REFUSES[state][action]
    return Refused(kind, message.format(reason=reason, doing=doing))
