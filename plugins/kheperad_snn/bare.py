"""Genomes that are bare bits, as text or packed."""

import functools
import re

from kheperad.api import OPTICS, KheperaError, Source, convert, unknown
from kheperad.api.genome_file import GenomeFile
from kheperad_snn.network import Network
from kheperad_snn.presets import PRESETS

BARE_DEFAULT = "proximity-explicit"
_BOM = b"\xef\xbb\xbf"


@functools.cache
def _network(preset: str) -> Network:
    return convert({k: v for k, v in PRESETS[preset]["controller"].items() if k != "plugin"}, Network, preset)


def _is_bit_text(data: bytes) -> bool:
    """A few stray characters are a slip to point out, not another kind of file."""
    marks = b"".join(data.removeprefix(_BOM).split())
    return bool(marks) and len(marks.translate(None, b"01")) <= len(marks) // 10


def _is_packed(data: bytes) -> bool:
    lines_of_text = data.isascii() and len(data.splitlines()) > 2 and b"".join(data.split()).decode().isprintable()
    return bool(data.strip()) and not lines_of_text and any(len(data) * 8 == _network(p).bits for p in PRESETS)


def recognises(data: bytes) -> bool:
    return _is_bit_text(data) or _is_packed(data)


def read(source: Source) -> GenomeFile:
    if source.preset is not None and source.preset not in PRESETS:
        raise KheperaError(f"{source.name}: {unknown('preset', source.preset, PRESETS)}")
    try:
        return _bare(source.data or b"", source.preset)
    except KheperaError as error:
        raise KheperaError(f"{source.name}: {error}") from error


def _bare(data: bytes, preset: str | None) -> GenomeFile:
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
    return GenomeFile(
        _network(preset).table(),
        OPTICS.get(tables["robot"]["camera"]),
        bits,
        origin={"experiment": tables},
    )


def _text_bits(data: bytes) -> str:
    text = data.decode(errors="replace")
    if stray := re.search(r"[^01\s]", text):
        lines = (text[: stray.start()] + "?").splitlines()
        raise KheperaError(f"line {len(lines)}, column {len(lines[-1])}: {stray[0]!r} is not a bit.")
    return "".join(text.split())
