import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kheperad.api import OPTICS, KheperaError, Source, registry
from kheperad.api.genome_file import GenomeFile
from kheperad.api.settings import convert
from kheperad.cli.genomes import shown
from kheperad.evolve import load_experiment
from kheperad.robots.kteam.models import KHEPERA
from kheperad_snn.network import Network

BITS = "10111000000001010100010011001011010001011110100100111101"
FILE = bytes(GenomeFile({}, None, BITS, origin={"note": "a test"}))


def read(data, preset=None):
    source = Source("g.bin", data, preset)
    assert registry.owner(source) == "snn"
    return registry.stored_genome(source)


@pytest.mark.parametrize(
    "data",
    [FILE, BITS.encode(), int(BITS, 2).to_bytes(7), f"\ufeff {BITS[:14]}\r\n\r\n\t{BITS[14:]}\u00a0\r".encode()],
)
def test_every_form_gives_the_same_bits(data):
    assert (read(data).bits, convert(read(data).network, Network, "")) == (BITS, Network())


@given(st.text("01", min_size=144, max_size=144))
def test_a_file_round_trips(bits):
    original = GenomeFile({"input": "raw", "extra_neurons": 2}, OPTICS["paper"], bits, origin={"seed": 3})
    assert read(bytes(original)) == original


def test_every_flipped_byte_and_every_cut_is_noticed():
    for at in range(1, len(FILE)):
        for data in (FILE[:at], FILE[:at] + bytes([FILE[at] ^ 1]) + FILE[at + 1 :]):
            with pytest.raises(KheperaError, match=r"^g\.bin: the genome is (damaged|cut short)"):
                read(data)


@pytest.mark.parametrize(
    ("data", "preset", "message"),
    [
        (b"01" * 44, None, "ambiguous.*88 bits.*laplace-implicit, laplace-explicit, raw, k213-laplace, k213-raw"),
        (b"01" * 44, "raw-plus2", "raw-plus2 takes 144 bits"),
        (b"01" * 44, "rw", "Did you mean 'raw'"),
        (b"0101010", None, "7 bits fit no preset"),
        (b"a robot", None, "ambiguous.*reads as text"),
        (f"{BITS[:14]}\r\n0O{BITS[16:]}".encode(), None, "line 2, column 2: 'O' is not a bit"),
    ],
)
def test_unclear_bits_are_refused_with_the_cause(data, preset, message):
    with pytest.raises(KheperaError, match=message):
        read(data, preset)


def test_other_optics_need_force():
    robot = KHEPERA.robot(OPTICS["k213"])
    with pytest.raises(KheperaError, match=r"150 degrees.*36 degrees.*--force"):
        registry.build(Source("g", b"01" * 44, "raw"), robot, 0)
    assert registry.build(Source("g", b"01" * 44, "raw", force=True), robot, 0).needs.pixels == tuple(range(0, 64, 4))


@given(st.binary(max_size=30))
def test_any_bytes_give_a_whole_genome_or_a_message(data):
    with contextlib.suppress(KheperaError):
        found = registry.stored_genome(Source("g", data))
        assert found is None or len(found.bits) == convert(found.network, Network, "").bits


def test_show_names_each_connection(rig):
    (rig.folder / "g").write_text("10000000010000 00000000000000 11100000010100 10000000000000")
    text = rig.run("kheperactl", "genome", "show", "g").stdout
    assert "n2 (right forward)" in text
    assert "excited by   ir0 ir1 bias\n  inhibited by n1" in text


def test_show_gives_every_plugins_weights_as_arrays():
    spiking = shown(Source("g", b"10000000010000 00000000000000 11100000010100 10000000000000"))["weights"]
    incoming = dict(zip(spiking["sources"], spiking["weights"][2], strict=True))
    assert {name: weight for name, weight in incoming.items() if weight} == {"ir0": 1, "ir1": 1, "bias": 1, "n1": -1}
    experiment = load_experiment(changes={"controller": {"plugin": "mlp", "hidden": 0, "inputs": ["speeds"]}})
    mlp = shown(Source("g", experiment.genome_file(np.arange(6))))
    assert mlp["weights"] == {"inputs": ["speed0", "speed1"], "weights_1": [[1, 2], [4, 5]], "biases_1": [0, 3]}
    assert "weights_1:\n  1.000   2.000\n  4.000   5.000" in mlp["description"]
    kv = shown(Source("n", b"s\n2\nL 0 1\nL 1 1\nN 0,0 N 0\nN 1,0 M L\nW 0,0 1,0 2.5\n*"))["weights"]
    assert (kv["links"], kv["weights"]) == ([[0, 1]], [2.5])


@pytest.mark.parametrize("data", [BITS.encode(), b'{"seed": 1, "x": {"network": 1}}'])
def test_a_plugin_that_recognises_a_file_comes_before_those_that_might_own_it(monkeypatch, data):
    monkeypatch.setitem(registry.plugins(), "other", SimpleNamespace(recognises=data.__eq__))
    assert registry.owner(Source("g", data)) == "other"
