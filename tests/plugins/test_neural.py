from xml.etree import ElementTree

import numpy as np
import pytest

from kheperad.api import Inputs, KheperaError, Reading, Sample, Source, registry
from kheperad.api.blocks import aligned, blocks, columns
from kheperad.evolve import assess, evolve, load_experiment, resume
from kheperad.sim.kernels.steps import batch_of


def experiment_of(plugin, search={}, **parameters):  # noqa: B006
    tables = {"controller": {"plugin": plugin, **parameters}, "robot": {"camera": "paper"}, "search": search}
    return load_experiment(changes=tables)


def plain_mlp(arrays, rows):
    for row in rows:
        for number in range(1, len(arrays) // 2 + 1):
            row = np.tanh(arrays[f"weights_{number}"] @ row + arrays[f"biases_{number}"])
        yield row


def plain_ctrnn(arrays, rows):
    potential, tau_s = np.zeros(len(arrays["neurons"])), np.array(arrays["tau_s"])
    for row in rows:
        drive = arrays["input_weights"] @ row + arrays["recurrent_weights"] @ np.tanh(potential) + arrays["biases"]
        potential = (tau_s * potential + 0.1 * drive) / (tau_s + 0.1)
        yield np.tanh(potential[-2:])


@pytest.mark.parametrize(
    ("plugin", "parameters", "size"),
    [
        ("mlp", {}, 90),
        ("mlp", {"inputs": ["pixels", "speeds"], "pixels": 3}, 66),
        ("mlp", {"hidden": 0, "top_speed_mm_s": 50}, 18),
        ("mlp", {"hidden": [3, 5], "inputs": ["counters", "ambient"]}, 65),
        ("ctrnn", {}, 96),
        ("ctrnn", {"hidden": 0, "inputs": ["speeds"], "tau_s": 0.5, "top_speed_mm_s": 50}, 12),
    ],
)
def test_on_a_robot_and_in_lanes_it_is_the_network_of_the_manual(plugin, parameters, size):
    experiment, random = experiment_of(plugin, **parameters), np.random.default_rng(1)
    encoding, robot = experiment.encoding(), experiment.described_robot()
    layout, genomes = Inputs(encoding.needs, robot), random.uniform(-1, 1, (3, size)).astype(np.float32)
    scaled = random.uniform(-1, 1, (10, layout.size))
    plain = {"mlp": plain_mlp, "ctrnn": plain_ctrnn}[plugin]
    expected = np.array([list(plain(encoding.weights(genome), scaled)) for genome in genomes])
    expected *= parameters.get("top_speed_mm_s", 80)
    controller = registry.build(Source("g", experiment.genome_file(genomes[2])), robot, 0)
    batch, wheels = batch_of(encoding, genomes, np.zeros(3, np.uint32)), aligned(1, 2)
    assert encoding.space.size == size and batch.step.__name__ == "in_lanes"
    for cycle, row in enumerate(scaled * layout.scales):
        samples = {name: Sample((), tuple(row[channel.span])) for name, channel in layout.channels.items()}
        assert controller.step(Reading.of(samples)) == pytest.approx(expected[2, cycle], abs=1e-3)
        batch.step(batch.constants, batch.state[0], blocks(row[:, None])[0], wheels[0])
        assert columns(wheels, 3) == pytest.approx(expected[:, cycle], abs=1e-3)
    shown = controller.telemetry()["activations"]
    assert shown[0] == pytest.approx(scaled[-1], abs=1e-6)
    assert np.array(shown[-1]) * parameters.get("top_speed_mm_s", 80) == pytest.approx(expected[2, -1], abs=1e-3)
    dots = ElementTree.fromstring(encoding.draw(genomes[0])).findall("{*}circle")
    assert len(dots) == size - len(encoding.weights(genomes[0]).get("tau_s", ()))


def test_contrast_filters_the_pixels_alone_on_a_robot_and_in_lanes():
    experiment = experiment_of("ctrnn", inputs=["speeds", "pixels"], pixels=4, contrast=True)
    encoding, robot = experiment.encoding(), experiment.described_robot()
    layout, genome = Inputs(encoding.needs, robot), np.random.default_rng(1).uniform(-1, 1, encoding.space.size)
    row, filtered = np.full(layout.size, 0.5) * layout.scales, np.full(layout.size, 0.5)
    row[layout.channels["pixels"].span] = 0.2, 1, 1, 0.6
    filtered[layout.channels["pixels"].span] = 0.4, 0.4, 0.2, 0.2
    expected = pytest.approx(80 * next(plain_ctrnn(encoding.weights(genome), [filtered])), abs=1e-3)
    samples = {name: Sample((), tuple(row[channel.span])) for name, channel in layout.channels.items()}
    assert registry.build(Source("g", experiment.genome_file(genome)), robot, 0).step(Reading.of(samples)) == expected
    batch, wheels = batch_of(encoding, genome[None], np.zeros(1, np.uint32)), aligned(1, 2)
    batch.step(batch.constants, batch.state[0], blocks(row[:, None])[0], wheels[0])
    assert columns(wheels, 1)[0] == expected
    with pytest.raises(KheperaError, match="contrast is for a camera"):
        experiment_of("ctrnn", contrast=True).encoding()


@pytest.mark.parametrize("algorithm", ["genetic", "cma"])
@pytest.mark.parametrize("plugin", ["mlp", "ctrnn"])
def test_it_evolves_and_a_resumed_run_is_the_same_run(tmp_path, plugin, algorithm):
    search = {"algorithm": algorithm, "population": 32, "finalists": 4, "retest_epochs": 8}
    evolve(experiment_of(plugin, search | {"generations": 25}), tmp_path / "whole", 1, jobs=1)
    evolve(experiment_of(plugin, search | {"generations": 9}), tmp_path / "parts", 1, jobs=1)
    resume(tmp_path / "parts", generations=25, jobs=1)
    whole, parts = (registry.read_source(tmp_path / name / "best.bin") for name in ("whole", "parts"))
    assert registry.stored_genome(whole).reals == registry.stored_genome(parts).reals
    assert assess(whole, trials=32).fitness > 0.75  # standing still scores 0.5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"inputs": ["proximty"]}, "Did you mean 'proximity'"),
        ({"inputs": []}, "one sensor or more"),
        ({"inputs": ["pixels"], "pixels": 17}, "camera of 17 pixels"),
        ({"hiden": 3}, "Did you mean 'hidden'"),
        ({"hidden": 129}, "128"),
    ],
)
def test_a_slip_in_the_parameters_is_named(parameters, message):
    with pytest.raises(KheperaError, match=message):
        experiment_of("mlp", **parameters).encoding()
