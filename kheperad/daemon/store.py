"""What the daemon keeps across restarts: an emergency stop, and the robot's calibration."""

import os
from pathlib import Path

import msgspec

from kheperad.errors import KheperaError
from kheperad.files import write_whole
from kheperad.protocol.calibration import Calibration, check_fit
from kheperad.protocol.model import Model
from kheperad.settings import read_bytes


class Store:
    def __init__(self, state_dir: Path, model: Model) -> None:
        self._model = model
        self._estop, self._calibration = state_dir / "estop.json", state_dir / f"calibration-{model.name}.json"

    def estopped(self) -> bool:
        """The file's presence is the latch, so that neither a full disk nor damage to it frees the robot."""
        return self._estop.exists()

    def keep_estop(self, estopped: bool) -> None:
        if estopped:
            self._estop.write_text('{"version": 1, "estopped": true}\n')
        else:
            self._estop.unlink(missing_ok=True)
        folder = os.open(self._estop.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def calibration(self) -> Calibration | None:
        if not self._calibration.exists():
            return None
        try:
            calibration = msgspec.json.decode(read_bytes(self._calibration), type=Calibration)
            check_fit(calibration, self._model)
        except (msgspec.DecodeError, UnicodeDecodeError, KheperaError) as error:
            raise KheperaError(f"{self._calibration}: unusable: {error}. Remove it, and calibrate again.") from error
        return calibration

    def keep_calibration(self, calibration: Calibration | None) -> None:
        if calibration:
            write_whole(self._calibration, msgspec.json.encode(calibration) + b"\n", durable=True)
        else:
            self._calibration.unlink(missing_ok=True)
