import pytest
from hypothesis import given
from hypothesis import strategies as st

from kheperad.daemon.activities.evaluation import SpeedCheck
from kheperad.rpc.messages import Frame, State
from kheperad.tasks.episode import explicit, implicit, normalised


@pytest.mark.parametrize(
    ("left", "right", "by_explicit", "by_implicit"),
    [(0, 0, 0.5, 0), (1, 1, 1, 2), (1, 0.4, 0.7, 1.4), (0.2, 0.4, 0.6, 0.6), (1, -1, 0.3, 0), (-1, -1, 0.6, 0)],
)
def test_known_values(left, right, by_explicit, by_implicit):
    assert (explicit(left, right), implicit(left, right)) == pytest.approx((by_explicit, by_implicit))


@given(st.floats(-2000, 2000), st.floats(-2000, 2000))
def test_no_speed_takes_fitness_out_of_its_range(left, right):
    wheels = normalised(left, 80), normalised(right, 80)
    assert 0 <= explicit(*wheels) <= 1
    assert 0 <= implicit(*wheels) <= 2


def test_a_speed_far_outside_the_recent_commands_is_impossible():
    check = SpeedCheck(80)
    for command in [(80, 80), (80, -40)]:
        check.remember(Frame(0, 0, State.EVALUATING, command_mm_s=command))
    for speeds, credible in {(120, -80): True, (0, 0): True, (800, 80): False, (-48, 0): False}.items():
        assert check.credible(Frame(0, 0, State.EVALUATING, speeds_mm_s=speeds)) == credible
