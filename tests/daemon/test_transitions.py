"""What the tables of states promise, whatever the order of events."""

import re
from pathlib import Path

import pytest

from kheperad.daemon.transitions import NEXT, REFUSES, SHOWN_AS, WITHOUT_ROBOT, Action, Event, Phase, refusal
from kheperad.rpc.messages import State

MOVING = [phase for phase in Phase if SHOWN_AS[phase].moves]
EDGES = [(phase, event, after) for phase in Phase for event, after in NEXT[phase].items()]


def after(phase, *events):
    for event in events:
        phase = NEXT[phase].get(event, phase)
    return phase


def test_every_state_is_reached_from_start_up():
    reached = {Phase.DISCONNECTED}
    for _ in Phase:
        reached |= {then for phase, _, then in EDGES if phase in reached}
    assert reached == set(Phase) and set(SHOWN_AS.values()) == set(REFUSES) == set(State)


def test_only_a_start_or_an_evaluation_sets_the_robot_moving():
    assert {event for _, event, then in EDGES if then in MOVING} == {Event.START, Event.EVALUATE}


@pytest.mark.parametrize("event", [Event.STOP, Event.ESTOP, Event.FAIL, Event.FINISH, Event.LOSE_LINK])
def test_every_moving_state_is_ended_by(event):
    assert all(after(phase, event) not in MOVING for phase in MOVING)


def test_an_emergency_stop_works_in_every_state_and_only_clear_lifts_it():
    assert {SHOWN_AS[after(phase, Event.ESTOP)] for phase in Phase} == {State.ESTOPPED}
    lifts = {event for phase, event, then in EDGES if SHOWN_AS[phase] is State.ESTOPPED is not SHOWN_AS[then]}
    assert lifts == {Event.CLEAR}


def test_only_the_link_changes_whether_there_is_a_robot():
    for phase, event, then in EDGES:
        assert (then in WITHOUT_ROBOT) == {Event.CONNECT: False, Event.LOSE_LINK: True}.get(
            event, phase in WITHOUT_ROBOT
        )
    assert all((Event.CONNECT if phase in WITHOUT_ROBOT else Event.LOSE_LINK) in NEXT[phase] for phase in Phase)


def test_a_robot_that_comes_back_stands_still_and_keeps_its_fault_or_emergency_stop():
    for phase in set(Phase) - WITHOUT_ROBOT:
        assert after(phase, Event.LOSE_LINK, Event.CONNECT) is (Phase.IDLE if phase in MOVING else phase)


@pytest.mark.parametrize(("action", "event"), [(Action.START, Event.START), (Action.EVALUATE, Event.EVALUATE)])
def test_a_command_to_drive_is_refused_or_leads_somewhere(action, event):
    for phase in Phase:
        is_refused = refusal(SHOWN_AS[phase], action, "why", "elsewhere") is not None
        is_a_swap = (phase, event) == (Phase.RUNNING, Event.START)
        assert is_refused != (event in NEXT[phase] or is_a_swap)


def test_the_manual_has_the_same_tables():
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    for state in State:
        (row,) = re.findall(rf"^\| `{state}` \|.*\|(.*)\|(.*)\|$", manual, re.MULTILINE)
        leads_to, refuses = (set(re.findall(r"`(\w+)`", cell)) for cell in row)
        others = {SHOWN_AS[then] for phase, _, then in EDGES if SHOWN_AS[phase] is state} - {state}
        assert leads_to & set(State) == others
        assert refuses == {action.value for action in REFUSES[state]}
