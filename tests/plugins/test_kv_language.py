import contextlib
import math
import random
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kheperad.api import OPTICS, KheperaError, Reading, Sample, Source, registry
from kheperad.robots.kteam.models import KHEPERA
from kheperad_kv import check, draw, parse

ROBOT = KHEPERA.robot(OPTICS["k213"])
READING = Reading(
    Sample(tuple(range(0, 1000, 125))), Sample((100,) * 8), Sample((5, -5), (40.0, -40.0)),
    pixels=Sample((127,) * 64), brightest=Sample((17,)), darkest=Sample((40,)),
)  # fmt: skip
CLEAN = "s;3;L 0 2;L 1 1;L 2 2;N 0,0 N 1;N 0,1 V 1 13;N 1,0 H T 2 0.5 20;N 2,0 M L;N 2,1 M R;N 1,0 b 0.5;N 0,0 n;\
W 0,0 1,0 10;W 0,1 2,0 2.5;W 1,0 2,1 -3;W 2,1 2,0 1 i;C 1,0 1;*;".replace(";", "\n")


def source(text, **options):
    return Source("x.net", text if isinstance(text, bytes) else text.replace(";", "\n").encode(), options=options)


def build(text, seed=0, **options):
    return registry.build(source(text, **options), ROBOT, seed)


def outputs(controller, steps=1):
    """Of each step, every node's output."""
    return [
        (controller.step(READING), [v for layer in controller.telemetry()["activations"] for v in layer])[1]
        for _ in range(steps)
    ]


@pytest.mark.parametrize(
    ("node", "x", "options", "expected"),
    [
        ("N 4", 0, {}, 0), ("N 7", 250, {}, -1.25), ("N 2", 0, {"ir_zero_crossing": 1000}, 0.75),
        ("A 0", 25, {}, 0.5), ("A 0", 0, {"a_zero_crossover": 100}, 0), ("E R", 132, {}, 1),
        ("V 1 0", -0.5, {}, 0), ("V 2", 0, {}, 0.5), ("V 1 0", 0.25, {"vision_range": "signed"}, 0.25),
        ("V 3", 1, {}, 18), ("V 4", 0, {}, 40), ("M L", 300, {}, 300),
        ("H T 1 2", 2, {}, 0), ("H T 1 2", 2.1, {}, 1), ("H T 4 2", 2, {}, 0), ("H T 4 2", 1.9, {}, 1),
        ("H T 2 1 3", 1, {}, 0), ("H T 2 1 3", 2, {}, 1), ("H T 2 1 3", 3, {}, 0),
        ("H T 3 1 3", 0, {}, 1), ("H T 3 1 3", 1, {}, 0), ("H T 3 1 3", 2, {}, 0), ("H T 3 1 3", 4, {}, 1),
        ("H S", 1, {}, 2 / (1 + math.exp(-1)) - 1), ("H S", -1e9, {}, -1), ("H I", -7, {}, -7),
    ],
)  # fmt: skip
def test_each_type_of_node(node, x, options, expected):
    assert outputs(build(f"s;1;L 0 1;N 0,0 {node};N 0,0 b {x};*", **options)) == [[pytest.approx(expected)]]


def test_forward_links_carry_this_step_and_all_others_the_last():
    net = "s;2;L 0 3;L 1 1;N 0,0 H I;N 0,0 b 1;N 0,1 H I;N 0,2 H I;N 1,0 M L;W 0,0 0,1 2;W 0,0 1,0 254;W 1,0 0,2 3;*"
    assert outputs(build(net), 2) == [[1, 0, 0, 254], [1, 2, 3, 254]]


def test_inhibition_silences_noise_too_whatever_its_weight_but_only_from_above_zero():
    net = "s;2;L 0 2;L 1 2;N 0,0 N 0;N 0,1 N 4;N 1,0 M L;N 1,1 M R;N 1,0 n;N 1,1 b 3;W 0,0 1,0 -1 i;W 0,1 1,1 9 i;*"
    assert outputs(build(net)) == [[1, 0, 0, 3]]


def test_a_clamp_holds_before_and_during_the_first_step():
    net = "s;2;L 0 2;L 1 1;N 0,0 H I;N 0,1 H I;N 1,0 M L;C 0,0 5;W 0,0 0,1 1;W 0,0 1,0 1;*"
    assert outputs(build(net), 3) == [[5, 5, 5], [0, 5, 0], [0, 0, 0]]


def test_the_last_node_of_a_motor_wins_and_a_runaway_loop_stays_finite():
    assert build("s;1;L 0 2;N 0,0 M R;N 0,1 M R;N 0,0 b 1;N 0,1 b 2;*").step(READING) == (0, 16)
    assert outputs(build("s;1;L 0 1;N 0,0 H I;N 0,0 b 1;W 0,0 0,0 1e9;*"), 60)[-1] == [1e100]


def test_noise_and_missing_weights_are_uniform_and_follow_the_seed():
    net = "n;2;L 0 2;L 1 2;N 0,0 N 0;N 0,1 H I;N 0,1 n;N 1,0 M L;N 1,1 M R;W 0,0 1,0;W 0,0 1,1 3;*"
    _, noise, drawn, kept = zip(*(outputs(build(net, seed))[0] for seed in range(200)), strict=True)
    assert -1 < min(noise) < -0.9 < 0.9 < max(noise) < 1 and -10 < min(drawn) < -9 < 9 < max(drawn) < 10
    assert set(kept) == {3} and outputs(build(net, 5), 4) == outputs(build(net, 5), 4)


def test_a_snapshot_carries_on_exactly():
    original, copy = build(CLEAN), build(CLEAN)
    outputs(original, 3)
    copy.restore(original.snapshot())
    assert outputs(copy, 5) == outputs(original, 5)


def test_only_the_sensors_in_use_are_needed():
    needs = build(CLEAN, vision_sample=3).needs
    assert (needs.sensors, needs.pixels, needs.camera_every) == (("proximity", "pixels"), (13,), 3)
    assert not build("s;2;L 0 1;L 1 0;N 0,0 A 1;*").needs.motors


def shuffled(text):
    lines = text.splitlines()
    return "\n".join([*lines[:5], *random.Random(1).sample(lines[5:-1], len(lines) - 6), "*"])


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace("\n", "\r\n"), lambda t: t.replace("\n", "\r"), lambda t: "\ufeff" + t,
        lambda t: t.replace(" ", "\t"), lambda t: "\n" + t.replace("\n", "  \n\n "), lambda t: t.replace(",", ", "),
        lambda t: t.replace("V 1", "V1").replace("T 2", "T2"), lambda t: t.replace(" 10\n", " +10\n"),
        lambda t: t.replace(" 10\n", " 1e1\n").replace("0.5", ".5"), lambda t: t.replace(".", ","),
        lambda t: t.lower(), lambda t: t.upper().replace("0,0 N\n", "0,0 n\n"), shuffled, str.rstrip,
        lambda t: t.replace("-", "\u2212").replace(" ", "\u00a0"), lambda t: t.encode() + b"\xff\0W 9,9\r\xe9",
    ],
)  # fmt: skip
def test_a_file_as_people_write_it_gives_the_same_result(change):
    assert outputs(build(change(CLEAN)), 4) == outputs(build(CLEAN), 4)


@pytest.mark.parametrize(
    ("old", "new", "where", "cause"),
    [
        ("W 0,0 1,0", "W 0,0 1,1", "13:7", "node 1,1 is out of range"),
        ("W 0,0 1,0", "W 3,0 1,0", "13:3", "layer 3 is out of range"),
        ("N 2,1 M R", "", "5:5", "node 2,1 has no type"),
        ("N 0,0 n", "N 0,0 A 1", "12:7", "two types: line 6"),
        ("N 1\n", "N 8\n", "6:9", "sensor 8 is out of range"),
        ("1 13", "1 64", "7:11", "pixel 64 is out of range"),
        ("M L", "Q L", "9:7", "unknown node code 'Q'. Known: N, A, E, F, V, M, H"),
        ("1,0 10", "1,0", "13:11", "the weight is missing"),
        ("1,0 10", "1,0 nan", "13:11", "finite number, not 'nan'"),
        ("1,0 10", "1,0 -inf", "13:12", "finite number, not '-inf'"),
        ("1,0 10", "1,0 1e999", "13:11", "finite number"),
        ("0.5 20", "20 0.5", "8:16", "wrong way round"),
        ("N 0,0 n", "N 0,0 N", "12:7", "ambiguous"),
        ("*", "", "17:8", "cut short"),
        ("s\n", "", "1:1", "first line must be"),
        ("L 1 1", "L 1 99999", "2:1", "limited to 100000 nodes"),
    ],
)
def test_an_error_has_its_place_its_line_and_its_cause(old, new, where, cause):
    text = CLEAN.replace(old, new)
    with pytest.raises(KheperaError) as raised:
        build(text)
    heading, line, caret = str(raised.value).split("\n")
    assert heading.startswith(f"x.net:{where}: ") and cause in heading
    assert line.strip() == text.split("\n")[int(where.split(":")[0]) - 1] and len(caret) == 4 + int(where.split(":")[1])


def test_all_errors_come_in_one_pass():
    with pytest.raises(KheperaError) as raised:
        build(CLEAN.replace("N 1\n", "N 9\n").replace("-3", "x").replace("*", ""))
    assert re.findall(r"x\.net:(\d+)", str(raised.value)) == ["6", "15", "17"]


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text("sLWNCVHTi019,.-e \n*", max_size=3)), max_size=3))
def test_an_edited_file_runs_and_draws_or_gets_a_message(edits):
    text = CLEAN
    for at, insert in edits:
        text = text[:at] + insert + text[at + 1 :]
    with contextlib.suppress(KheperaError):
        net = parse.read(source(text))
        assert len(net.nodes) == sum(net.layer_sizes) and check.slips(net) is not None
        assert len(ElementTree.fromstring(draw.draw(net)).findall("{*}path")) == len(net.links)


def test_check_finds_slips_and_names_the_choices_that_matter(rig):
    text = "s;2;L 0 2;L 1 3;N 0,0 N 0;N 0,1 H S;N 1,0 M L;N 1,1 M L;N 1,2 H T 1 0;W 0,0 1,1 1;W 0,0 1,1 2;*"
    (rig.folder / "x.net").write_bytes(source(text).data)
    shown = rig.run("kv", "check", "x.net").stdout
    for remark in ("6: warning: node 0,1 cannot reach a motor", "1,0 drives nothing", "no node drives motor R",
                   "1,2 is in the last layer", "has this link too", "note: H S is our code"):  # fmt: skip
        assert remark in shown
    assert "clamp" not in shown
