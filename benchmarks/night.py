"""A long evolution through the daemon, with nobody to help it."""

import json
import os
import random
import time

import psutil

from benchmarks.report import Figure
from tests.rig import QUIET, Rig, until

MINUTES = float(os.environ.get("MINUTES", 30))
DAMAGE = [f"--fault={kind}=0.002" for kind in ("lose", "late", "double", "corrupt", "junk")]


def night():
    """1% of replies are damaged. The robot is unplugged twice, and daemon and client are each killed once."""
    generations = max(1, round(MINUTES * 60 / (12 * 13.5)))
    with Rig() as rig:
        robot, journal = rig.robot(*DAMAGE), rig.folder / "run/results.jsonl"
        daemon, began = rig.daemon(robot), time.monotonic()
        small = [
            f"--set={s}"
            for s in ("search.population=12", "search.finalists=2", "search.retest_epochs=1", "trial.epochs=1")
        ]
        words = (
            "run",
            "--preset=proximity-explicit",
            "--out=run",
            "--set=trial.seconds=12",
            f"--generations={generations}",
        )
        client = rig.spawn("khepera-evolve", *words, *small, "--socket", daemon.socket, **QUIET)
        snapshots, usage = [], {"loop": [], "client": []}
        for share, event in (
            (0.1, "daemon"),
            (0.2, "client"),
            (0.3, ""),
            (0.45, "unplug"),
            (0.7, "unplug"),
            (0.95, ""),
        ):
            until(
                lambda share=share: journal.exists() and journal.read_bytes().count(b"\n") >= share * 12 * generations,
                900,
                1,
            )
            time.sleep(random.uniform(2, 10))
            snapshots.append(journal.read_bytes())
            if event == "daemon":
                daemon.process.kill()
                daemon.process.wait()
                daemon = rig.daemon(robot)
            elif event == "client":
                client.kill()
                client.wait()
                client = rig.spawn("khepera-evolve", "resume", "run", **QUIET)
            elif event == "unplug":
                robot.inject("unplug 3")
            else:
                for name, process in {"loop": daemon.process, "client": client}.items():
                    usage[name].append(((found := psutil.Process(process.pid)).memory_info().rss, found.num_fds()))
        assert client.wait() == 0
        minutes, stored, errors = (time.monotonic() - began) / 60, journal.read_bytes(), daemon.status().link_errors
    results = list(map(json.loads, stored.splitlines()))
    searched = [(result["generation"], result["individual"]) for result in results if result["purpose"] == "search"]
    yield Figure("a night with faults: it finished by itself after", minutes, "min", at_least=MINUTES)
    yield Figure("  line errors that the second daemon counted", sum(errors.values()))
    yield Figure("  results lost or changed", sum(not stored.startswith(snapshot) for snapshot in snapshots), at_most=0)
    yield Figure(
        "  individuals missing or scored twice", 12 * generations + len(searched) - 2 * len(set(searched)), at_most=0
    )
    yield Figure("  impossible fitness", sum(not 0 <= result["fitness"] <= 1 for result in results), at_most=0)
    for name, ((memory, files), (last_memory, last_files)) in usage.items():
        yield Figure(
            f"  growth of the {name}'s memory over the last two thirds", (last_memory - memory) / 1e6, "MB", at_most=2
        )
        yield Figure("    of its open files", last_files - files, at_most=0)


BENCHMARKS = (night,)
