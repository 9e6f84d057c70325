"""An MCAP file with one JSON message per frame, in checksummed chunks of about a second."""

import contextlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
from mcap.exceptions import EndOfFile
from mcap.records import Chunk, Header, Message, Metadata, Statistics
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import IndexType, Writer

from kheperad import __version__
from kheperad.errors import KheperaError
from kheperad.messages import Frame

T = TypeVar("T")

FORMAT = "1"
TOPIC = "/kheperad/frame"
FLUSH_S = 1.0
CHUNK_BYTES = 2**18
MOST_CHUNK_BYTES = 2**24


class _Stamp(msgspec.Struct):
    tick: int
    time: float


class Recorder:
    def __init__(self, file: BinaryIO) -> None:
        self._writer = Writer(file, CHUNK_BYTES, index_types=IndexType.CHUNK | IndexType.MESSAGE | IndexType.METADATA)
        self._writer.start(library=f"kheperad {__version__}")
        self._writer.add_metadata("kheperad", {"format": FORMAT})
        schema = msgspec.json.schema(Frame)
        schema = schema["$defs"]["Frame"] | {"$defs": schema["$defs"]}  # viewers want an object at the root
        schema_id = self._writer.register_schema("kheperad.Frame", "jsonschema", msgspec.json.encode(schema))
        self._channel = self._writer.register_channel(TOPIC, "json", schema_id)
        self._stamp = msgspec.json.Decoder(_Stamp).decode
        self._flushed = 0.0
        self.frames = 0

    def add(self, frame: bytes) -> None:
        stamp = self._stamp(frame)
        self._writer.add_message(self._channel, time_ns := int(stamp.time * 1e9), frame, time_ns, stamp.tick % 2**32)
        self.frames += 1
        if abs(stamp.time - self._flushed) >= FLUSH_S:
            self._writer.flush()  # type: ignore[no-untyped-call]
            self._flushed = stamp.time

    def close(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def recording_to(path: Path) -> Iterator[Recorder]:
    with created(path) as file, contextlib.closing(Recorder(file)) as recorder:
        yield recorder


def created(path: Path) -> BinaryIO:
    try:
        return path.open("xb")
    except FileExistsError as error:
        raise KheperaError(f"{path}: already exists. Choose another name.") from error


class Recording:
    """Yields all that is readable. What is not ends up in `damage`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.damage: list[str] = []
        self._read = 0

    def frames(self) -> Iterator[Frame]:
        return self.decoded(Frame)

    def decoded(self, kind: type[T]) -> Iterator[T]:
        """`kind` may have fewer fields than a frame, which is quicker."""
        self.damage, self._read = [], 0
        decode = msgspec.json.Decoder(kind).decode
        for chunk in self._chunks():
            try:
                if not 0 <= chunk.uncompressed_size <= MOST_CHUNK_BYTES:
                    raise ValueError
                frames = [decode(r.data) for r in breakup_chunk(chunk, validate_crc=True) if isinstance(r, Message)]
            except Exception:  # the library lets through whatever its decompressors raise
                self._note("a damaged stretch is left out")
                continue
            self._read += len(frames)
            yield from frames

    def _chunks(self) -> Iterator[Chunk]:
        with self.path.open("rb") as file:
            records = StreamReader(file, emit_chunks=True, record_size_limit=MOST_CHUNK_BYTES).records
            try:
                header, metadata = next(records), next(records)
            except Exception as error:
                raise KheperaError(f"{self.path}: not a recording, or damaged at its very start.") from error
            if not (isinstance(header, Header) and isinstance(metadata, Metadata) and metadata.name == "kheperad"):
                raise KheperaError(f"{self.path}: an MCAP file, but not one that kheperad recorded.")
            if (found := metadata.metadata.get("format")) != FORMAT:
                raise KheperaError(f"{self.path}: has format {found}, and this release reads {FORMAT}.")
            try:
                found_chunks = 0
                for record in records:  # the library passes over a record whose type is damaged
                    if isinstance(record, Chunk):
                        found_chunks += 1
                        yield record
                    elif isinstance(record, Statistics) and record.chunk_count > found_chunks:
                        self.damage.append(f"{self.path}: a damaged stretch is left out.")
            except (EndOfFile, struct.error):
                self._note("it is cut short")
            except Exception:
                self._note("the rest is damaged")

    def _note(self, what: str) -> None:
        self.damage.append(f"{self.path}: after {self._read} frames {what}.")
