"""The worker: the only process of the daemon that runs plugin code. Its standard input is a socket."""

import gc
import os
import socket
import traceback
from typing import Any

import msgspec

from kheperad.api import Controller, Needs, Physics, convert, registry
from kheperad.api.controller import checked_wheels
from kheperad.api.errors import KheperaError
from kheperad.daemon.safety.guardian import name_process
from kheperad.daemon.workers.jobs import LENGTH, Build, Job, Reply, Restart, Think, pack
from kheperad.host.processes import die_with_parent
from kheperad.robots.calibration import check_applied_once
from kheperad.rpc.messages import TopSpeed
from kheperad.tasks import supplied

MAX_RESULT_BYTES = 2**20
MOST_WARNINGS = 20
FEW_OBJECTS = 5000


class _Drawn(msgspec.Struct):
    """The telemetry that viewers draw."""

    spikes: dict[str, list[float]] = {}
    updates: float = 1
    motor_labels: dict[str, str] = {}
    activations: list[list[float | None]] = []
    probes: dict[str, dict[str, float | None]] = {}
    """JSON has null for a number that is not finite."""


def _plain(value: Any) -> Any:
    """Plugins tend to hand over numpy's arrays and scalars."""
    if not hasattr(value, "tolist"):
        raise KheperaError(f"its needs or telemetry hold a {type(value).__name__} where JSON cannot.")
    return value.tolist()


class Slots:
    """The controllers in one worker: one that was loaded, and the reset of an evaluation."""

    def __init__(self) -> None:
        self._slots: dict[str, tuple[Build, Controller]] = {}

    def do(self, job: Job) -> bytes:
        try:
            packed = pack(self._step(job) if isinstance(job, Think) else self._build(job))
            if len(packed) > MAX_RESULT_BYTES:
                raise KheperaError("its telemetry and snapshot are larger than 1 MiB.")
        except KheperaError as error:
            return pack(Reply(error=str(error)))
        except Exception as error:
            return pack(Reply(error=f"{type(error).__name__}: {error}", traceback=traceback.format_exc()))
        return packed

    def _build(self, job: Build | Restart) -> Reply:
        build = job if isinstance(job, Build) else self._slots[job.slot][0]
        controller = supplied.build(build.source, build.robot, job.seed)
        self._slots[job.slot] = build, controller
        result = Reply(needs=msgspec.convert(msgspec.to_builtins(controller.needs, enc_hook=_plain), Needs))
        if job is build:
            result.warnings = registry.remarks(build.source)[:MOST_WARNINGS]
            made_for = registry.experiment(build.source)
            if "proximity" in result.needs.sensors and not build.source.force:
                check_applied_once(convert(made_for.get("physics", {}), Physics, build.source.name), build.calibrated)
            top_speed = made_for.get("trial", {}).get("top_speed_mm_s")
            result.top_speed_mm_s = msgspec.convert(top_speed, TopSpeed | None)
        return result

    def _step(self, job: Think) -> Reply:
        controller = self._slots[job.slot][1]
        snapshot = controller.snapshot() if job.snapshot else None
        wheels = checked_wheels(controller.step(job.reading))
        if not job.telemetry:
            return Reply(wheels, snapshot=snapshot)
        # The loop passes it on as JSON, so anything else has to fail here.
        telemetry = msgspec.json.encode(dict(controller.telemetry()), enc_hook=_plain)
        try:
            msgspec.json.decode(telemetry, type=_Drawn)
        except msgspec.ValidationError as error:
            raise KheperaError(f"its telemetry has a shape that viewers cannot draw: {error}") from error
        return Reply(wheels, msgspec.json.decode(telemetry), snapshot)


def _collect_now() -> None:
    """A full collection walks all of numba. So that no tick pays for one, any large number of objects is frozen."""
    gc.collect()
    if len(gc.get_objects()) > FEW_OBJECTS:
        gc.unfreeze()
        gc.collect()
        gc.freeze()


def main() -> None:
    name_process("khepera-worker")
    die_with_parent()  # a hung controller never sees the socket close
    loop = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    registry.plugins()
    slots, decoder, stream = Slots(), msgspec.msgpack.Decoder(Job), loop.makefile("rb")
    while header := stream.read(LENGTH.size):
        job = decoder.decode(stream.read(*LENGTH.unpack(header)))
        result = slots.do(job)
        if isinstance(job, Build):
            _collect_now()
        loop.sendall(result)


if __name__ == "__main__":
    main()
