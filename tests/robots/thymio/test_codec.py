import contextlib
import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kheperad.api.driver import OutOfStep, Setup
from kheperad.robots.thymio.aseba import MOST_PAYLOAD_BYTES, Message, Splitter, Type, messages, packed, signed
from kheperad.robots.thymio.description import FIRMWARE_14, Description
from kheperad.robots.thymio.driver import Thymio

WORDS = st.lists(st.integers(-(2**15), 2**15 - 1), max_size=40)
NAMES = st.text(st.characters(max_codepoint=255), max_size=12)
THYMIO = Thymio(Setup("thymio"), FIRMWARE_14)
SENSORS = THYMIO.reads("proximity", None)[0].command


def values(*words):
    return bytes(Message(FIRMWARE_14.node, Type.VALUES, packed(*words)))


def test_the_bytes_are_the_makers():
    assert THYMIO.drive(-100, 500).request.hex(" ", -2) == "0400 0000 004b 9cff f401 0600 0000 0ba0 a7c3 6d00 0300"
    assert [FIRMWARE_14.address(name) for name in ("prox.horizontal", "motor.left.target")] == [57, 86]
    assert THYMIO.commands["speeds"].parse(bytes.fromhex("0600 a7c3 0590 5c00 9cff f401")) == (-100, 500)


@given(st.lists(WORDS, max_size=5), st.lists(st.integers(0, 300), max_size=6))
def test_messages_are_the_same_wherever_the_stream_is_split(payloads, cuts):
    stream, splitter = b"".join(values(*words) for words in payloads), Splitter()
    edges = [0, *sorted(cuts), len(stream) + 300]
    replies = [reply for a, b in itertools.pairwise(edges) for reply in splitter.feed(stream[a:b])]
    assert [list(signed(message.payload)) for message in messages(b"".join(replies))] == payloads


@given(
    st.integers(0, 2**16 - 1),
    *(st.lists(part, max_size=5).map(tuple) for part in (st.tuples(NAMES, st.integers(0, 99)), NAMES, NAMES)),
)
def test_a_description_comes_as_one_reply_and_reads_back(node, variables, events, functions):
    description = Description(node, variables, events, functions)
    (reply,) = Splitter().feed(description.encode())
    assert Description.decode(reply) == description


@given(st.integers(0, 2000), st.binary(max_size=8), st.integers(0, 3), st.binary(max_size=60))
def test_damage_raises_nothing_but_out_of_step(at, added, lost, after):
    good = FIRMWARE_14.encode() + values(57, *range(37))
    with contextlib.suppress(OutOfStep):
        for reply in Splitter().feed(good[:at] + added + good[at + lost :] + after):
            Description.decode(reply)
            assert SENSORS.parse(reply) is None or len(SENSORS.parse(reply)) == 11


@given(st.integers(0, 81), st.binary(min_size=1, max_size=5), st.booleans())
def test_lost_or_stray_bytes_are_noticed_by_the_next_reply(at, stray, is_lost):
    good, splitter = values(57, *range(37)), Splitter()
    splitter.feed(good)
    damaged = good[:at] + good[at + len(stray) :] if is_lost else good[:at] + stray + good[at:]
    with pytest.raises(OutOfStep):
        splitter.feed(damaged + good * (2 if at > 1 else 14))  # a damaged length may swallow more


def test_sizes_are_limited():
    with pytest.raises(OutOfStep):
        Splitter().feed(packed(MOST_PAYLOAD_BYTES + 2, 1, Type.VALUES))
    endless = Message(1, Type.DESCRIPTION, packed(0, 9999, 0, 0)), *[Message(1, Type.VARIABLE, bytes(1000))] * 70
    with pytest.raises(OutOfStep, match="over 64 KiB"):
        Splitter().feed(b"".join(map(bytes, endless)))


def test_two_robots_on_one_line_are_refused():
    with pytest.raises(OutOfStep, match="two robots answer, 1 and 2"):
        Splitter().feed(b"".join(bytes(Message(node, Type.PRESENT, packed(5))) for node in (1, 2)))


def test_only_standing_wheels_confirm_the_guardians_stop():
    confirmation = THYMIO.stop_as_data.confirmation
    assert re.search(confirmation, b"junk" + values(86, 0, 0)) and not re.search(confirmation, values(86, 0, 1))
