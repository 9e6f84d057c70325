"""The rules of each classic task on paths whose scores are known, and its scene in the simulator."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.classic import PRESETS, through_daemon
from kheperad.api import KheperaError, Lamp, Line, Post, Source, Start
from kheperad.api.registry import read_source
from kheperad.evolve import Judge, load_experiment, rollout
from kheperad.sim.single import SimulatedBody
from kheperad.tasks.checked import episodes_of
from kheperad.tasks.readings import prepare
from kheperad.virtual.setting import Setting
from tests.rig import ROOT


class Judged:
    """One episode with the given rows. An array that is given one row has it in every cycle."""

    def __init__(self, preset, scene=None, options=None, **rows):
        experiment = load_experiment(preset, changes={"task": {"options": options or {}}})
        self.task, cycles = experiment.checked_task(), max(map(len, rows.values()))
        rows = {"running": [True], "touching": [False], **rows}
        arrays = {name: np.array([list(row) * (cycles // len(row))]) for name, row in rows.items()}
        robot, arenas = experiment.described_robot(self.task), [scene or experiment.arena]
        self.episode = episodes_of(arrays.get, robot, experiment.trial, arenas, np.zeros(1, np.intp))

    def __getattr__(self, method):
        self.task.cut_short(self.episode)
        return getattr(self.task, method)(self.episode).item()


def scene(preset, seed=0, **changes):
    experiment = load_experiment(preset)
    return experiment.checked_task().scene(replace(experiment.arena, **changes), np.random.default_rng(seed))


def circle(x, y, radius, turns):
    return [(x + radius * math.cos(a), y + radius * math.sin(a), 0) for a in np.linspace(0, turns * math.tau, 100)]


@pytest.mark.parametrize(
    ("speeds", "nearest", "ours", "authors"),
    [
        ([(80, 80)], 0, 1, 1),
        ([(200, 200)], 0.25, 0.75, 0.75),
        ([(80, 40)], 0, 0.75 * 0.5, 0.75 * 0.5),
        ([(80, -80)], 0, 0, 0),
        ([(80, 80), (-80, -80)], 0, 0, 1),
    ],
)
def test_navigation_pays_for_driving_fast_straight_and_clear_but_not_for_shaking(speeds, nearest, ours, authors):
    rows = {"speeds": speeds, "proximity": [(0, nearest)]}
    assert Judged("navigation", **rows).fitness == pytest.approx(ours)
    assert Judged("navigation", options={"absolute_speeds": True}, **rows).fitness == pytest.approx(authors)


def test_navigation_needs_a_whole_lap_either_way_with_no_touch():
    assert [Judged("navigation", pose=circle(400, 250, 200, turns)).success for turns in (1.01, -1.01, 0.99)] == [
        1,
        1,
        0,
    ]
    there = circle(400, 250, 200, 0.6)
    assert not Judged("navigation", pose=there + there[::-1]).success
    assert not Judged("navigation", pose=circle(400, 250, 200, 2), touching=[False] * 99 + [True]).success


def test_light_pays_for_the_brightest_sensor_and_needs_the_robot_to_end_at_the_lamp():
    assert Judged("light", ambient=[(0.2, 0.6), (0.4, 0.1)]).fitness == pytest.approx(0.5)
    arena, near, far = scene("light", lamp=Lamp((300, 200))), (300, 299, 0), (300, 301, 0)
    assert Judged("light", arena, pose=[far, near]).success and not Judged("light", arena, pose=[near, far]).success


def test_light_leaves_room_between_its_posts_and_its_reset_leaves_the_lamp():
    for arena in (scene("light", seed) for seed in range(20)):
        places = [thing.centre_mm for thing in (arena.lamp, *arena.posts)]
        assert len(places) == 4 and min(math.dist(a, b) for a in places for b in places if a != b) >= 2 * 25 + 55
    under_the_lamp = {"lamp": {"centre_mm": [300, 300]}, "start": {"x_mm": [300, 300], "y_mm": [300, 300]}}
    starts = rollout("braitenberg", load_experiment("light", changes={"arena": under_the_lamp})).pose[:, 0, :2]
    assert np.median(np.hypot(*(starts - 300).T)) > 200


def test_cylinder_counts_the_cycles_near_the_post_until_a_collision():
    arena = scene("cylinder", posts=(Post((200, 150), 12.5),))
    near, far = (200, 249, 0), (200, 251, 0)
    for pose, touching, fitness, success in [
        ([far, far, far, near], [False], 0.25, True),
        ([near, near, near, far], [False], 0.75, False),
        ([far, near, near, near], [False, True, False, False], 0.25, False),
    ]:
        judged = Judged("cylinder", arena, pose=pose, touching=touching)
        assert (judged.fitness, judged.success) == (fitness, success)


def test_cylinder_draws_its_post_and_start_as_published():
    for arena in (scene("cylinder", seed) for seed in range(50)):
        ((x, y),) = [post.centre_mm for post in arena.posts]
        assert 100 <= x <= 300 and 100 <= y <= 200
        assert math.dist((arena.start.x_mm[0], arena.start.y_mm[0]), (200, 320)) <= 50


def test_a_battery_lasts_twenty_seconds_and_stays_full_on_the_charger():
    for start, cycles, charge in ((300, 200, 0), (40, 600, 1)):
        changes = {"arena": {"start": {"x_mm": [start] * 2, "y_mm": [start] * 2}}, "trial": {"reset": "none"}}
        experiment = load_experiment("homing", changes=changes)
        still = Source("still", experiment.genome_file(np.zeros(experiment.encoding().space.size)))
        episode = rollout(still, trials=1)
        assert (episode.cycles[0], episode.battery[0, -1], episode.success[0]) == (cycles, charge, False)


def test_homing_pays_off_the_charger_while_the_battery_lasts():
    def judged(on_charger, battery):
        floor = [(0.1,)] * on_charger + [(0.9,)] * (10 - on_charger)
        return Judged("homing", floor=floor, battery=battery, speeds=[(80, 40)], proximity=[(0.2, 0)])

    assert judged(3, [1]).fitness == pytest.approx(0.7 * 0.75 * 0.8)
    assert judged(3, [1]).success and not judged(4, [1]).success
    flat = judged(1, [1] * 4 + [0] + [1] * 5)
    assert flat.fitness == pytest.approx(0.4 * 0.75 * 0.8) and not flat.success


def test_an_option_is_checked():
    with pytest.raises(KheperaError, match="Did you mean 'battery_s'"):
        Judged("homing", options={"batery_s": 5}, battery=[1])


@pytest.mark.parametrize("seed", range(4))
def test_the_t_maze_pays_a_bonus_for_the_first_arm_if_it_is_the_lights(seed):
    arena = scene("t-maze", seed)
    middle, half = arena.width_mm / 2, arena.width_mm / 2 - 300
    side = math.copysign(1, arena.lamp.centre_mm[0] - middle)
    lit, dark, short = ((middle + side * away, 560, 0) for away in (half + 201, -half - 201, half + 60))
    for pose, fitness in [([(middle, 350, 0)], 0.5), ([short], 0.8), ([dark, lit], 1), ([lit, dark], 2)]:
        judged = Judged("t-maze", arena, pose=pose)
        assert judged.fitness == pytest.approx(fitness) and judged.success == (fitness == 2)


@pytest.mark.parametrize("seed", range(4))
def test_the_t_mazes_light_is_seen_only_halfway_up_and_its_walls_tell_nothing(seed):
    experiment, arena = load_experiment("t-maze", changes={"physics": {"sensor_noise": 0}}), scene("t-maze", seed)

    def sensed(sensor, x, y, arena=arena):
        random = np.random.default_rng(0)
        robot = experiment.described_robot()
        return SimulatedBody(robot, (sensor,), arena, experiment.physics, random, 0, (x, y, 90)).sense(sensor)

    across = 330, arena.width_mm / 2, arena.width_mm - 330
    for x in across:
        assert max(sensed("ambient", x, 250)) > 0.3
        assert not any(any(sensed("ambient", x, y)) for y in (80, 400, 540))
        assert sensed("proximity", x, 230) == sensed("proximity", x, 230, replace(arena, walls=()))
    assert not any(any(sensed("ambient", x, 540)) for x in (40, arena.width_mm - 40))
    assert {scene("t-maze", 10 * seed + k).lamp.centre_mm[0] < 300 for k in range(10)} == {True, False}


def test_line_pays_for_forward_speed_over_the_line():
    floor, speeds = [(1, 0, 1), (0.4, 1, 1), (1, 1, 1), (0, 0, 0)], [(80, 80), (80, 0), (80, 80), (-40, -40)]
    assert Judged("line", floor=floor, speeds=speeds).fitness == pytest.approx((1 + 0.5 + 0 - 0.5) / 4)


def test_line_needs_a_lap_that_never_strays():
    arena = scene("line", lines=(Line(tuple(pose[:2] for pose in circle(450, 450, 300, 1))),))
    laps = {(329, 1.1): True, (271, -1.1): True, (331, 1.1): False, (300, 0.9): False}
    assert {lap: Judged("line", arena, pose=circle(450, 450, *lap)).success for lap in laps} == laps
    assert not Judged("line", arena, pose=[*circle(450, 450, 300, 1.1), (450, 450, 0)]).success


def test_a_line_is_closed_and_the_robot_starts_on_it_unless_told_otherwise():
    trials = rollout("braitenberg", load_experiment("line", changes={"trial": {"seconds": 0.1}}), 50)
    assert (trials.floor[:, 0].min(axis=-1) < 0.5).all()
    assert all(arena.lines[0].points_mm[0] == arena.lines[0].points_mm[-1] for arena in trials.arenas)
    assert scene("line", start=Start((50, 60))).start == Start((50, 60))


def test_on_a_robot_the_reset_finds_the_line_before_each_episode(rig):
    robot = rig.robot("--lockstep", "--arena=line", "--pose=450,450,0")
    daemon = rig.daemon(robot, "--free-run", "--model=epuck")
    experiment = load_experiment("line", changes={"trial": {"seconds": 0.2}})
    judge = Judge(experiment, sockets=[daemon.socket])
    judge.score(np.zeros(judge.bits), epochs=1)
    x, y, heading = robot.exchanges[-1]["pose"]
    described = experiment.described_robot()
    arena, physics = Setting("line", []).drawn(described, 1)
    body = SimulatedBody(described, ("floor",), arena, physics, np.random.default_rng(0), 0, (x, y, heading))
    assert min(body.sense("floor")) < 0.5


@pytest.mark.parametrize("preset", PRESETS)
def test_a_robot_can_score_only_what_its_sensors_tell(preset):
    experiment = load_experiment(preset)
    arguments = experiment.checked_task(), experiment.described_robot(), experiment.trial
    if preset in ("cylinder", "t-maze"):
        with pytest.raises(KheperaError, match="only a simulator knows"):
            prepare(*arguments)
    else:
        assert prepare(*arguments, wished=["success"]) == ({"success"} if preset == "homing" else set())


@pytest.mark.parametrize("preset", PRESETS)
def test_the_spiking_network_gets_the_same_inputs(preset):
    spiking = load_experiment(preset, changes={"controller": {"plugin": "snn"}})
    assert spiking.encoding().needs.order == load_experiment(preset).encoding().needs.order
    judge = Judge(spiking, jobs=1)
    assert np.ptp(judge.score(np.random.default_rng(0).integers(2, size=(32, judge.bits)), epochs=1)) > 0


@pytest.mark.parametrize("preset", PRESETS)
def test_the_shipped_champion_solves_todays_preset(preset):
    assert rollout(ROOT / f"examples/classic/{preset}.bin", load_experiment(preset), 32).success.mean() > 0.8


def test_the_virtual_robot_takes_a_tasks_scene_from_a_name_or_a_file(tmp_path):
    robot = load_experiment("line").described_robot()
    (tmp_path / "mine.toml").write_text('preset = "line"\n[arena]\nwidth_mm = 1200\n')
    named, own = Setting("Line", []), Setting(str(tmp_path / "mine.toml"), ["arena.height_mm=1000"])
    assert named.model == own.model == "epuck"
    assert named.drawn(robot, 1) == named.drawn(robot, 1) != named.drawn(robot, 2)
    arena = own.drawn(robot, 1)[0]
    assert (arena.width_mm, arena.height_mm, len(arena.lines)) == (1200, 1000, 1)


@pytest.mark.parametrize(
    "preset", [pytest.param(preset, marks=[pytest.mark.system] * (preset != "t-maze")) for preset in PRESETS]
)
def test_the_shipped_champion_succeeds_through_the_daemon(rig, preset):
    champion = read_source(ROOT / f"examples/classic/{preset}.bin")
    assert all(through_daemon(rig, preset, champion, range(4 if preset == "t-maze" else 1)))
