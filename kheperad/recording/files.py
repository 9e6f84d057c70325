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
from kheperad.recording.chunks import DAMAGED, MOST_CHUNK_BYTES, chunks
from kheperad.recording.gaps import Gaps
from kheperad.rpc.messages import Frame

T = TypeVar("T")

FORMAT = "1"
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
        schema = msgspec.json.schema(Frame)
        schema = schema["$defs"]["Frame"] | {"$defs": schema["$defs"]}  # viewers want an object at the root
        schema_id = self._writer.register_schema("kheperad.Frame", "jsonschema", msgspec.json.encode(schema))
        self._channel = self._writer.register_channel(TOPIC, "json", schema_id)
        self._stamp = msgspec.json.Decoder(_Stamp).decode
        self._flushed = 0.0
        self.frames = 0
        self.gaps = Gaps()

    def add(self, frame: bytes) -> str | None:
        """Returns what is missing before it."""
        stamp = self._stamp(frame)
        self._writer.add_message(self._channel, time_ns := int(stamp.time * 1e9), frame, time_ns, stamp.tick % 2**32)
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
        self.damage, self.gaps, self._read = [], Gaps(), 0
        decode = msgspec.json.Decoder(kind).decode
        for chunk in self._chunks():
            try:
                if not 0 <= chunk.uncompressed_size <= MOST_CHUNK_BYTES:
                    raise ValueError
                messages = [record for record in breakup_chunk(chunk, validate_crc=True) if isinstance(record, Message)]
                frames = [decode(message.data) for message in messages]
            except Exception:  # the library lets through whatever its decompressors raise
                self._note(DAMAGED)
                continue
            for message in messages:
                if missing := self.gaps.before(message.sequence, message.log_time / 1e9):
                    self.damage.append(f"{self.path}: {missing}.")
            self._read += len(frames)
            yield from frames

    def _chunks(self) -> Iterator[Chunk]:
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
        if (found := metadata.metadata.get("format")) != FORMAT:
            raise KheperaError(f"{self.path}: has format {found}, and this release reads {FORMAT}.")
        with contextlib.suppress(msgspec.DecodeError):
            self.robot = msgspec.json.decode(metadata.metadata.get("robot", ""), type=Robot | None)
        return True

    def _note(self, what: str) -> None:
        if (note := f"{self.path}: after {self._read} frames {what}.") not in self.damage[-1:]:
            self.damage.append(note)
