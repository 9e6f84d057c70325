"""The genome file, which names its plugin, and genomes as text. docs/formats.md has the bytes."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from binascii import b2a_base64
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from kheperad.api.controller import Source
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Bits, Encoding, Genome, Genomes, Space
from kheperad.api.robot import Optics, Robot

MAGIC = b"\x89KHEPSNN"
VERSION = 2
HEADER = struct.Struct("<8sHI")  # magic, version, length of the JSON body
CHECKSUM = struct.Struct("<I")  # CRC-32 of all that comes before it


def as_text(genomes: Genomes) -> list[str]:
    """Bits as `0` and `1`. Real numbers as little-endian float32, in base64."""
    if genomes.dtype.kind == "f":
        packed, size = genomes.astype("<f4").tobytes(), 4 * genomes.shape[1]
        return [b2a_base64(packed[at : at + size], newline=False).decode() for at in range(0, len(packed), size)]
    text, bits = (genomes.astype("uint8") + ord("0")).tobytes().decode(), genomes.shape[1]
    return [text[start : start + bits] for start in range(0, len(text), bits)]


def from_text(texts: Sequence[str], space: Space) -> Genomes:
    import numpy as np

    if isinstance(space, Bits):
        return np.frombuffer("".join(texts).encode(), np.uint8).reshape(len(texts), -1) - np.uint8(ord("0"))
    return np.frombuffer(bytearray().join(map(base64.b64decode, texts)), "<f4").reshape(len(texts), -1)


class GenomeFile(Struct, frozen=True, forbid_unknown_fields=True):
    network: dict[str, Any]
    """The plugin's parameters: an experiment's `[controller]` table."""
    optics: Optics | None
    """Of the camera, if it uses one."""
    bits: str | None = None
    reals: str | None = None
    plugin: str = "snn"
    model: str | None = None
    """The robot whose sensors it reads. None if it runs on any."""
    task_inputs: tuple[str, ...] = ()
    origin: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if (self.bits is None) == (self.reals is None) or (self.bits or "").strip("01"):
            raise ValueError("it must have either `reals`, or `bits` that are each 0 or 1")
        if self.reals is not None:
            packed = base64.b64decode(self.reals, validate=True)
            if len(packed) % 4 or not all(math.isfinite(value) for (value,) in struct.iter_unpack("<f", packed)):
                raise ValueError("`reals` must be finite numbers")
        if not isinstance(self.experiment, dict):
            raise ValueError("origin.experiment must be a table")

    @classmethod
    def of(
        cls, controller: dict[str, Any], encoding: Encoding, robot: Robot, genome: Genome, origin: dict[str, Any]
    ) -> GenomeFile:
        """`controller` is the experiment's table, with its `plugin`."""
        needs, is_bits = encoding.needs, isinstance(encoding.space, Bits)
        (text,) = as_text(genome.astype(encoding.space.dtype)[None])
        sees = not {"pixels", "brightest", "darkest"}.isdisjoint(needs.sensors)
        alike_on_all = {"pixels", "brightest", "darkest", "speeds", "counters", *robot.task_inputs}
        alike_on_all |= {"proximity", "ambient"} if needs.khepera_ring else set()
        return cls(
            network=dict(encoding.parameters or {key: value for key, value in controller.items() if key != "plugin"}),
            optics=robot.camera if sees else None,
            bits=text if is_bits else None,
            reals=None if is_bits else text,
            plugin=str(controller["plugin"]),
            model=None if alike_on_all.issuperset(needs.sensors) else robot.model,
            task_inputs=tuple(name for name in robot.task_inputs if name in needs.sensors),
            origin=origin,
        )

    @property
    def experiment(self) -> dict[str, Any]:
        tables: dict[str, Any] = self.origin.get("experiment", {})
        return tables

    def check_fit(self, robot: Robot) -> None:
        if self.model and self.model != robot.model:
            raise KheperaError(
                f"evolved for the sensors of a {self.model}, but this robot is a {robot.model}. "
                "Evolve it for this model, or pass --force."
            )
        if self.optics and robot.camera and not _same_view(self.optics, robot.camera):
            raise KheperaError(
                f"evolved for a camera of {self.optics}, but this one has {robot.camera}. "
                "Choose the right --camera, or pass --force."
            )

    def genome(self, space: Space) -> Genome:
        text, unit = (self.bits, "bits") if isinstance(space, Bits) else (self.reals, "real numbers")
        genome: Genome | None = from_text([text], space)[0] if text else None
        if genome is None or len(genome) != space.size:
            found = 0 if genome is None else len(genome)
            raise KheperaError(f"on this robot its network takes {space.size} {unit}, and the genome has {found}.")
        return genome

    def __bytes__(self) -> bytes:
        body = msgspec.json.encode(self)
        data = HEADER.pack(MAGIC, VERSION, len(body)) + body
        return data + CHECKSUM.pack(zlib.crc32(data))


def _same_view(a: Optics, b: Optics) -> bool:
    return math.isclose(a.fov_deg, b.fov_deg, rel_tol=0.01) and math.isclose(a.blur_deg, b.blur_deg, abs_tol=0.05)


def recognises(data: bytes) -> bool:
    return data.startswith(MAGIC)


def might_own(data: bytes) -> bool:
    """If no plugin recognises it: its start may be cut short or damaged, and it is still ours to say so."""
    return bool(data) and (MAGIC.startswith(data) or b'{"network":' in data[HEADER.size - 4 : 40])


def read(source: Source) -> GenomeFile:
    try:
        return _decoded(source.data or b"")
    except KheperaError as error:
        raise KheperaError(f"{source.name}: {error}") from error


def _decoded(data: bytes) -> GenomeFile:
    if len(data) < HEADER.size + CHECKSUM.size:
        raise KheperaError("the genome is cut short.")
    _, version, length = HEADER.unpack_from(data)
    if (whole := HEADER.size + length + CHECKSUM.size) != len(data):
        raise KheperaError(f"the genome is damaged or cut short: it has {len(data)} bytes and should have {whole}.")
    if CHECKSUM.pack(zlib.crc32(data[: -CHECKSUM.size])) != data[-CHECKSUM.size :]:
        raise KheperaError("the genome is damaged: its checksum does not match. Copy it again.")
    if not 1 <= version <= VERSION:
        raise KheperaError(
            f"the genome has format {version}, and this release reads up to {VERSION}. Upgrade kheperad."
        )
    try:
        return msgspec.json.decode(data[HEADER.size : -CHECKSUM.size], type=GenomeFile)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise KheperaError(f"the genome is not valid: {error}") from error
