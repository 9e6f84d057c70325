"""What the report of a transfer has that a run's has not."""

from dataclasses import dataclass

import msgspec

from kheperad.api import KheperaError, Source
from kheperad.api.settings import read_bytes
from kheperad.evolve.reports.sections import Section, Table
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.runs.journal import read_results
from kheperad.evolve.runs.progress import duration
from kheperad.evolve.transferring.directory import TransferDirectory
from kheperad.evolve.transferring.stages import Transferred


@dataclass(frozen=True)
class Outcome:
    champion: Source
    search: RunDirectory
    """The one that bred the champion."""
    others: list[RunDirectory]
    section: Section
    title: str


def outcome_of(transfer: TransferDirectory) -> Outcome | None:
    """None if the directory holds no transfer."""
    if not transfer.settings_file.is_file() or not (settings := transfer.settings()):
        return None
    champion = transfer.best()
    try:
        summary = msgspec.json.decode(read_bytes(transfer.summary_file), type=Transferred)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise KheperaError(f"{transfer.summary_file}: damaged: {error}.") from error
    winners = {one.genome for one in read_results(transfer.results_file, settings.check) if one.purpose == "champion"}
    searches = [transfer.search(number) for number in range(1, settings.searches + 1)]
    bred = max(searches, key=lambda search: any(one.genome in winners for one in search.results()))
    rows = [
        ("finalists", ", ".join(f"{fitness:.3f}" for fitness in summary.finalists)),
        *summary.champion.rows(),
        ("robot time", duration(summary.robot_s)),
    ]
    parts: list[str | Table] = [
        "The robot tried the finalists, and then tested the best of them in fresh trials.",
        Table(rows),
        summary.champion.conclusion(),
        f"The champion comes from {bred.path.name}. The rest of this page is about that simulated run, "
        "and the command at its end repeats that run alone.",
    ]
    others = [search for search in searches if search is not bred]
    title = f"{summary.name}, seed {summary.seed}, transferred to a robot"
    return Outcome(champion, bred, others, Section("On the robot", [*parts]), title)
