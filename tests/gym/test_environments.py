import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import kheperad.gym  # noqa: F401 (registers the environments)
from kheperad.api.errors import KheperaError
from kheperad.api.registry import read_source
from kheperad.client import Refused
from kheperad.evolve import assess
from kheperad.tasks.episode import Trial
from tests.rig import ROOT, until

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def avoid(observations):
    """As examples/kv/avoid.net does."""
    blocked = (1 - observations[..., :6] * 1023 / 500).sum(-1, keepdims=True) < 5.3
    return np.where(blocked, [0.6, -0.6], [1.0, 1.0]).astype(np.float32)


@pytest.mark.parametrize("senses", ["proximity", "camera", "both"])
def test_the_simulated_environment_passes_gymnasiums_checker(senses):
    check_env(gymnasium.make("kheperad/Simulated-v0", senses=senses).unwrapped, skip_render_check=True)


def test_the_robots_environment_passes_gymnasiums_checker(rig):
    _, daemon = rig.pair("--lockstep")
    env = gymnasium.make("kheperad/Robot-v0", socket=daemon.socket, senses="both")
    check_env(env.unwrapped, skip_render_check=True)


def test_vector_rewards_are_the_fitness_that_the_same_rule_gets_elsewhere_and_episodes_restart():
    envs = gymnasium.make_vec("kheperad/Simulated-v0", 101)
    observations, total = envs.reset(seed=1)[0], 0
    for cycle in range(1, 301):
        observations, rewards, _, truncated, _ = envs.step(avoid(observations))
        total += rewards / 300
        assert observations in envs.observation_space and truncated.all() == (cycle == 300)
    assert total.mean() == pytest.approx(
        assess(read_source(ROOT / "examples/kv/avoid.net"), trials=64).fitness, abs=0.01
    )
    assert not envs.step(avoid(observations))[1].any() and envs.step(avoid(observations))[1].all()
    with pytest.raises(KheperaError, match="finite"):
        envs.step(np.full((101, 2), np.nan))


def test_on_a_robot_it_earns_the_same_and_stops_when_no_step_comes_or_an_operator_says_so(rig):
    robot, daemon = rig.pair("--lockstep")
    env = gymnasium.make("kheperad/Robot-v0", socket=daemon.socket, trial=Trial(seconds=100))
    observation, rewards, truncated = env.reset()[0], [], False
    while not truncated:
        observation, reward, _, truncated, _ = env.step(avoid(observation))
        rewards.append(reward)
    expected = assess(read_source(ROOT / "examples/kv/avoid.net"), trials=64).fitness
    assert np.mean(rewards) == pytest.approx(expected, abs=0.04) and until(robot.stopped)
    assert "did not come in time" not in daemon.status().reason, "the end of an episode gives the robot up"
    env.reset()
    assert "did not come in time" in daemon.reaches("idle").reason and until(robot.stopped)
    env.step(avoid(observation))
    daemon.ctl("stop")
    with pytest.raises(Refused, match="operator"):
        env.step(avoid(observation))
    env.close()


def test_on_a_robot_a_task_that_judges_whole_episodes_pays_at_the_end_and_one_that_needs_the_pose_is_refused(rig):
    robot, daemon = rig.pair("--lockstep")
    env = gymnasium.make("kheperad/Robot-v0", socket=daemon.socket, seconds=0.3, task=lambda one: one.wheels.sum())
    env.reset()
    assert [env.step(np.array([0.5, 0.5]))[1:4] for _ in range(3)] == [(0, False, False)] * 2 + [(240, False, True)]
    assert until(robot.stopped)
    with pytest.raises(KheperaError, match="needs `pose`"):
        gymnasium.make("kheperad/Robot-v0", socket=daemon.socket, task=lambda one: one.pose.sum())
