"""Every task as an environment, and the parts of Gymnasium's interface that other libraries count on."""

import copy
import pickle
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import kheperad.gym  # noqa: F401 (registers the environments)
from kheperad.api import KheperaError, Post, Task
from kheperad.evolve import load_experiment
from tests.examples import example

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TASKS = ["Cylinder", "Homing", "Light", "Line", "Maze", "Navigation", "TMaze"]


class Sprint(Task):
    """Each episode has its own post, ends at its own time, and is judged as a whole."""

    keeps = {"driven": 0.0}  # noqa: RUF012

    def __init__(self, most_posts=1):
        self.most_posts = most_posts

    def scene(self, arena, random):
        places = random.uniform(100, 400, (random.integers(self.most_posts) + 1, 2)).tolist()
        return type(arena)(posts=tuple(Post(tuple(place), 60) for place in places))

    def update(self, now):
        return {"driven": now.driven + abs(now.wheels).mean(axis=-1) * now.period_s}

    def ends(self, episodes):
        return episodes.driven > 20

    def fitness(self, episodes):
        post_x = episodes.of_scene(lambda arena: arena.posts[0].centre_mm[0])[:, 0]
        return post_x + (episodes.pose[..., 0] * episodes.running).sum(axis=1) + episodes.proximity[:, 0].sum(axis=1)

    def success(self, episodes):
        return episodes.last(episodes.pose)[:, 0] > 250


def actions(*shape):
    return np.random.default_rng(0).uniform(-1.2, 1.2, (*shape, 2)).astype(np.float32)


@pytest.mark.parametrize("task", TASKS)
def test_each_task_passes_gymnasiums_checker_and_says_at_the_end_whether_it_was_solved(task):
    env = gymnasium.make(f"kheperad/{task}-v0", seconds=0.3)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=1)
    steps = [env.step(np.array([0.1, 0.1])) for _ in range(3)]
    assert ["is_success" in step[4] for step in steps] == [False, False, True]


def test_a_plain_function_in_a_file_pays_its_fitness_at_the_end_and_info_has_the_pose(tmp_path):
    for name, text in example("tasks.md", "chores").items():
        (tmp_path / name).write_text(text)
    env = gymnasium.make("kheperad/Simulated-v0", experiment=tmp_path / "cover.toml", seconds=4)
    assert env.reset(seed=1)[1]["pose"] == pytest.approx([80, 80, np.radians(40)], abs=10)
    steps = [env.step(np.ones(2)) for _ in range(40)]
    squares = {tuple(step[4]["pose"][:2] // 50) for step in steps}
    assert [step[1] for step in steps] == [0] * 39 + [len(squares) / 120] and len(squares) > 4


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (18, {"senses": "both"}),
        (18, {"task": Sprint(), "senses": ["proximity", "driven"]}),
        (18, {"task": Sprint(most_posts=3)}),
        (1, {}),
        (1, {"task": Sprint()}),
    ],
)
def test_a_list_of_seeds_gives_each_robot_the_episodes_of_a_single_environment(count, options):
    """Gymnasium's own vector of single environments is the oracle, through several episodes that end out of step."""
    ours, theirs = (
        gymnasium.make_vec("kheperad/Simulated-v0", count, mode, seconds=0.5, **options)
        for mode in ("vector_entry_point", "sync")
    )
    some = np.arange(count) % 3 == 0
    assert data_equivalence(*(envs.reset(seed=list(range(count))) for envs in (ours, theirs)))
    for step, action in enumerate(actions(16, count)):
        assert data_equivalence(ours.step(action), theirs.step(action)), step
        if step == 2:
            first, second = (envs.reset(options={"reset_mask": some})[0] for envs in (ours, theirs))
            assert (first == second).all()


def test_episodes_restart_in_the_same_step_or_only_when_asked():
    ours = gymnasium.make_vec("kheperad/Simulated-v0", 2, seconds=0.2, autoreset_mode="SameStep")
    theirs = gymnasium.make_vec("kheperad/Simulated-v0", 2, "sync", {"autoreset_mode": "SameStep"}, seconds=0.2)
    ours.reset(seed=[1, 2]), theirs.reset(seed=[1, 2])
    for action in actions(5, 2):
        assert data_equivalence(ours.step(action), theirs.step(action))
    envs = gymnasium.make_vec("kheperad/Simulated-v0", 2, max_episode_steps=1, autoreset_mode="Disabled")
    envs.reset()
    assert envs.step(actions(2))[3].all()
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(actions(2))
    with pytest.raises(KheperaError, match="reset_mask"):
        envs.reset(options={"reset_mask": [1, 0]})


def test_an_episodes_length_is_in_its_spec_and_can_be_chosen():
    experiment = load_experiment(changes={"trial": {"seconds": 40}})
    assert gymnasium.make("kheperad/Simulated-v0", experiment=experiment).spec.max_episode_steps == 400
    envs = gymnasium.make_vec("kheperad/Simulated-v0", 2, max_episode_steps=350)
    envs.reset()
    assert [envs.step(action)[3].any() for action in actions(350, 2)] == [False] * 349 + [True]


@pytest.mark.parametrize("count", [None, 20])
def test_a_copy_in_mid_episode_has_the_same_future_and_its_own_state(count):
    options = {"task": Sprint(), "seconds": 0.5}
    env = gymnasium.make_vec("kheperad/Simulated-v0", count, **options) if count else None
    env = env or gymnasium.make("kheperad/Simulated-v0", **options)
    env.reset(seed=1)
    past, future = np.split(actions(16, *[count] * bool(count)), [7])
    list(map(env.step, past))
    twin = copy.deepcopy(env)
    assert data_equivalence(tuple(map(env.step, future)), tuple(map(twin.step, future)))


def test_a_pickle_goes_on_in_another_process_without_the_tasks_file(rig):
    (file := rig.folder / "thrifty.py").write_text(example("tasks.md", "chores")["thrifty.py"])
    env = gymnasium.make("kheperad/Simulated-v0", task=f"{file}:Thrifty", senses=["pixels", "energy"])
    env.reset(seed=1), env.step(np.ones(2))
    (rig.folder / "env").write_bytes(pickle.dumps(env))
    file.unlink()
    code = "import pickle; print(pickle.load(open('env', 'rb')).step([1, 0]))"
    assert rig.run(sys.executable, "-c", code).stdout.strip() == str(env.step([1, 0]))


def test_a_frame_shows_the_robot_where_its_pose_says():
    start = {"x_mm": [100, 100], "y_mm": [500, 500], "heading_deg": [0, 0]}
    experiment = load_experiment(changes={"arena": {"start": start}, "trial": {"reset": "none"}})
    env = gymnasium.make("kheperad/Simulated-v0", experiment=experiment, render_mode="rgb_array")
    env.reset()
    before = env.render()
    pose = [env.step(np.ones(2)) for _ in range(30)][-1][4]["pose"]
    (top, left), (row, column) = (np.argwhere((im == (31, 119, 180)).all(-1)).mean(0) for im in (before, env.render()))
    rim = np.argwhere(before.max(axis=-1) < 128)
    (first_row, first_column), pixels_per_mm = rim.min(axis=0), np.ptp(rim[:, 0]) / 600
    assert np.array([top - first_row, left - first_column]) / pixels_per_mm == pytest.approx([100, 100], abs=5)
    assert np.array([top - row, column - left]) / pixels_per_mm == pytest.approx(pose[1::-1] - (500, 100), abs=3)
    envs = gymnasium.make_vec("kheperad/Light-v0", 2, render_mode="rgb_array")
    envs.reset()
    assert [(one.shape, one.dtype) for one in envs.render()] == [((480, 480, 3), np.uint8)] * 2
