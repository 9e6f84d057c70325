"""Against the makers' own virtual machine, which we did not write."""

import itertools
import os
import signal

import pytest

from kheperad.api import Needs
from kheperad.client import read_source
from tests.playground import Playground
from tests.rig import ROOT, scripted, until

pytestmark = [pytest.mark.system, pytest.mark.realtime]


def spinning(daemon):
    daemon.client().load(scripted(), start=True)
    daemon.ticks_pass(3)


def test_it_is_found_read_and_driven_and_stops_by_itself(rig):
    playground = Playground(rig, x=85)
    report = rig.json("kheperactl", "doctor", "--model", "thymio", "--port", playground.port)
    assert report["model"] == "thymio" and not any(finding["fatal"] for finding in report["findings"])

    daemon = rig.daemon(playground.port, model="thymio")
    client = daemon.client()
    reading = client.step("test", (0, 0), needs=Needs(("proximity", "floor"))).reading
    assert reading.proximity.values[2] == pytest.approx(0.6, abs=0.03) and reading.proximity.raw[5:] == (0, 0)
    assert min(reading.floor.values) > 0.85
    speeds = [client.step("test", (-33.2, 16.6)).speeds_mm_s for _ in range(3)]
    assert speeds[-1] == pytest.approx((-33.2, 16.6), abs=0.5)
    client.release("test")
    daemon.ctl("led", 7, "on")

    spinning(daemon)
    assert playground.cut() < 1
    daemon.reaches("disconnected")
    playground.mend()
    daemon.reaches("idle")

    spinning(daemon)
    playground.stray = b"\x07"
    until(lambda: "bytes were lost or added" in daemon.status().reason)
    daemon.reaches("idle")

    spinning(daemon)
    for pid in (daemon.children("khepera-guard")[0].pid, daemon.process.pid):
        os.kill(pid, signal.SIGSTOP)
    until(lambda: not any(playground.speeds()), timeout_s=1)


def test_a_controller_that_was_evolved_in_our_simulator_turns_away_from_its_walls(rig):
    daemon = rig.daemon(Playground(rig, x=75).port, model="thymio")
    daemon.client().load(read_source(ROOT / "examples/thymio.bin"), start=True)
    # Wheels turn on against a wall here, so only the front sensor can tell that it got away.
    frames = itertools.islice(daemon.client().watch(), 100)
    ahead = (frame.sensors["proximity"][2] for frame in frames if "proximity" in frame.sensors)
    assert any(reading > 1000 for reading in ahead), "it never came to the wall"
    assert 0 in ahead, "it did not get away from the wall"
    assert daemon.status().state == "running"
