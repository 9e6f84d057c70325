"""The rule for slipping wheels, on Enki's Khepera. Its encoders keep counting while a wall holds it."""

import os

import numpy as np

from benchmarks import enki
from benchmarks.report import Figure, print_table
from kheperad.api.driver import Setup, driver_for
from kheperad.daemon.safety.contact import Contact
from kheperad.tasks.episode import explicit
from tests.rig import scripted

ROBOTS, FIRST_SEED = int(os.environ.get("ROBOTS", 24)), int(os.environ.get("FIRST_SEED", 3000))
CYCLES, ARENA_MM, CORRIDOR_MM, RADIUS_MM = 300, np.array([500, 600]), 80, 26
SENSORS = {
    "sound": lambda seed: {},
    "all at 0.4": lambda seed: {f"gain{k}": 0.4 for k in range(8)},
    "all 300 high": lambda seed: {f"floor{k}": 300 for k in range(8)},
    "one front dead": lambda seed: {f"gain{2 + seed % 2}": 0},
    "both front dead": lambda seed: {"gain2": 0, "gain3": 0},
    "both sides dead": lambda seed: {"gain0": 0, "gain5": 0},
    "at random": lambda seed: {key: value for key, value in enki.flawed(seed).items() if key[:4] in ("gain", "floo")},
}


def toward(poses, goals_mm):
    """Steers by the true pose, so that where it goes does not hang on its sensors."""
    offsets = goals_mm - poses[:, :2]
    error = (np.arctan2(offsets[:, 1], offsets[:, 0]) - poses[:, 2] + np.pi) % (2 * np.pi) - np.pi
    forward, turn = 80 * np.clip(1 - 3 * np.abs(error), 0, 1), np.clip(120 * error, -64, 64)
    return np.stack([forward - turn, forward + turn], axis=1)


def by_way_of(next_goal):
    def controller(count):
        random, reached = np.random.default_rng(0), np.zeros(count, int)
        goals = np.array([next_goal(random, k, 0) for k in range(count)])

        def step(poses):
            for k in np.flatnonzero(np.hypot(*(goals - poses[:, :2]).T) < 8):
                reached[k] += 1
                goals[k] = next_goal(random, k, reached[k])
            return toward(poses, goals)

        return step

    return controller


def corner(random, robot, index):
    """Round the walls, 3 to 25 mm from them, either way."""
    margin = RADIUS_MM + (3, 6, 12, 25)[robot % 4]
    side = np.array([(0, 0), (1, 0), (1, 1), (0, 1)][index * (1 if robot % 8 < 4 else -1) % 4])
    return margin + side * (ARENA_MM - 2.0 * margin)


def near_a_wall(random, robot, index):
    return np.clip(random.uniform(-0.5, 1.5, 2) * ARENA_MM, RADIUS_MM + 3, ARENA_MM - RADIUS_MM - 3)


def up_and_down(random, robot, index):
    return np.array([CORRIDOR_MM / 2, 80 + 440 * (index % 2)])


def steady(left, right):
    return lambda count: lambda poses: np.tile([left, right], (count, 1))


def driven(controller, sensors, cycles=CYCLES, **walls):
    """For each cycle and robot: the speeds that are claimed, believed and true, and whether it touched a wall."""
    seeds = range(FIRST_SEED, FIRST_SEED + ROBOTS)
    fleet = enki.Fleet([sensors(seed) | walls | {"seed": seed, "stripes": 0} for seed in seeds])
    rules, step = [Contact(driver_for(Setup("khepera")).robot) for _ in seeds], controller(ROBOTS)
    claimed, believed, truths = [], [], [fleet.truth()]
    for _ in range(cycles):
        fleet.drive(step(fleet.poses()))
        claimed.append(fleet.ask(b"E") * 8)
        for rule, ring in zip(rules, fleet.ask(b"N").tolist(), strict=True):
            rule.see(ring)
        believed.append([rule.believed(pair, 0.1) for rule, pair in zip(rules, claimed[-1].tolist(), strict=True)])
        truths.append(fleet.truth())
    travel, contact = (np.diff(part, axis=0) for part in zip(*truths, strict=True))
    return np.array(claimed), np.array(believed), travel / 0.1, contact > 0


def fitness(speeds):
    shares = np.clip(speeds / 80, -1, 1)
    return np.vectorize(explicit)(shares[..., 0], shares[..., 1]).mean()


def pushing():
    for how, walls in {"slides": {}, "is held": {"stall": 1, "slip": 1}}.items():
        for name, sensors in SENSORS.items():
            claimed, believed, true, _ = driven(steady(80, 80), sensors, **walls)
            beside = f"claimed {fitness(claimed):.3f}, true {fitness(true):.3f}"
            yield Figure(f"pushes and {how}, sensors {name} ({beside})", fitness(believed))


def keeping_clear():
    ways = {
        "follows walls": (corner, {}),
        "drives up to walls": (near_a_wall, {}),
        f"runs a corridor of {CORRIDOR_MM} mm": (up_and_down, {"width": CORRIDOR_MM / 10}),
    }
    for how, (goals, arena) in ways.items():
        doubted = cycles = 0
        for sensors in SENSORS.values():
            claimed, believed, _, touching = driven(by_way_of(goals), sensors, 2 * CYCLES, **arena)
            clear = np.cumsum(touching, axis=0) == 0
            doubted, cycles = doubted + (clear & (claimed != believed).any(axis=2)).sum(), cycles + clear.sum()
        yield Figure(f"{how}: cycles that are doubted, of {cycles} without contact", doubted, at_most=0)


def through_the_daemon():
    with enki.behind_a_daemon({"seed": FIRST_SEED}, reset="none") as daemon:
        yield Figure(
            "pushes, scored by the daemon", daemon.client().evaluate(scripted(left=80, right=80), 1, 30).fitness
        )


BENCHMARKS = pushing, keeping_clear, through_the_daemon

if __name__ == "__main__":
    print_table(*BENCHMARKS)
