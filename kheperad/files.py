"""Writes files so that a crash cannot leave half of one."""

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
