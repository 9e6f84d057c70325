"""When evolution goes on by itself after a fault, with a scripted daemon and a clock that the test sets."""

from types import SimpleNamespace

import numpy as np
import pytest

from kheperad.client import Refused, State
from kheperad.evolve import load_experiment
from kheperad.evolve.scoring import on_robots
from kheperad.evolve.scoring.rounds import Fleet, NoRobotLeft, Round


class ScriptedClient:
    """Each of `faults` fails one evaluation. The robot is then away for `away_s`."""

    def __init__(self, monkeypatch, faults, away_s=1.0):
        self.faults, self.away_s, self.time, self.back_at, self.tries = list(faults), away_s, 0.0, 0.0, 0
        self.experiment = load_experiment("proximity-explicit")
        monkeypatch.setattr(on_robots, "AsyncClient", lambda socket, began: self)
        monkeypatch.setattr(on_robots, "clock", SimpleNamespace(now=lambda: self.time))
        monkeypatch.setattr(on_robots, "RETRY_S", 0)

    async def status(self):
        self.time = min(self.time + 0.5, self.back_at)
        robot = self.experiment.described_robot()
        return SimpleNamespace(robot=robot, connected=self.time >= self.back_at, state=State.IDLE, operator_mark="")

    async def evaluate(self, *args, **kwargs):
        self.tries += 1
        if self.faults and (kind := self.faults.pop(0)):
            self.back_at = self.time + self.away_s
            raise Refused(kind, f"{kind}.")
        return SimpleNamespace(fitness=0.5, robot_s=1, epochs=[], speeds_from="encoders", battery=None)

    def score(self, count=1):
        scorer, found = (
            on_robots.RobotScorer(self.experiment, 0, Fleet(["robot.sock"], None, 0), self.experiment.checked_task()),
            [],
        )
        scorer.score(Round(1, "search", 1, 1), np.zeros((count, 56), np.uint8), range(count), found.extend)
        return len(found)


@pytest.mark.parametrize("kind", ["disconnected", "unreachable", "noisy"])
def test_an_individual_gets_five_tries_and_no_more(monkeypatch, kind):
    assert ScriptedClient(monkeypatch, [*[kind] * 4, None] * 2).score(2) == 2
    client = ScriptedClient(monkeypatch, [kind] * 5)
    with pytest.raises(NoRobotLeft, match="5 tries"):
        client.score()
    assert client.tries == 5


@pytest.mark.parametrize("away_s", [60, float("inf")])
def test_a_robot_is_awaited_for_under_a_minute(monkeypatch, away_s):
    assert ScriptedClient(monkeypatch, ["disconnected"], 59.5).score() == 1
    client = ScriptedClient(monkeypatch, ["disconnected"], away_s)
    with pytest.raises(NoRobotLeft, match="not back within 60 s"):
        client.score()
    assert (client.tries, client.time) == (1, 60)


@pytest.mark.parametrize("kind", ["stopped", "estopped", "battery", "busy", "fault", "invalid"])
def test_nothing_is_tried_again_after_what_a_person_caused_or_must_mend(monkeypatch, kind):
    client = ScriptedClient(monkeypatch, [kind])
    with pytest.raises(NoRobotLeft, match=kind):
        client.score()
    assert client.tries == 1
