"""The builds of the e-puck and the Khepera III, which differ in small and awkward ways."""

import asyncio

import pytest

from kheperad.api import KheperaError, Needs, Source
from kheperad.api.driver import Setup, driver_for
from kheperad.link.handshake import stop_and_drain
from kheperad.robots.kteam import models
from kheperad.rpc.messages import Load, State, Step, Stop
from tests.daemon.virtual_clock import Bench, NumberedBody, run

RAMP = [4 * pixel for pixel in range(60)]


async def observed(variant, needs, prepare=lambda board: None, **config):
    bench = Bench(0, "epuck", variant=variant, **config)
    plain = bench.board.body.sense
    bench.board.body.sense = lambda sensor: [grey / 255 for grey in RAMP] if sensor == "pixels" else plain(sensor)
    prepare(bench.board)
    await bench.reaches(State.IDLE)
    for _ in range(5):
        reading = (await bench.daemon.step(Step("me", (80, 80), needs))).reading
    assert not any(bench.daemon.counts.link_errors.values()) and not bench.violations
    return reading


@pytest.mark.parametrize("variant", [None, "turned", "e-puck2"])
def test_every_camera_gives_the_same_level_view(variant):
    assert list(run(observed(variant, Needs(("pixels",), tuple(range(60))))).pixels.raw) == RAMP


@pytest.mark.parametrize(("variant", "greys"), [("turned", 1), ("e-puck2", 30)])
def test_the_first_epucks_settings_give_those_cameras_a_wrong_view(variant, greys):
    driver = driver_for(Setup("epuck", camera="epuck", variant=variant))
    board = driver.firmware(body := NumberedBody(driver.robot))
    body.sense = lambda sensor: [grey / 255 for grey in RAMP]
    assert board.answer(b"J,0,60,1,8") == b"j\r\n" and len(set(board.answer(b"\xb7")[3:])) == greys


@pytest.mark.parametrize("variant", [None, "ten-values", "e-puck2"])
def test_every_build_gives_its_light_floor_and_counters_after_a_long_way(variant):
    needs = Needs(("proximity", "ambient", "floor", "counters"))
    reading = run(observed(variant, needs, lambda board: board.set_counters(32_700, 32_700)))
    assert (len(reading.ambient.raw), len(reading.floor.raw)) == (8, 3)
    assert (reading.counters.raw[0] > 2**15) == (variant == "e-puck2")


def test_replies_as_the_makers_code_words_them():
    assert models.EPUCK2.reads["counters"].parse(b"q,32806,32806") == (32806, 32806)
    assert models.EPUCK_WITH_10_VALUES.reads["ambient"].parse(b"o,1,2,3,4,5,6,7,8,9,10") == (1, 2, 3, 4, 5, 6, 7, 8)


def test_a_camera_that_ignores_its_setup_matters_only_to_those_who_want_it():
    with pytest.raises(KheperaError, match="needs a camera"):
        run(observed("ten-values", Needs(("pixels",), (0,))))
    with pytest.raises(AssertionError, match="the camera does not answer `J,0,60,1,8`"):
        run(observed("ten-values", Needs(), camera="epuck"))


def test_the_virtual_epuck_parses_as_its_firmware_does():
    async def main():
        bench, replies = Bench(0, "epuck"), []
        bench.frozen, bench.wire.on_replied = True, lambda exchange: replies.append(exchange.reply)
        for data in (b"\n\0\n", b"\0\nd,1,2\n", b"\xbc\x00\x01\x00\xff\0", b"E\n", b"\xb7\0" + b"E\n" * 40):
            bench.wire.receive(data, bench.loop.time())
            await asyncio.sleep(0.5)
        assert replies[:4] == [b"z,Command not found\r\n", b"d\r\n", b"", b"e,256,-256\r\n"]
        assert len(replies[5:]) == 31  # the others overflowed its queue

    run(main())


def test_a_iii_that_obeys_only_the_stop_of_its_manual_is_stopped_in_every_way():
    async def main():
        bench = Bench(0, "khepera3")
        answer = bench.board.answer
        bench.board.answer = lambda request: b"d\r\n" if request == b"D,0,0" else answer(request)
        bench.board.set_speeds(5000, 5000)
        await bench.reaches(State.IDLE)
        assert bench.stopped_at
        drive = Load(Source("s", options={"wheels": (80, 80)}), start=True)
        await bench.daemon.load(drive)
        await asyncio.sleep(0.3)
        await bench.daemon.stop(Stop())
        assert bench.stopped_at
        bench.board.set_speeds(5000, 5000)  # as `--stop-motors` finds it
        assert await stop_and_drain(bench.daemon.connection.link, driver_for(Setup("khepera3")))
        assert not any(bench.board.set_points)
        await bench.daemon.load(drive)
        await asyncio.sleep(0.3)
        assert not bench.stopped_at
        bench.frozen = True
        await asyncio.sleep(0.3)
        assert bench.stopped_at

    run(main())


def test_an_unknown_variant_is_refused():
    with pytest.raises(KheperaError, match="It has e-puck2 or ten-values or turned"):
        driver_for(Setup("epuck", variant="mk2"))
