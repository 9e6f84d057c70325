"""The Thymio II in its makers' simulator, `asebaplayground`."""

import itertools
import math
import os
import random
import time

import numpy as np
from matplotlib.image import imsave

from benchmarks.report import Figure
from kheperad.api import Arena, Physics
from kheperad.client import read_source
from kheperad.robots.hardware import Hardware
from kheperad.sim.single import SimulatedBody
from tests.playground import PROXIMITY, Playground
from tests.rig import ROOT, Rig, scripted, until

TRIES = int(os.environ.get("TRIES", 50))
ROAM_S = float(os.environ.get("ROAM_S", 300))
MINUTE_S = float(os.environ.get("MINUTE_S", 60))
SAME_FLOOR = 60
"""The floor sensors' noise stays within this many counts."""


def thymio_stop():
    """From the cut until the robot says that its wheels stand. Asking it takes up to 30 ms of that."""
    delays_s = []
    with Rig() as rig:
        daemon = rig.daemon((playground := Playground(rig)).port, model="thymio")
        client = daemon.client()
        for _ in range(TRIES):
            client.load(scripted(), start=True)
            time.sleep(random.uniform(0.3, 0.4))
            delays_s.append(playground.cut())
            daemon.reaches("disconnected")
            playground.mend()
            daemon.reaches("idle")
    yield Figure(f"Thymio: a cut cable to standing wheels, worst of {TRIES}", max(delays_s) * 1e3, "ms", at_most=400)


def thymio_round_trip():
    """The playground's own delay, of up to 30 ms, comes on top of the cable's. `links` has the virtual robot."""
    with Rig() as rig:
        daemon = rig.daemon(Playground(rig, round_trip_s=0.055).port, model="thymio")
        daemon.client().load(read_source(ROOT / "examples/thymio.bin"), start=True)
        first = daemon.status().tick
        time.sleep(MINUTE_S)
        ticks, name = daemon.status().tick - first, "Thymio in the playground, 55 ms round trip"
        yield Figure(f"{name}: ticks a second", ticks / MINUTE_S, "Hz", at_least=9.95)
        yield Figure(f"{name}: overruns in {MINUTE_S:g} s", daemon.metric("kheperad_overruns_total"), at_most=0)


def roam(source, seconds, angle):
    """The playground tells no pose, and its wheels turn on against a wall. So the floor is mottled, and the robot
    counts as standing for as long as what its floor sensors read stays the same."""
    with Rig() as rig:
        imsave(rig.folder / "floor.png", np.random.default_rng(1).random((40, 40)), cmap="gray")
        playground = Playground(rig, angle=angle, world='groundTexture="floor.png"')
        daemon = rig.daemon(playground.port, model="thymio", stall_s=0)
        daemon.client().load(source, start=True)
        frames = list(itertools.islice(daemon.client().watch(), round(seconds * 10)))
        assert frames[-1].state == "running", frames[-1].reason
    floors = np.array([frame.sensors["floor"] for frame in frames if "floor" in frame.sensors])
    first = longest = 0
    for tick in range(len(floors)):
        while np.ptp(floors[first : tick + 1], axis=0).max() > SAME_FLOOR:
            first += 1
        longest = max(longest, tick - first)
    nearest = max(max(frame.sensors.get("proximity", [0])[:5]) for frame in frames) / 45
    return longest / 10, nearest, sum(sum(frame.speeds_mm_s or ()) / 20 for frame in frames) / 1000


def thymio_roam():
    standing_s, nearest, metres = roam(read_source(ROOT / "examples/thymio.bin"), ROAM_S, random.uniform(0, math.tau))
    yield Figure(f"Thymio: evolved controller's longest stall in {ROAM_S:g} s", standing_s, "s", at_most=2)
    yield Figure("Thymio: its way forward, by the wheels", metres, "m")
    yield Figure("Thymio: its highest front reading, where 100 is touching", nearest, "% full")
    standing_s, *_ = roam(scripted(left=120, right=120), 15, math.pi / 4)
    yield Figure("Thymio: longest stall in 15 s of one that drives into a corner", standing_s, "s")


def infrared_readings(poses):
    """The playground's at each (x in mm, heading in degrees), with a wall at x = 1000."""
    for x_mm, heading_deg in poses:
        with Rig() as rig:
            playground = Playground(rig, x=x_mm / 10, angle=math.radians(heading_deg))
            with playground.plug_in():
                until(lambda playground=playground: any(playground.read(55, 2)))  # it has taken a step
                yield playground.read(*PROXIMITY)


def thymio_infrared():
    draw, robot = random.Random(2), Hardware("thymio").described(0.1)
    poses = [(draw.uniform(790, 918), draw.uniform(-90, 90)) for _ in range(20)]
    theirs = np.array(list(infrared_readings(poses)))[:, :5] / robot.proximity_max
    scene = Arena(1000, 1000), Physics(sensor_noise=0), np.random.default_rng(0), 0
    ours = [SimulatedBody(robot, ("proximity",), *scene, (x, 500, turn)).sense("proximity")[:5] for x, turn in poses]
    error = np.sqrt(np.mean((ours - theirs) ** 2))
    yield Figure("Thymio: our front sensors against the playground's, rms at 20 poses", 100 * error, "% full")
    yield Figure("Thymio: the same for a constant reading", 100 * theirs.std(), "% full")


BENCHMARKS = thymio_stop, thymio_round_trip, thymio_roam, thymio_infrared
