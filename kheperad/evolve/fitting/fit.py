"""`khepera-evolve fit`: drives the robot or takes a recording, and writes the table and its picture."""

import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from kheperad.api import KheperaError, Physics
from kheperad.api.settings import convert
from kheperad.client import Client
from kheperad.evolve.fitting.log import read_log
from kheperad.evolve.fitting.measuring import measure
from kheperad.evolve.fitting.picture import picture
from kheperad.evolve.fitting.probing import LONGEST_S, SHORTEST_S, USUAL_S, probe
from kheperad.host.files import write_whole
from kheperad.recording.files import recording_to


class Fit(Struct, frozen=True):
    model: str
    physics: dict[str, Any]
    """The values that the data fix, as in the table."""
    unfixed: dict[str, str]
    """The others, each with the reason."""
    dead_sensors: list[int]
    residual_counts: float | None
    """Between the infrared readings and their fit, RMS."""
    robot_s: float
    notes: list[str]

    def findings(self) -> Iterator[str]:
        if self.dead_sensors:
            yield f"Dead infrared sensors, counted from 0: {', '.join(map(str, self.dead_sensors))}."
        if self.residual_counts is not None:
            yield f"The infrared readings lie {self.residual_counts:g} counts RMS from their fit."
        for reason in dict.fromkeys(self.unfixed.values()):
            names = ", ".join(name for name in self.unfixed if self.unfixed[name] == reason)
            yield f"The data cannot fix {names}: {reason}."
        yield from self.notes

    def table(self) -> str:
        def lines(values: dict[str, Any]) -> list[str]:
            return [f"{key} = {json.dumps(value)}" for key, value in values.items() if key != "proximity"]

        remarks = [f"Measured on a {self.model} in {self.robot_s:.0f} s of driving.", *self.findings()]
        ring = ["", "[physics.proximity]", *lines(self.physics["proximity"])] if "proximity" in self.physics else []
        comments = [f"# {' '.join(remark.split())}" for remark in remarks]
        return "\n".join([*comments, "", "[physics]", *lines(self.physics), *ring, ""])


def drive(
    socket: str | Path | None,
    recording: Path,
    seconds: float = USUAL_S,
    seed: int = 0,
    began: float | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> None:
    if not SHORTEST_S <= seconds <= LONGEST_S:
        raise KheperaError(f"the drive lasts from {SHORTEST_S:g} to {LONGEST_S:g} s, not {seconds:g}.")
    with Client(socket, began) as client:
        status = client.status()
        if not status.robot.bearings_deg:
            raise KheperaError(f"a {status.robot.model} has no infrared ring, which the drive steers by.")
        with recording_to(recording, status.robot) as recorder:
            try:
                probe(client, recorder, seconds, seed, say)
            finally:
                if not recorder.frames:
                    recording.unlink()


def fit(
    out: str | Path,
    socket: str | Path | None = None,
    recording: str | Path | None = None,
    *,
    seconds: float = USUAL_S,
    seed: int = 0,
    began: float | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> Fit:
    """Measure a robot's sensors and wheels, as a `[physics]` table.

    Writes `out`, and a picture beside it. With no `recording` it drives the robot, and records that there too.
    """
    out = Path(out)
    if out.suffix.lower() != ".toml" or out.exists() or out.with_suffix(".png").exists():
        cause = "must end in .toml" if out.suffix.lower() != ".toml" else "it or its picture already exists"
        raise KheperaError(f"{out}: {cause}. Choose another name.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if recording is None:
        drive(socket, recording := out.with_suffix(".mcap"), seconds, seed, began, say)
    say("fitting")
    found = measure(log := read_log(Path(recording)))
    convert(found.physics, Physics, f"{recording}: its fit")
    robot_s = round(len(log.commands) * log.robot.period_s, 1)
    result = Fit(log.robot.model, found.physics, found.unfixed, found.dead, found.residual, robot_s, log.notes)
    picture(found).savefig(image := io.BytesIO(), format="png", dpi=110)
    write_whole(out.with_suffix(".png"), image.getvalue())
    write_whole(out, result.table().encode())
    return result
