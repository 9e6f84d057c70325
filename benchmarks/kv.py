"""kv on a paced line, and on large networks."""

import random
import time
import timeit

from benchmarks.report import Figure
from kheperad.api import Reading, Sample, Source, registry
from kheperad.robots.kteam.models import KHEPERA
from tests.rig import ROOT, Rig

HIDDEN = ("H S", "H I", "H T 1 0.1", "H T 2 -1 1", "H T 3 -1 1", "H T 4 0")


def large(nodes, layers, seed):
    """With 20 links a node, in every direction."""
    draw, size = random.Random(seed), nodes // layers

    def place():
        return f"{draw.randrange(layers)},{draw.randrange(size)}"

    def kind(layer, index):
        return (
            f"N {index % 8}" if layer == 0 else f"M {'LR'[index % 2]}" if layer == layers - 1 else draw.choice(HIDDEN)
        )

    lines = ["s", layers, *(f"L {layer} {size}" for layer in range(layers))]
    lines += [f"N {layer},{index} {kind(layer, index)}" for layer in range(layers) for index in range(size)]
    lines += [
        f"W {place()} {place()} {draw.uniform(-1, 1):.3f}{' i' * (draw.random() < 0.01)}" for _ in range(20 * nodes)
    ]
    return Source("large.net", "\n".join(map(str, [*lines, "*"])).encode())


def size():
    reading, costs = Reading(Sample((100,) * 8)), {}
    registry.build(large(100, 10, 0), KHEPERA.robot(), 0)
    for nodes, layers in ((1000, 10), (10_000, 10), (1000, 50)):
        source, began = large(nodes, layers, 1), time.perf_counter()
        controller = registry.build(source, KHEPERA.robot(), 0)
        load_s = time.perf_counter() - began
        step_ms = min(timeit.repeat(lambda c=controller: c.step(reading), number=50, repeat=5)) / 50 * 1e3
        costs[nodes, layers] = load_s, step_ms
    yield Figure("kv, 1,000 nodes in 10 layers and 20,000 links: load", costs[1000, 10][0], "s", at_most=0.5)
    yield Figure("  step", costs[1000, 10][1], "ms", at_most=1)
    yield Figure("  step, in 50 layers", costs[1000, 50][1], "ms", at_most=1)
    yield Figure("  ten times the size: load", costs[10_000, 10][0] / costs[1000, 10][0], "times")
    yield Figure("  ten times the size: step", costs[10_000, 10][1] / costs[1000, 10][1], "times")


def line():
    for name in ("avoid", "love", "stripe"):
        with Rig() as rig:
            robot, began = rig.robot("--baud", 38400), time.monotonic()
            rig.run("kv", ROOT / f"examples/kv/{name}.net", 500, "-p", robot.port)
            first = next(index for index, exchange in enumerate(robot.exchanges) if any(exchange["motors"]))
            steps = robot.exchanges[first + 1 : first + 900]
        steps = [e for e in steps if e["request"] != "E"]  # the watch for a stall counts as time lost
        assert len({e["request"][0] for e in steps}) == 2, "a step asks for nothing but its one sensor"
        wire_s = sum(len(e["request"]) + 1 + len(e["reply"]) for e in steps[:-1]) * KHEPERA.byte_s(38400)
        share = wire_s / (steps[-1]["received"] - steps[0]["received"])
        yield Figure(f"kv {name}.net: steps, of what the wire allows", 100 * share, "%", at_least=95)
        yield Figure("  from command to the network's first motor byte", steps[0]["received"] - began, "s", at_most=1)


BENCHMARKS = (size, line)
