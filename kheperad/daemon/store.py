"""What the daemon keeps across restarts: the stops, and the robot's calibration."""

from pathlib import Path

import msgspec

from kheperad.api import Robot
from kheperad.api.errors import KheperaError
from kheperad.api.settings import read_bytes
from kheperad.host.files import write_whole
from kheperad.host.stops import StoredStops
from kheperad.robots.calibration import Calibration, check_fit


class Store(StoredStops):
    def __init__(self, state_dir: Path, robot: Robot) -> None:
        super().__init__(state_dir)
        self._robot = robot
        self._calibration = state_dir / f"calibration-{robot.model}.json"

    def calibration(self) -> Calibration | None:
        if not self._calibration.exists():
            return None
        try:
            calibration = msgspec.json.decode(read_bytes(self._calibration), type=Calibration)
            check_fit(calibration, self._robot)
        except (msgspec.DecodeError, UnicodeDecodeError, KheperaError) as error:
            raise KheperaError(f"{self._calibration}: unusable: {error}. Remove it, and calibrate again.") from error
        return calibration

    def keep_calibration(self, calibration: Calibration | None) -> None:
        if calibration:
            write_whole(self._calibration, msgspec.json.encode(calibration) + b"\n", durable=True)
        else:
            self._calibration.unlink(missing_ok=True)
