"""A controller that needs a task's inputs drives on a robot's readings alone."""

import numpy as np
import pytest

from kheperad.api import KheperaError, Reading, Sample, Source, Task, installed
from kheperad.evolve import load_experiment, rollout
from kheperad.tasks import supplied


class Draining(Task):
    keeps = {"charge": 1.0}  # noqa: RUF012

    def update(self, now):
        return {"charge": now.charge - np.abs(now.speeds).sum(-1) / 8000 - now.proximity.max(-1) / 100}

    def ends(self, episodes):
        return episodes.pose[..., 0] < -1

    def reward(self, episodes):
        return episodes.charge


class Docking(Draining):
    def update(self, now):
        return {"charge": now.pose[..., 0]}


@pytest.fixture(autouse=True)
def installed_tasks(monkeypatch):
    load, tasks = installed.load, {"draining": Draining, "docking": Docking}
    monkeypatch.setattr(installed, "load", lambda seam, name: tasks.get(name) or load(seam, name))


def evolved(name):
    controller = {"plugin": "mlp", "inputs": ["charge"]}
    experiment = load_experiment(changes={"controller": controller, "task": {"name": name}, "trial": {"seconds": 3}})
    genome = np.random.default_rng(1).normal(size=experiment.encoding().space.size)
    return Source("best.bin", experiment.genome_file(genome)), experiment.robot.described(0.1)


def readings(episode):
    before = [(0.0, 0.0), *episode.speeds[0].tolist()]
    for proximity, speeds in zip(episode.proximity[0].tolist(), before, strict=False):
        yield Reading(proximity=Sample((0,) * 8, tuple(proximity)), speeds=Sample((0, 0), tuple(speeds)))


def test_the_same_readings_give_the_inputs_and_commands_of_the_simulator(tmp_path):
    source, robot = evolved("draining")
    (tmp_path / "best.bin").write_bytes(source.data)
    episode, controller = rollout(tmp_path / "best.bin", trials=1), supplied.build(source, robot, 0)
    assert set(controller.needs.sensors) == {"proximity", "speeds"}
    wheels, charges = [], []
    for reading in readings(episode):
        wheels.append(robot.units(controller.step(reading)))
        charges.append(controller.telemetry()["task_inputs"]["charge"])
    assert charges == pytest.approx([1, *episode.charge[0, :-1]], abs=1e-5) and charges[-1] < 0.9
    assert np.array(wheels) * robot.speed_unit_mm_s == pytest.approx(episode.wheels[0])


def test_a_snapshot_holds_what_the_task_keeps():
    source, robot = evolved("draining")
    first, second = (supplied.build(source, robot, 0) for _ in range(2))
    reading = Reading(proximity=Sample((0,) * 8, (0.5,) * 8), speeds=Sample((10, 10), (80.0, 80.0)))
    for _ in range(10):
        first.step(reading)
    second.restore(first.snapshot())
    assert first.step(reading) == second.step(reading) and first.telemetry() == second.telemetry()


def test_a_task_that_needs_the_pose_is_refused_by_name():
    with pytest.raises(KheperaError, match=r"best.bin: docking: .*`pose`"):
        supplied.build(*evolved("docking"), 0)


def test_a_genome_never_runs_a_task_from_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text("from tests.tasks.test_supplied import Draining\n")
    source, robot = evolved("own.py:Draining")
    with pytest.raises(KheperaError, match=r"`charge` from the task own.py:Draining, and a genome never runs code"):
        supplied.build(source, robot, 0)
