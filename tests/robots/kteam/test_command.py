import pytest
from hypothesis import given
from hypothesis import strategies as st

from kheperad.api.driver.framing import MAX_LINE_BYTES, LineSplitter
from kheperad.robots.kteam.cameras import CAMERAS
from kheperad.robots.kteam.command import is_banner, is_refusal
from kheperad.robots.kteam.models import KHEPERA

PROXIMITY = KHEPERA.reads["proximity"]


def test_requests_are_the_documented_bytes():
    assert KHEPERA.drive(5, -5).request == bytes.fromhex("44 2C 35 2C 2D 35 0A")
    assert [read.request for read in KHEPERA.reads.values()] == [b"N\n", b"O\n", b"E\n", b"H\n"]
    assert KHEPERA.led(1, {1}).request == b"L,1,1\n"


def test_documented_replies_parse():
    assert PROXIMITY.parse(b"n,0,12,340,1023,88,4,0,7") == (0, 12, 340, 1023, 88, 4, 0, 7)
    assert KHEPERA.reads["counters"].parse(b"h,1250,-40") == (1250, -40)
    assert KHEPERA.stop.parse(b"d") == ()
    assert CAMERAS["k213"].extreme("darkest").parse(b"t,2,p,40") == (40,)


@pytest.mark.parametrize("last", [b"", b",1,2", b",1024", b",-1", b",", b", 7", b",1_0", b",7e", b",+7", b",\xb2"])
def test_a_reply_of_the_wrong_shape_is_no_reading(last):
    assert PROXIMITY.parse(b"n,1,2,3,4,5,6,7" + last) is None


@given(st.lists(st.integers(0, 1023), min_size=8, max_size=8))
def test_any_valid_reading_parses_and_fits_the_budget(values):
    line = ("n," + ",".join(map(str, values))).encode()
    assert PROXIMITY.parse(line) == tuple(values)
    assert PROXIMITY.shortest <= len(PROXIMITY.request + line) + 2 <= PROXIMITY.longest


@given(st.lists(st.integers(-200, 1200), min_size=1, max_size=3))
def test_a_reply_parses_if_and_only_if_it_has_eight_values_in_range(last):
    values = (1, 2, 3, 4, 5, 6, *last)
    is_valid = len(values) == 8 and all(0 <= value <= 1023 for value in values)
    assert PROXIMITY.parse(("n," + ",".join(map(str, values))).encode()) == (values if is_valid else None)


def test_errors_and_banners_are_told_apart():
    assert all(map(is_refusal, [b"z,Protocol error.", b"?? Command not found", b"$"]))
    assert is_banner(b"\x00ROM of minirobot KHEPERA, Edoardo Franzi")
    assert not is_refusal(b"n,1") and not is_banner(b"d")


@given(st.lists(st.integers(0, 24), max_size=8))
def test_lines_are_the_same_wherever_the_stream_is_split(cuts):
    stream, lines, edges = b"n,1,2\r\nd\r\n\r\ne,5,-5\r\nh,1", LineSplitter(), [0, *sorted(cuts), 99]
    found = [line for a, b in zip(edges, edges[1:], strict=False) for line in lines.feed(stream[a:b])]  # noqa: RUF007
    assert found == [b"n,1,2", b"d", b"e,5,-5"]


def test_an_endless_line_is_cut():
    lines = LineSplitter()
    assert [lines.feed(b"x" * 10_000) for _ in range(100)] == [[]] * 100
    assert lines.feed(b"\nd\n") == [b"x" * MAX_LINE_BYTES, b"d"]
