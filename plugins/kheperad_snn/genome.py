"""Genome files: `genome.bin`, and bare bits as text or packed."""

import functools
import re
import struct
import zlib
from typing import Any

import msgspec
from msgspec import Struct

from kheperad.api import OPTICS, KheperaError, Optics, Source, convert, unknown
from kheperad_snn.network import Network
from kheperad_snn.presets import PRESETS

MAGIC = b"\x89KHEPSNN"
VERSION = 1
HEADER = struct.Struct("<8sHI")  # magic, version, length of the JSON body
CHECKSUM = struct.Struct("<I")  # CRC-32 of all that comes before it
BARE_DEFAULT = "proximity-explicit"
_BOM = b"\xef\xbb\xbf"


class Genome(Struct, frozen=True, forbid_unknown_fields=True):
    network: Network
    optics: Optics | None
    bits: str
    origin: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if len(self.bits) != self.network.bits or self.bits.strip("01"):
            raise ValueError(f"its network takes {self.network.bits} bits, each 0 or 1")
        if (self.optics is None) != (self.network.input == "proximity"):
            raise ValueError("a genome has optics if, and only if, it uses the camera")
        if not isinstance(self.experiment, dict):
            raise ValueError("origin.experiment must be a table")

    @property
    def experiment(self) -> dict[str, Any]:
        tables: dict[str, Any] = self.origin.get("experiment", {})
        return tables


def write(genome: Genome) -> bytes:
    body = msgspec.json.encode(genome)
    data = HEADER.pack(MAGIC, VERSION, len(body)) + body
    return data + CHECKSUM.pack(zlib.crc32(data))


@functools.cache
def _network(preset: str) -> Network:
    return convert({k: v for k, v in PRESETS[preset]["controller"].items() if k != "plugin"}, Network, preset)


def _is_described(data: bytes) -> bool:
    """Its start may be cut short or damaged, and it is still ours to say so."""
    return bool(data) and (MAGIC.startswith(data[: len(MAGIC)]) or b'{"network":' in data[:40])


def _is_bit_text(data: bytes) -> bool:
    """A few stray characters are a slip to point out, not another kind of file."""
    marks = b"".join(data.removeprefix(_BOM).split())
    return bool(marks) and len(marks.translate(None, b"01")) <= len(marks) // 10


def _is_packed(data: bytes) -> bool:
    lines_of_text = data.isascii() and len(data.splitlines()) > 2 and b"".join(data.split()).decode().isprintable()
    return bool(data.strip()) and not lines_of_text and any(len(data) * 8 == _network(p).bits for p in PRESETS)


def recognises(data: bytes) -> bool:
    return _is_described(data) or _is_bit_text(data) or _is_packed(data)


def read(source: Source) -> Genome:
    if source.data is None:
        raise KheperaError(f"{source.name}: this plugin needs a genome file.")
    if source.preset is not None and source.preset not in PRESETS:
        raise KheperaError(f"{source.name}: {unknown('preset', source.preset, PRESETS)}")
    try:
        return _described(source.data) if _is_described(source.data) else _bare(source.data, source.preset)
    except KheperaError as error:
        raise KheperaError(f"{source.name}: {error}") from error


def _described(data: bytes) -> Genome:
    if len(data) < HEADER.size + CHECKSUM.size:
        raise KheperaError("the genome is cut short.")
    _, version, length = HEADER.unpack_from(data)
    if (whole := HEADER.size + length + CHECKSUM.size) != len(data):
        raise KheperaError(f"the genome is damaged or cut short: it has {len(data)} bytes and should have {whole}.")
    if CHECKSUM.pack(zlib.crc32(data[: -CHECKSUM.size])) != data[-CHECKSUM.size :]:
        raise KheperaError("the genome is damaged: its checksum does not match. Copy it again.")
    if version != VERSION:
        raise KheperaError(f"the genome has format {version}, and this release reads {VERSION}. Upgrade kheperad.")
    try:
        return msgspec.json.decode(data[HEADER.size : -CHECKSUM.size], type=Genome)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise KheperaError(f"the genome is not valid: {error}") from error


def _bare(data: bytes, preset: str | None) -> Genome:
    if _is_bit_text(data):
        bits = _text_bits(data.removeprefix(_BOM))
    elif preset is None and all(32 <= byte < 127 or byte in b"\t\r\n" for byte in data):
        raise KheperaError(
            "ambiguous: it is as long as a packed genome, but reads as text. If it is one, pass --preset."
        )
    else:
        bits = "".join(f"{byte:08b}" for byte in data)
    fitting = [name for name in PRESETS if _network(name).bits == len(bits)]
    preset = preset or (BARE_DEFAULT if BARE_DEFAULT in fitting else None)
    if preset is None or preset not in fitting:
        if not fitting:
            sizes = ", ".join(map(str, sorted({_network(name).bits for name in PRESETS})))
            raise KheperaError(f"{len(bits)} bits fit no preset. The presets take {sizes} bits.")
        cause = f"preset {preset} takes {_network(preset).bits} bits" if preset else "ambiguous"
        raise KheperaError(f"{cause}: for these {len(bits)} bits, pass --preset with one of {', '.join(fitting)}.")
    tables = PRESETS[preset]
    return Genome(_network(preset), OPTICS.get(tables["robot"]["camera"]), bits, {"experiment": tables})


def _text_bits(data: bytes) -> str:
    text = data.decode(errors="replace")
    if stray := re.search(r"[^01\s]", text):
        lines = (text[: stray.start()] + "?").splitlines()
        raise KheperaError(f"line {len(lines)}, column {len(lines[-1])}: {stray[0]!r} is not a bit.")
    return "".join(text.split())
