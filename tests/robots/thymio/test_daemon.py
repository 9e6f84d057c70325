"""The daemon and the virtual Thymio, mostly on the virtual clock."""

import asyncio
import dataclasses

import pytest

from kheperad.api import Source
from kheperad.client import read_source
from kheperad.robots.thymio.aseba import Type, messages, request
from kheperad.robots.thymio.description import FIRMWARE_14, sized
from kheperad.robots.thymio.firmware import VirtualThymio
from kheperad.rpc.messages import Led, Load, Refused, State
from tests.daemon.virtual_clock import Bench, run
from tests.rig import ROOT, refusal, scripted, until

PLAYGROUND = dataclasses.replace(
    FIRMWARE_14,
    node=1,
    variables=sized(
        """_id event.source event.args:32 _productId _fwversion:2 buttons:5 prox.horizontal:7 prox.comm:2
        prox.ground.ambiant:2 prox.ground.reflected:2 prox.ground.delta:2 motor.left.target motor.right.target
        motor.left.speed motor.right.speed others:13"""
    ),
    events=("prox", "motor"),
)
DRIVING = Load(Source("s", options={"wheels": (83, -33.2)}), start=True)


def swap_in(bench, description):
    board = VirtualThymio(bench.board.robot, bench.board.body, description)
    board.advance_to(bench.board.time_s)
    bench.board = bench.wire.board = board


async def driving(**options):
    bench = Bench(0, "thymio", **options)
    await bench.reaches(State.IDLE, within_s=5)
    await bench.daemon.load(DRIVING)
    await asyncio.sleep(0.5)
    assert bench.board.set_points == [250, -100]
    return bench


async def seconds_to_rest(bench):
    began = bench.loop.time()
    while any(bench.board.set_points) and bench.loop.time() < began + 2:
        await asyncio.sleep(0.001)
        bench.wire.catch_up()
    return bench.loop.time() - began


def test_variables_are_found_in_either_layout_also_when_the_robot_is_swapped():
    async def main():
        bench = await driving()
        for description, target in ((PLAYGROUND, 57), (FIRMWARE_14, 86)):
            swap_in(bench, description)
            await asyncio.sleep(1)
            await bench.reaches(State.IDLE)
            await bench.daemon.load(DRIVING)
            await bench.daemon.led(Led(2, True))
            await asyncio.sleep(0.5)
            assert bench.board.variables[target : target + 2] == [250, -100]
            assert bench.board.leds == [0, 0, 32, 0, 0, 0, 0, 0]
            sensors = bench.frames[-1].sensors
            assert (sensors["speeds"], sensors["floor"], sensors["proximity"][2:]) == (
                (250, -100),
                (1000,) * 2,
                (0,) * 5,
            )
            assert any(sensors["proximity"][:2])

    run(main())


def test_it_stops_by_itself_within_400_ms_when_nothing_reaches_it():
    async def main(phase_s):
        bench = await driving()
        await asyncio.sleep(phase_s)
        bench.frozen = bench.guardians[-1].frozen = True
        return await seconds_to_rest(bench)

    assert 0.24 < max(run(main(phase / 100)) for phase in range(10)) < 0.27


def test_the_guardian_stops_it_sooner_and_ends():
    async def main():
        bench = await driving()
        bench.frozen = True
        bench.guardians[-1].close()
        assert await seconds_to_rest(bench) < 0.01
        await asyncio.sleep(0.5)
        assert bench.guardians[-1].logic.done

    run(main())


@pytest.mark.parametrize("flaw", ["bytecode", "motor event", "variable", "name"])
def test_a_robot_whose_watchdog_does_not_run_is_not_driven(flaw):
    async def main():
        bench, moved = Bench(0, "thymio"), []
        changes = {"variable": {"variables": FIRMWARE_14.variables[:23]}, "name": {"name": "e-puck"}}.get(flaw, {})
        swap_in(bench, dataclasses.replace(FIRMWARE_14, **changes))
        if flaw == "bytecode":
            bench.board.bytecode = [0] * 8
        if flaw == "motor event":
            bench.board.control = lambda longest_s: longest_s
        bench.wire.on_executed = lambda exchange: moved.extend(bench.board.set_points)
        await asyncio.sleep(6)
        with pytest.raises(
            Refused, match={"variable": "lacks", "name": "no Thymio"}.get(flaw, "watchdog does not run")
        ):
            await bench.daemon.load(DRIVING)
        assert moved and not any(moved)

    run(main())


def test_another_programs_driving_is_stopped_and_only_the_watchdog_starts_the_wheels():
    async def main():
        bench, sent = Bench(0, "thymio"), []
        bench.board.bytecode[:8] = [3, FIRMWARE_14.event("motor"), 3, 0x1000 | 300, 0x4000 | 86, 0, 0, 0]
        bench.wire.on_replied = lambda exchange: sent.extend(messages(exchange.request))
        await bench.reaches(State.IDLE)
        assert bench.board.set_points == [0, 0]
        await bench.daemon.load(DRIVING)
        await asyncio.sleep(1)
        allowed = {request(Type.SET, FIRMWARE_14.node, *words) for words in ((86, 0), (87, 0), (109, 2))}
        assert {bytes(message) for message in sent if message.type == Type.SET} == allowed

    run(main())


@pytest.mark.parametrize("fault", ["junk", "reboot", "unplug 0.3", "babble 0.2"])
def test_it_is_idle_and_drivable_again_after_a_fault(fault):
    async def main():
        bench = await driving()
        bench.order(fault)
        assert await seconds_to_rest(bench) < 0.4
        await bench.reaches(State.IDLE, within_s=2)
        await bench.daemon.load(DRIVING)
        await asyncio.sleep(0.5)
        assert bench.board.set_points == [250, -100]

    run(main())


def test_it_keeps_ten_ticks_a_second_at_a_round_trip_of_55_ms():
    async def main():
        bench = await driving(round_trip_s=0.055)
        loop, first = bench.daemon.loop, bench.daemon.loop.ticks
        await asyncio.sleep(10)
        assert (loop.ticks - first, loop.ticker.overruns) == (100, 0) and not any(
            bench.daemon.counts.link_errors.values()
        )
        assert all(frame.answer for frame in list(bench.frames)[-100:])

    run(main())


def test_a_period_that_the_watchdog_would_cut_into_is_refused(rig):
    assert "0.15 s or less" in rig.run("kheperad", "--model=thymio", "--period=0.3", "--port=none", ok=False).stderr


def test_every_kind_of_controller_drives_it_and_nothing_hits_a_wall(rig):
    robot, daemon = rig.pair("--model=thymio", "--lockstep", model="thymio")
    for source in (Source("braitenberg"), read_source(ROOT / "examples/thymio.bin")):
        assert daemon.client().evaluate(source, epochs=1, seconds=30).fitness > 0.7
    assert robot.exchanges[-1]["collisions"] == 0
    assert "has only proximity, floor, speeds" in str(refusal(daemon.client().load, scripted(sensors=["ambient"])))
    daemon.drive(robot, read_source(ROOT / "examples/kv/avoid.net"))
    daemon.process.kill()
    until(robot.stopped)
