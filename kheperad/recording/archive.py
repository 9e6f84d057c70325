"""Saves the frames on standard input, then deletes the oldest such files until all fit a quota."""

import os
import sys
from pathlib import Path

from kheperad.api.errors import KheperaError
from kheperad.recording.files import recording_to


def archive(path: Path, quota_mb: float) -> None:
    path.parent.mkdir(exist_ok=True)
    try:
        with recording_to(path) as recorder:
            for frame in sys.stdin.buffer:
                recorder.add(frame.rstrip())
    except OSError:
        path.unlink(missing_ok=True)
        raise
    total = 0
    for saved in [path, *sorted(set(path.parent.glob("????????T??????Z-*.mcap")) - {path}, reverse=True)]:
        if (total := total + saved.stat().st_size) > quota_mb * 1e6:
            saved.unlink()
            if saved == path:
                raise KheperaError("it is larger than recordings_mb.")


if __name__ == "__main__":
    os.nice(10)
    try:
        archive(Path(sys.argv[1]), float(sys.argv[2]))
    except (OSError, KheperaError) as error:
        sys.exit(str(error))
