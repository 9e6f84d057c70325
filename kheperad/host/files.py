"""Writes files that can be trusted: never half of one, and no formula where text was meant."""

import os
from pathlib import Path

UNFINISHED = ".part"


def write_whole(path: Path, data: bytes, durable: bool = False) -> None:
    with (part := path.with_name(path.name + UNFINISHED)).open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    part.replace(path)


def spreadsheet_text(text: str | None) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + text if text and text.lstrip()[:1] in ("=", "+", "-", "@") else text or ""
