"""An MCAP file with one JSON message per frame, in checksummed chunks of about a second."""

import contextlib
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
from mcap.records import Chunk, Header, Message, Metadata
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import IndexType, Writer

from kheperad import __version__
from kheperad.api import KheperaError, Robot
from kheperad.recording import plain
from kheperad.recording.chunks import DAMAGED, MOST_CHUNK_BYTES, chunk_at, chunks
from kheperad.recording.gaps import Gaps
from kheperad.rpc.messages import Frame

T = TypeVar("T", bound=msgspec.Struct)

FORMAT = "2"
READABLE = ("1", FORMAT)
TOPIC = "/kheperad/frame"
FLUSH_S = 1.0
CHUNK_BYTES = 2**18


class _Stamp(msgspec.Struct):
    tick: int
    time: float


class Recorder:
    def __init__(self, file: BinaryIO, robot: Robot | None = None) -> None:
        self._writer = Writer(file, CHUNK_BYTES, index_types=IndexType.CHUNK | IndexType.MESSAGE | IndexType.METADATA)
        self._writer.start(library=f"kheperad {__version__}")
        self._writer.add_metadata("kheperad", {"format": FORMAT, "robot": msgspec.json.encode(robot).decode()})
        schema_id = self._writer.register_schema("kheperad.Frame", "jsonschema", msgspec.json.encode(plain.schema()))
        self._channel = self._writer.register_channel(TOPIC, "json", schema_id)
        self._stamp = msgspec.json.Decoder(_Stamp).decode
        self._flushed = 0.0
        self.frames = 0
        self.gaps = Gaps()

    def add(self, frame: bytes) -> str | None:
        """Returns what is missing before it."""
        stamp, data = self._stamp(frame), plain.stored(frame)
        self._writer.add_message(self._channel, time_ns := int(stamp.time * 1e9), data, time_ns, stamp.tick % 2**32)
        self.frames += 1
        if abs(stamp.time - self._flushed) >= FLUSH_S:
            self._writer.flush()  # type: ignore[no-untyped-call]
            self._flushed = stamp.time
        return self.gaps.before(stamp.tick, stamp.time)

    def close(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def recording_to(path: Path, robot: Robot | None = None) -> Iterator[Recorder]:
    with created(path) as file, contextlib.closing(Recorder(file, robot)) as recorder:
        yield recorder


def created(path: Path) -> BinaryIO:
    try:
        return path.open("xb")
    except FileExistsError as error:
        raise KheperaError(f"{path}: already exists. Choose another name.") from error


def _messages(chunk: Chunk) -> list[Message]:
    if not 0 <= chunk.uncompressed_size <= MOST_CHUNK_BYTES:
        raise ValueError
    return [record for record in breakup_chunk(chunk, validate_crc=True) if isinstance(record, Message)]


def _decode(message: bytes, kind: type[T]) -> T:
    """The message shows its own format, since a header may be damaged."""
    return msgspec.json.decode(plain.restored(message, kind.__struct_fields__), type=kind)


class Recording:
    """Yields all that is readable. What is not, or was never recorded, ends up in `damage`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.damage: list[str] = []
        self.gaps = Gaps()
        self.robot: Robot | None = None
        """Once it is read, if it names one outside its keyframes."""
        self._read = 0

    def frames(self) -> Iterator[Frame]:
        return self.decoded(Frame)

    def decoded(self, kind: type[T]) -> Iterator[T]:
        """`kind` may have fewer fields than a frame, which is quicker."""
        for _, frames in self.by_chunk(kind):
            yield from frames

    def by_chunk(self, kind: type[T]) -> Iterator[tuple[int, list[T]]]:
        """With each chunk's offset, for `chunk_at`."""
        self.damage, self.gaps, self._read = [], Gaps(), 0
        for offset, chunk in self._chunks():
            try:
                messages = _messages(chunk)
                frames = [_decode(message.data, kind) for message in messages]
            except Exception:  # the library lets through whatever its decompressors raise
                self._note(DAMAGED)
                continue
            for message in messages:
                if missing := self.gaps.before(message.sequence, message.log_time / 1e9):
                    self.damage.append(f"{self.path}: {missing}.")
            self._read += len(frames)
            yield offset, frames

    def chunk_at(self, offset: int, kind: type[T]) -> list[T]:
        try:
            with self.path.open("rb") as file:
                return [_decode(message.data, kind) for message in _messages(chunk_at(file, offset))]
        except Exception as error:
            raise KheperaError(
                f"{self.path}: it is damaged here, or was moved or changed since it was read."
            ) from error

    def _chunks(self) -> Iterator[tuple[int, Chunk]]:
        with self.path.open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise KheperaError(f"{self.path}: not a recording, since it is empty or no regular file.")
            known = self._has_header(file)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if not known:
                    self._note(DAMAGED)
                for found in chunks(data):
                    if isinstance(found, str):
                        self._note(found)
                    else:
                        yield found
        if not known and not self._read:
            raise KheperaError(f"{self.path}: not a recording, or damaged throughout.")

    def _has_header(self, file: BinaryIO) -> bool:
        records = StreamReader(file, emit_chunks=True, record_size_limit=MOST_CHUNK_BYTES).records
        try:
            header, metadata = next(records), next(records)
        except Exception:
            return False
        if not (isinstance(header, Header) and isinstance(metadata, Metadata) and metadata.name == "kheperad"):
            raise KheperaError(f"{self.path}: an MCAP file, but not one that kheperad recorded.")
        if (found := metadata.metadata.get("format")) not in READABLE:
            raise KheperaError(f"{self.path}: has format {found}, and this release reads up to {FORMAT}.")
        with contextlib.suppress(msgspec.DecodeError):
            self.robot = msgspec.json.decode(metadata.metadata.get("robot", ""), type=Robot | None)
        return True

    def _note(self, what: str) -> None:
        if (note := f"{self.path}: after {self._read} frames {what}.") not in self.damage[-1:]:
            self.damage.append(note)
