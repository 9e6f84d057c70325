"""A Khepera in the Enki simulator, which we did not write, as a stand-in for a robot with flaws."""

import contextlib
import ctypes
import functools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from kheperad.api import Needs, registry
from kheperad.api.blocks import LANES, Batch, aligned, columns
from kheperad.evolve.experiment import conditions_for
from kheperad.sim.kernels.steps import batch_of_controller
from kheperad.tasks.conditions import Conditions
from kheperad.tasks.episode import DEFAULT_TRIAL, explicit, reset_is_done
from tests.rig import Rig

SOURCE = Path(__file__).with_name("enki_robot.cpp")


@functools.cache
def built():
    """The program and the library. Call it before forking, so that they are compiled once."""
    folder = Path(tempfile.gettempdir(), f"kheperad-enki-{SOURCE.stat().st_mtime_ns}")
    if not (folder / "robot").exists():
        folder.mkdir(mode=0o700, exist_ok=True)
        compiler = functools.partial(subprocess.run, cwd=folder, check=True)
        compiler(["g++", "-O2", "-std=c++17", "-fPIC", "-c", SOURCE, "-o", "robot.o"])
        compiler(["g++", "-shared", "robot.o", "-lenki", "-o", "robot.so"])
        compiler(["g++", "robot.o", "-lenki", "-o", "robot"])
    library = ctypes.CDLL(str(folder / "robot.so"))
    library.robot_new.restype, library.robot_answer.restype = ctypes.c_void_p, ctypes.c_char_p
    library.robot_answer.argtypes = ctypes.c_void_p, ctypes.c_char_p
    library.robot_truth.argtypes, library.robot_free.argtypes = [ctypes.c_void_p] * 2, [ctypes.c_void_p]
    return folder / "robot", library


def words(options):
    return [f"{key}={float(value):g}" for key, value in options.items()]


def flawed(seed):
    """Sensor gains from 0 to 1.1 with one or two dead, floors to 300, lag to 0.12 s, and wheels up to 6% apart."""
    random = np.random.default_rng(seed)
    gains, apart = random.uniform(0.1, 1.1, 8) * random.choice([1, 1, 0.5]), random.uniform(-0.03, 0.03)
    gains[random.choice(8, random.integers(1, 3), replace=False)] = 0
    options = {f"gain{k}": round(gain, 3) for k, gain in enumerate(gains)}
    options |= {f"floor{k}": round(floor) for k, floor in enumerate(random.uniform(0, 300, 8))}
    wheels = "size" if seed % 5 == 0 else "gain"
    options |= {f"left_{wheels}": round(1 - apart, 4), f"right_{wheels}": round(1 + apart, 4)}
    at_walls = [{}, {"stall": 1}, {}, {"stall": 1, "slip": 1}, {"stall": 1}, {"ground_speeds": 1}][seed % 6]
    return options | at_walls | {"lag": round(random.uniform(0, 0.12), 3), "stripes": 0, "seed": seed}


def lit(seed):
    """Black to 0.25 and white from 0.65, noise to 6 grey levels, lag to 0.12 s, and stripes of 3-8 to 40-60 mm."""
    spans = {"black": (0, 0.25), "white": (0.65, 1), "pixel_noise": (1, 6), "lag": (0, 0.12)}
    spans |= {"narrowest": (0.3, 0.8), "widest": (4, 6)}
    random = np.random.default_rng(seed)
    return {key: random.uniform(*span) for key, span in spans.items()} | {"seed": seed}


@contextlib.contextmanager
def behind_a_daemon(options, **config):
    with Rig() as rig:
        port = rig.folder / "enki"
        rig.spawn(built()[0], port, "lockstep=1", *words(options), stdout=subprocess.PIPE).stdout.readline()
        yield rig.daemon(SimpleNamespace(port=port), free_run=True, **config)


@dataclass
class Motion:
    """One trial each. The figures have an entry for each robot."""

    travel_mm: np.ndarray
    """Over the floor, by cycle, robot and wheel."""
    touches: np.ndarray

    @property
    def fitness(self):
        speeds = np.clip(self.travel_mm / DEFAULT_TRIAL.period_s / DEFAULT_TRIAL.top_speed_mm_s, -1, 1)
        return np.vectorize(explicit)(speeds[..., 0], speeds[..., 1]).mean(axis=0)

    @property
    def contacts(self):
        """A minute. A long slide is one contact, so look at `touching` too."""
        return (np.diff(self.touches * 1, axis=0, prepend=0) > 0).mean(axis=0) * 60 / DEFAULT_TRIAL.period_s

    @property
    def touching(self):
        return self.touches.mean(axis=0)


class Fleet:
    """Copies of one robot, each with its own start and stripes, in this process and in lockstep."""

    def __init__(self, each_options, camera="k213"):
        self._library, self._image = built()[1], b"T,3,N" if camera == "paper" else b"T,2,N"
        texts = (" ".join(["lockstep=1", *words(options)]).encode() for options in each_options)
        self._robots = list(map(self._library.robot_new, texts))

    def __del__(self):
        for robot in self._robots:
            self._library.robot_free(robot)

    def ask(self, request):
        """A row of numbers for each robot."""
        skipped = len(request) + 1
        replies = b",".join(self._library.robot_answer(robot, request)[skipped:] for robot in self._robots)
        return np.fromstring(replies, np.float32, sep=",").reshape(len(self._robots), -1)

    def drive(self, wheels_mm_s, which=None):
        for k, (left, right) in enumerate(np.rint(wheels_mm_s / 8).astype(int).tolist()):
            if which is None or which[k]:
                self._library.robot_answer(self._robots[k], b"D,%d,%d" % (left, right))

    def _truths(self):
        rows = np.zeros((len(self._robots), 7))
        for k, robot in enumerate(self._robots):
            self._library.robot_truth(robot, rows.ctypes.data + k * rows.strides[0])
        return rows

    def truth(self):
        """Each wheel's travel over the floor in mm, and the steps in contact so far."""
        rows = self._truths()
        return rows[:, 4:6] * 10, rows[:, 6]

    def poses(self):
        """In mm and radians."""
        return self._truths()[:, 1:4] * (10, 10, 1)

    def inputs(self, needs):
        (sensor,) = needs.sensors or ["proximity"]
        return self.ask(self._image)[:, needs.pixels] / 255 if sensor == "pixels" else self.ask(b"N") / 1023

    def think(self, batch, inputs):
        table = np.zeros((len(batch.state) * LANES, inputs.shape[1]), np.float32)
        table[: len(inputs)] = inputs
        given, wheels = aligned(len(batch.state), inputs.shape[1]), aligned(len(batch.state), 2)
        given[:] = table.reshape(len(given), LANES, -1).swapaxes(1, 2)
        for block in range(len(given)):
            batch.step(batch.constants, batch.state[block], given[block], wheels[block])
        return columns(wheels, len(inputs))

    def motion(self, batch, needs, reset, cycles=300, camera_every=1):
        """After the usual reset. The line may have time for an image only in every so many cycles."""
        resetting = batch_of_controller(reset, np.zeros(len(self._robots), np.uint32))
        going, cycle = np.ones(len(self._robots), bool), 0
        while going.any():
            readings, cycle = self.inputs(reset.needs), cycle + 1
            self.drive(self.think(resetting, readings), going)
            going &= ~reset_is_done(cycle, readings.max(axis=1), *DEFAULT_TRIAL.reset_cycles)
        truths = [self.truth()]
        for cycle in range(cycles):
            readings = readings if cycle % camera_every else self.inputs(needs)
            self.drive(self.think(batch, readings))
            truths.append(self.truth())
        travel, contact = (np.diff(part, axis=0) for part in zip(*truths, strict=True))
        return Motion(travel, contact > 0)

    def trial(self, batch, needs, reset):
        """Explicit fitness from the motion over the floor, and contacts a minute."""
        motion = self.motion(batch, needs, reset)
        return motion.fitness, motion.contacts


def _reset(robot):
    return registry.build(DEFAULT_TRIAL.reset_source, robot, 0)


def motion_of(source, each_options):
    conditions = conditions_for(source)
    robot, seeds = conditions.described_robot(), np.arange(1, len(each_options) + 1, dtype=np.uint32)
    controller, fleet = registry.build(source, robot, 0), Fleet(each_options, conditions.robot.camera)
    _, every = conditions.robot.timing(controller.needs, robot)
    return fleet.motion(batch_of_controller(controller, seeds), controller.needs, _reset(robot), camera_every=every)


def steady_motion(units, each_options):
    """With the wheels held at that pair of speeds."""

    def step(speeds, state, inputs, wheels):
        wheels[:] = speeds[:, None]

    batch = Batch(step, np.multiply(units, 8.0), aligned(-(-len(each_options) // LANES), 1))
    return Fleet(each_options).motion(batch, Needs(()), _reset(Conditions().described_robot()))


def scored(source, each_options):
    """Fitness and contacts a minute, for each robot."""
    motion = motion_of(source, each_options)
    return motion.fitness, motion.contacts
