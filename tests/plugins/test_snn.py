import numpy as np
import pytest
from msgspec.structs import replace

from kheperad.api import OPTICS, KheperaError, Reading, Sample, Source, registry
from kheperad.api.genome_file import GenomeFile
from kheperad.evolve import load_experiment
from kheperad.robots.kteam.models import KHEPERA
from kheperad_snn.encoding import SpikingEncoding
from kheperad_snn.network import Network
from kheperad_snn.wiring import decode, from_reals
from tests.plugins.plain_snn import PlainNetwork

ROBOT = KHEPERA.robot(OPTICS["paper"])
FIRST = "10000000010000 10000000000000 11100000010000 10000000000000"


def reading(network, values):
    return Reading(**{"proximity" if network.input == "proximity" else "pixels": Sample((), tuple(values))})


def raster(controller):
    spikes = list(controller.telemetry()["spikes"].values())
    return [{k for k, times in enumerate(spikes) if t in times} for t in range(controller.telemetry()["updates"])]


def random_controller(network, seed):
    bits = np.random.default_rng(seed).integers(0, 2, network.bits, np.uint8)
    return SpikingEncoding(network, ROBOT).controller(bits, seed), bits


@pytest.mark.parametrize(
    ("genome", "inputs", "counts"),
    [
        (FIRST, "00000000", [[1, 0, 1, 0], [2, 0, 2, 0], [1, 0, 1, 0], [2, 0, 2, 0]]),
        (FIRST, "11000000", [[1, 0, 7, 0], [2, 0, 10, 0], [1, 0, 10, 0], [2, 0, 10, 0]]),
        (
            "00111101000010 01100110000010 10001010111110 00011011010101",
            "00000100",
            [[0, 2, 6, 3], [2, 7, 10, 2], [1, 7, 10, 2], [2, 6, 10, 3]],
        ),
        (
            "10111000000001 01010001001100 10110100010111 10100100111101",
            "10011011",
            [[3, 4, 6, 7], [10, 9, 10, 10], [10, 10, 10, 10], [10, 10, 10, 10]],
        ),
    ],
)
def test_worked_examples(genome, inputs, counts):
    controller = registry.build(Source("g", genome.encode()), ROBOT, 0)
    for a, b, c, d in counts:
        assert controller.step(reading(Network(), map(float, inputs))) == (8 * (a - b), 8 * (c - d))
        assert [len(controller.telemetry()["spikes"][f"n{k}"]) for k in range(4)] == [a, b, c, d]


@pytest.mark.parametrize(
    "network",
    [
        Network(),
        Network("laplace", psp="difference"),
        Network("raw", extra_neurons=30),
        Network(updates=7, window=9, delay=0, threshold=0.3, tau_membrane=8, tau_synapse=2),
        Network(signs="synapse", threshold=0.2),
        Network("raw", extra_neurons=20, signs="synapse", weight_bits=4, max_weight=2),
        Network(weight_bits=3, evolved=("delay", "tau_synapse", "threshold", "tau_membrane")),
        Network(plasticity=0.05),
        Network("laplace", 14, signs="synapse", weight_bits=2, plasticity=0.1, evolved=("plasticity", "delay")),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_spikes_exactly_as_the_plain_network(network, seed):
    controller, bits = random_controller(network, seed)
    plain, random, fired = PlainNetwork(network, bits), np.random.default_rng(seed), 0
    for _ in range(12):
        controller.step(reading(network, random.random(network.input_count)))
        for spikes in raster(controller):
            assert plain.update({k for k in spikes if k <= network.input_count}) == spikes
            fired += max(spikes, default=0) > network.input_count
    assert fired > 0


def receptor_rates(network, values, cycles=1500):
    controller, _ = random_controller(network, 1)
    trains = []
    for _ in range(cycles):
        controller.step(reading(network, values))
        trains += [[k in spikes for k in range(network.input_count + 1)] for spikes in raster(controller)]
    return np.array(trains)


def test_receptors_spike_independently_at_their_rates_and_never_twice_in_a_row():
    chances = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.5, 0.9, 1, 1])
    trains = receptor_rates(Network(), chances[:8])
    assert trains.mean(0) == pytest.approx(chances / (1 + chances), abs=0.008)
    assert not (trains[1:] & trains[:-1]).any()
    assert np.abs(np.corrcoef(trains[:, 1:6].T) - np.eye(5)).max() < 0.03


def test_laplace_input_is_contrast_with_the_ends_repeated():
    contrast = np.array([0.5, 0.5, 0, 0, 0, 0.5, 1, 0.5] + [0] * 8 + [1])
    trains = receptor_rates(Network("laplace"), [1, 0, 0, 0, 0, 0, 1] + [0] * 9, 500)
    assert trains.mean(0) == pytest.approx(contrast / (1 + contrast), abs=0.015)


def test_a_snapshot_holds_the_random_generator_too():
    (original, bits), given = random_controller(Network(), 5), reading(Network(), [0.3] * 8)
    original.step(given)
    copy = SpikingEncoding(Network(), ROBOT).controller(bits, seed=99)
    copy.restore(original.snapshot())
    for _ in range(5):
        assert (copy.step(given), copy.telemetry()) == (original.step(given), original.telemetry())


def test_every_option_is_stored_in_the_genome_file_and_a_learning_network_changes():
    network = Network(signs="synapse", weight_bits=3, evolved=("threshold", "delay"), plasticity=0.2, threshold=0.1)
    (original, bits), given = random_controller(network, 2), reading(network, [0.4] * 8)
    loaded = registry.build(
        Source("g", bytes(GenomeFile.of({"plugin": "snn"}, SpikingEncoding(network, ROBOT), ROBOT, bits, {}))), ROBOT, 2
    )
    fixed, _ = random_controller(replace(network, plasticity=0), 2)
    wheels = [[controller.step(given) for _ in range(30)] for controller in (original, loaded, fixed)]
    assert wheels[0] == wheels[1] != wheels[2]


def test_real_numbers_become_the_nearest_weights_and_parameters():
    network = Network(signs="synapse", weight_bits=5, max_weight=2, evolved=("threshold",))
    reals = np.random.default_rng(0).uniform(-1.2, 1.2, (3, network.neurons, network.sources + 1))
    wiring = decode(network, from_reals(network, reals.reshape(3, -1)))
    assert wiring.weights == pytest.approx(2 * np.clip(reals[..., :-1], -1, 1), abs=1.01 / 31)
    assert np.log2(wiring.threshold / 0.5) == pytest.approx(np.clip(reals[..., -1], -1, 1) * 1.875 - 0.125, abs=0.126)
    bits = np.random.default_rng(0).integers(0, 2, (3, 56))
    assert (from_reals(Network(), bits - 0.5) == bits).all()


def with_given_inputs(count, **parameters):
    names = tuple(f"given{k}" for k in range(count))
    return SpikingEncoding(Network(inputs=names, **parameters), replace(ROBOT, task_inputs=names))


@pytest.mark.parametrize("parameters", [{}, {"signs": "synapse", "plasticity": 0.05, "threshold": 0.2}])
@pytest.mark.parametrize("count", [1, 5, 28, 30, 31, 32, 33, 70])
def test_any_number_of_inputs_drives_it_as_the_plain_network(count, parameters):
    encoding, random = with_given_inputs(count, **parameters), np.random.default_rng(count)
    bits = (random.random(encoding.space.size) < 0.6).astype(np.uint8)
    controller, plain, fired = encoding.controller(bits, 0), PlainNetwork(encoding.network, bits), set()
    values = random.choice([0.0, 0.3, 1.0], count)
    for _ in range(4):
        wheels = controller.step(Reading.of({f"given{k}": Sample((), (value,)) for k, value in enumerate(values)}))
        for spikes in raster(controller):
            assert plain.update({k for k in spikes if k <= count}) == spikes
            fired |= spikes
        a, b, c, d = (len(controller.telemetry()["spikes"][f"n{k}"]) for k in range(4))
        assert wheels == (8 * (a - b), 8 * (c - d))
    assert {k for k in fired if k <= count} == {*np.flatnonzero(values), count} and max(fired) > count


def test_inputs_are_scaled_and_only_pixels_are_filtered():
    encoding = SpikingEncoding(Network("laplace", inputs=("pixels", "speeds", "proximity", "ambient")), ROBOT)
    controller, counts = encoding.controller(np.zeros(encoding.space.size, np.uint8), 0), 0
    values = {"speeds": [50, -50], "proximity": [0.2] * 8, "ambient": [0.1] * 8, "pixels": [1] * 15 + [0]}
    for _ in range(300):
        controller.step(Reading.of({name: Sample((), tuple(row)) for name, row in values.items()}))
        counts += np.array(list(map(len, controller.telemetry()["spikes"].values()))[:34])
    chances = np.array([0.5, 0] + [0.2] * 8 + [0.1] * 8 + [0] * 14 + [0.5] * 2)
    assert counts / 6000 == pytest.approx(chances / (1 + chances), abs=0.015)


def test_another_plugin_keeps_a_presets_inputs_and_a_filter_needs_pixels():
    for preset, sensor in {"raw-plus2": "pixels", "proximity-explicit": "proximity"}.items():
        assert load_experiment(preset, changes={"controller": {"plugin": "mlp"}}).encoding().needs.sensors == (sensor,)
    base = {"controller": {"plugin": "mlp", "hidden": 3, "inputs": ["ambient", "speeds"]}}
    assert load_experiment(changes={"controller": {"plugin": "snn"}}, base=base).encoding().space.size == 4 * 16
    with pytest.raises(KheperaError, match='add "pixels" to inputs'):
        load_experiment("raw", changes={"controller": {"inputs": ["ambient"]}}).encoding()
