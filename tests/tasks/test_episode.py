import pytest
from hypothesis import given
from hypothesis import strategies as st

from kheperad.tasks.episode import EpochScore, SpeedCheck, Trial, explicit, implicit, normalised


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
        check.remember(command)
    for speeds, credible in {(120, -80): True, (0, 0): True, (800, 80): False, (-48, 0): False}.items():
        assert check.credible(speeds) == credible


def scored(speeds, give_up_below=None):
    score = EpochScore(Trial(seconds=10), give_up_below)
    while score.cycles_left:
        score.add(speeds(score.cycles))
    return score


@pytest.mark.parametrize(("lost", "is_sound"), [(5, True), (6, False)])
def test_lost_cycles_are_left_out_of_the_mean_up_to_a_twentieth(lost, is_sound):
    score = scored(lambda cycle: None if cycle < lost else (80, 80))
    assert (score.fitness, score.weight, score.is_sound) == (pytest.approx(1), 100 - lost, is_sound)


def test_an_epoch_that_is_given_up_counts_as_if_it_had_gone_on_like_its_last_stretch():
    score = scored(lambda cycle: (80, 80) if cycle < 30 else (0, 0), give_up_below=0.6)
    assert (score.given_up, score.cycles, score.weight) == (True, 60, 100)
    assert score.fitness == pytest.approx(0.3 * 1 + 0.7 * 0.5)
