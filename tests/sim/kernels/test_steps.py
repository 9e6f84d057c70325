import math
import os
import subprocess
import sys

import numpy as np
import pytest

from kheperad.api import Encoding, KheperaError, Reading, Reals, Sample
from kheperad.api.blocks import StepController, aligned, blocks, columns
from kheperad.sim.kernels.steps import batch_of, compiled
from kheperad_braitenberg.vehicle import Vehicle
from kheperad_neural.ctrnn import Ctrnn
from kheperad_neural.mlp import Mlp

GAIN = 2.0


def encoding_of(step):
    return type(
        "Own", (Encoding,), {"space": Reals(4), "state_size": 2, "constants": [3], "step": staticmethod(step)}
    )()


def wheels_of(encoding, genomes, inputs):
    """For `inputs` of (cycle, robot, input)."""
    batch, wheels = batch_of(encoding, genomes, np.zeros(len(genomes), np.uint32)), aligned(1, 2)
    for rows in inputs:
        batch.step(batch.constants, batch.state[0], blocks(rows.T)[0], wheels[0])
        yield columns(wheels, len(genomes)).copy()


def once(step, value=1.0):
    return next(wheels_of(encoding_of(step), np.ones((1, 4), np.float32), np.full((1, 1, 3), value)))[0].tolist()


def computing(genome, state, inputs, constants):
    total, last = 0.0, genome[1:]
    for k in range(len(inputs)):
        total += last[k] * inputs[k]
    state[0] = 0.5 * state[0] + math.tanh(total) + np.where(total > 0.3, 0.25, 0.0)
    state[-1] += min(inputs[-1], 0.5) * np.exp(genome[0])
    return constants[0] * max(state[0], -0.2), math.sqrt(abs(state[1]))


def branching(genome, state, inputs, constants):
    if inputs[0] > inputs[1]:
        state[0] += (genome[1:] * inputs).sum()
    state[-1] = -state[-1] if inputs[2] else 1.0
    return constants[0] * state[0], state[1]


@pytest.mark.parametrize(("step", "way"), [(computing, "in_lanes"), (branching, "in_turn")])
def test_both_ways_of_compiling_agree_with_plain_python(step, way):
    random, encoding = np.random.default_rng(0), encoding_of(step)
    genomes, inputs = random.uniform(-1, 1, (11, 4)).astype(np.float32), random.integers(0, 4, (20, 11, 3)) / 4
    plain = [StepController(encoding, genome) for genome in genomes]
    for rows, wheels in zip(inputs, wheels_of(encoding, genomes, inputs), strict=True):
        expected = [one.step(Reading(Sample((), tuple(row)))) for one, row in zip(plain, rows, strict=True)]
        assert wheels == pytest.approx(np.array(expected), abs=1e-4)
    assert batch_of(encoding, genomes, np.zeros(11, np.uint32)).step.__name__ == way


@pytest.mark.parametrize("encoding", [Vehicle, Mlp, Ctrnn])
def test_the_built_in_steps_run_in_lanes(encoding):
    assert compiled(encoding.step).__name__ == "in_lanes"


def test_a_changed_global_is_compiled_anew(monkeypatch):
    def step(genome, state, inputs, constants):
        return GAIN * inputs[0], 0.0

    assert once(step) == [2, 0]
    monkeypatch.setitem(globals(), "GAIN", 5.0)
    assert once(step) == [5, 0]


SCRIPT = """
import sys
from tests.sim.kernels.test_steps import once

def step_with(gain):
    return lambda genome, state, inputs, constants: (gain * inputs[0], 0.0)

print([once(step_with(float(gain)))[0] for gain in sys.argv[1:]])
"""


@pytest.mark.system
def test_steps_that_other_processes_compiled_are_told_apart(tmp_path):
    for gains in ([1.0], [2.0], [1.0, 2.0, 3.0]):
        words, env = [sys.executable, "-c", SCRIPT, *map(str, gains)], os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        assert subprocess.check_output(words, env=env, text=True) == f"{gains}\n"
    assert len(list(tmp_path.rglob("in_lanes-*.kernel"))) == 3


def uncompilable(genome, state, inputs, constants):
    speed = inputs[0]
    return speed.no_such_thing, 0.0


def by_chance(genome, state, inputs, constants):
    return np.random.random(), 0.0


def beyond(genome, state, inputs, constants):
    return state[2 if inputs[0] > 0.5 else 0], 0.0


@pytest.mark.parametrize(
    ("step", "lines_on", "cause"),
    [(uncompilable, 2, "cannot compile"), (by_chance, 0, "no seed"), (beyond, 0, "index")],
)
def test_an_error_names_file_and_line(step, lines_on, cause):
    with pytest.raises(
        KheperaError, match=rf"test_steps\.py, line {step.__code__.co_firstlineno + lines_on}: .*{cause}"
    ):
        once(step)


def test_a_step_is_static_and_writes_only_to_its_state():
    with pytest.raises(KheperaError, match="staticmethod"):
        StepController(type("Own", (Encoding,), {"step": computing})())
    for argument in (0, 2, 3):
        controller = StepController(encoding_of(lambda *arrays, k=argument: arrays[k].fill(0)), np.ones(4))
        with pytest.raises(ValueError, match="read-only"):
            controller.step(Reading(Sample((), (1.0,))))
