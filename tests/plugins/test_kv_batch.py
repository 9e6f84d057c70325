"""The compiled form of a network against the plain one."""

import random
from pathlib import Path

import numpy as np
import pytest

from kheperad.api import Source, registry
from kheperad.evolve import rollout
from kheperad.evolve.scoring.rollouts import conditions_for
from kheperad.robots.kteam.models import KHEPERA
from kheperad_kv.controller import NetController
from tests.rig import ROOT

SENSING = ("N 1", "N 4", "A 2", "E L", "E R", "V 1 7", "V 1 40", "V 2", "V 3", "V 4")
HIDDEN = ("H S", "H I", "H T 1 0.1", "H T 2 -1 1", "H T 3 -1 1", "H T 4 0")


def tangle(seed):
    """Every kind of node, with links in every direction."""
    draw, layers = random.Random(seed), [SENSING, HIDDEN, HIDDEN, ("M L", "M R")]
    kinds = {f"{layer},{index}": kind for layer, own in enumerate(layers) for index, kind in enumerate(own)}
    pairs = {(draw.choice(list(kinds)), draw.choice(list(kinds))) for _ in range(70)}
    pairs |= {(f"2,{index}", f"3,{side}") for index in range(len(HIDDEN)) for side in (0, 1)}
    lines = ["s", len(layers), *(f"L {layer} {len(own)}" for layer, own in enumerate(layers))]
    lines += [f"N {name} {kind}" for name, kind in kinds.items()]
    for source, target in sorted(pairs):
        lines.append(f"W {source} {target} {draw.uniform(-2, 2):.3f}{' i' * (draw.random() < 0.05)}")
    return Source(
        "tangle.net", "\n".join(map(str, [*lines, "C 1,1 0.7", "C 3,0 9", "N 1,0 b 0.3", "N 0,1 b -20", "*"])).encode()
    )


EXAMPLES = [registry.read_source(file) for file in sorted(ROOT.glob("examples/kv/*.net"))]


@pytest.mark.parametrize("source", [*EXAMPLES, *map(tangle, range(3))], ids=lambda source: source.name.split("/")[-1])
def test_both_drive_alike(monkeypatch, source):
    scene = Path(source.name).with_suffix(".toml")
    changes = {"trial": {"seconds": 5}, "arena": {"lamp": {"centre_mm": [250, 300]}}}
    experiment = conditions_for(source, scene if scene.exists() else None, changes)
    compiled = rollout(source, experiment, trials=3).wheels
    monkeypatch.setattr(NetController, "batch", lambda self, seeds: None)
    assert (compiled == rollout(source, experiment, trials=3).wheels).all() and compiled.any()


def test_only_a_network_without_chance_is_compiled():
    def batch(link):
        text = f"n\n2\nL 0 1\nL 1 1\nN 0,0 N 0\nN 1,0 M L\n{link}\n*"
        return registry.build(Source("n", text.encode()), KHEPERA.robot(), 0).batch(np.zeros(1, np.uint32))

    assert batch("W 0,0 1,0 2") and not batch("W 0,0 1,0") and not batch("W 0,0 1,0 2\nN 1,0 n")
