import asyncio

import pytest

from kheperad.api.driver import Priority, Setup, driver_for
from kheperad.link.scheduler import Scheduler
from kheperad.robots.kteam.models import KHEPERA, KHEPERA3

N, E, H = (KHEPERA.reads[sensor] for sensor in ("proximity", "speeds", "counters"))


def n(value):
    return b"n" + b",%d" % value * 8 + b"\r\n"


class Line:
    def __init__(self, model=KHEPERA):
        self.sent, self.errors = [], []
        driver = driver_for(Setup(model.name, 38400, reply_slack_s=0.01))
        self.scheduler = Scheduler(driver, self.errors.append)
        self.scheduler.connection_made(self)
        self.scheduler.adopt(driver)
        self.ask, self.reply = self.scheduler.ask, self.scheduler.data_received

    def write(self, data):
        self.sent.append(data.decode().strip())


@pytest.fixture
async def line():
    return Line()


async def test_one_request_is_out_at_a_time_and_priority_decides_the_next(line):
    replies = [line.ask(N), line.ask(H, Priority.SPARE), line.ask(E)]
    assert line.sent == ["N"]
    for byte in n(1) + b"e,2,3\r\nh,4,5\r\n":
        line.reply(bytes([byte]))
    assert line.sent == ["N", "E", "H"]
    assert await asyncio.gather(*replies) == [(1,) * 8, (4, 5), (2, 3)]


async def test_a_late_reply_is_not_taken_for_the_next_ticks(line):
    assert await line.ask(N) is None
    second = line.ask(N)
    assert line.sent == ["N", "E"]
    line.reply(n(1))
    line.reply(b"e,0,0\r\n")
    line.reply(n(2))
    assert await second == (2,) * 8
    assert line.errors == ["timeout"]


async def test_a_doubled_reply_is_not_taken_for_the_next_request_of_its_kind(line):
    first, second = line.ask(N), line.ask(N)
    for reply in (n(1), n(1), b"e,0,0\r\n", n(2)):
        line.reply(reply)
    assert await asyncio.gather(first, second) == [(1,) * 8, (2,) * 8]
    assert line.errors == ["unexpected"]


@pytest.mark.parametrize(("reply", "kind"), [(b"n,1,2\r\n", "malformed"), (b"z,Protocol error\r\n", "refused")])
async def test_a_bad_reply_drops_that_reading_only(line, reply, kind):
    first, second = line.ask(N), line.ask(E)
    line.reply(reply)
    line.reply(b"e,1,1\r\n")
    assert await asyncio.gather(first, second) == [None, (1, 1)]
    assert line.errors == [kind]


async def test_a_stop_goes_out_at_once_and_an_earlier_acknowledgement_does_not_confirm_it(line):
    line.ask(KHEPERA.drive(5, 5))
    stop = line.scheduler.stop(KHEPERA.stop)
    assert line.sent == ["D,5,5", "D,0,0"]
    line.reply(b"d\r\n")
    line.reply(b"e,0,0\r\n")
    assert not stop.done()
    line.reply(b"d\r\n")
    assert await stop == ()
    assert line.sent == ["D,5,5", "D,0,0", "E", "D,0,0"]


async def test_withdrawn_expired_and_vetoed_requests_never_go_out(line):
    line.ask(N)
    line.ask(KHEPERA.drive(5, 5)).cancel()
    expired, vetoed = line.ask(H, deadline=0), line.ask(E, may_write=lambda: False)
    line.reply(n(0))
    assert await asyncio.gather(expired, vetoed) == [None, None]
    assert line.sent == ["N"]


async def test_an_overlapped_request_lets_the_next_follow_and_stands_in_for_a_barrier(line):
    line.ask(N)
    line.reply(n(1))
    assert await line.ask(KHEPERA.drive(5, 5), overlap=True) == () and line.scheduler.unconfirmed == 1
    second = line.ask(N)
    assert line.sent == ["N", "D,5,5", "N"]
    line.reply(n(1) + b"d\r\n" + n(2))
    assert await second == (2,) * 8 and line.scheduler.unconfirmed == 0


async def test_pipelined_requests_go_out_together_but_never_behind_a_like_one(line):
    replies = [line.ask(command, pipelined=True) for command in (N, E, H, N)]
    assert line.sent == ["N", "E", "H"]
    line.reply(b"e,1,2\r\n")  # so the first reply is lost
    assert line.sent[3:] == ["N"] and line.errors == ["timeout"]
    line.reply(b"h,3,4\r\n" + n(5))
    assert await asyncio.gather(*replies) == [None, (1, 2), (3, 4), (5,) * 8]


async def test_a_double_does_not_settle_a_barrier_of_the_same_kind(line):
    for _ in range(4):  # N times out, and then each kind of barrier, so that two of one kind are owed
        assert await line.ask(N) is None
    assert line.sent == ["N", "E", "O", "O"]
    last = line.ask(N)
    line.reply(b"o" + b",1" * 8 + b"\r\n")
    line.reply(b"o" + b",1" * 8 + b"\r\n")
    assert line.sent[4:] == ["O"] and not last.done()


async def test_a_robot_that_does_not_pipeline_gets_nothing_behind_the_copy_of_a_stop():
    line = Line(KHEPERA3)
    assert await line.ask(KHEPERA3.drive(5, 5)) is None
    stop = line.scheduler.stop(KHEPERA3.stop)
    assert line.sent == ["D,l5,l5", "D,l0,l0"]
    await until_sent(line, "E")
    line.reply(b"e,0,0\r\n")
    line.reply(b"d\r\n")
    assert await stop == ()


async def until_sent(line, request):
    while line.sent[-1] != request:
        await asyncio.sleep(0.001)
