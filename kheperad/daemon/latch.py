"""Keeps an emergency stop across restarts."""

import os
from pathlib import Path


class Latch:
    """The file's presence is the latch, so that neither a full disk nor damage to it frees the robot."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "estop.json"

    def is_set(self) -> bool:
        return self._path.exists()

    def store(self, estopped: bool) -> None:
        if estopped:
            self._path.write_text('{"version": 1, "estopped": true}\n')
        else:
            self._path.unlink(missing_ok=True)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
