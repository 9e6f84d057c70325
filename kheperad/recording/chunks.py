"""Finds the chunks of an MCAP file by their looks. The library follows lengths, and cannot get past a damaged one."""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Chunk

MAGIC = b"\x89MCAP0\r\n"
MOST_CHUNK_BYTES = 2**24
DAMAGED, CUT_SHORT = "a damaged stretch is left out", "it is cut short"

_RECORD = struct.Struct("<BQ")
_ZSTD = b"\x04\0\0\0zstd"
# The opcode and length; two times, a size and a checksum; the compression; the length of the data.
_CHUNK = re.compile(rb"\x06(.{3})\0{5}.{28}(?:\x04\0{3}zstd|\x03\0{3}lz4|\0{4})(.{3})\0{5}", re.DOTALL)
_BETWEEN_CHUNKS = frozenset(Opcode) - {Opcode.CHUNK, Opcode.DATA_END}


def _past_other_records(data: mmap.mmap, at: int, end: int) -> int:
    """A chunk whose opcode is damaged looks like another record, but for its compression."""
    while at + _RECORD.size <= end:
        opcode, length = _RECORD.unpack_from(data, at)
        after = at + _RECORD.size + length
        if opcode not in _BETWEEN_CHUNKS or after > end or data[at + 37 : min(at + 45, after)] == _ZSTD:
            break
        at = after
    return at


def chunk_at(file: BinaryIO, offset: int) -> Chunk:
    file.seek(offset)
    _, length = _RECORD.unpack(file.read(_RECORD.size))
    chunk: Chunk = Chunk.read(ReadDataStream(io.BytesIO(file.read(min(length, MOST_CHUNK_BYTES)))))
    return chunk


def chunks(data: mmap.mmap) -> Iterator[tuple[int, Chunk] | str]:
    """Each chunk, unchecked, after its offset. Also words for what lies between them and should not."""
    read = searched = len(MAGIC)
    while found := _CHUNK.search(data, searched):
        length, data_length = (int.from_bytes(group, "little") for group in found.groups())
        body = found.start() + _RECORD.size
        if not body + length == found.end() + data_length <= len(data) or not data_length:
            searched = found.start() + 1
            continue
        if _past_other_records(data, read, found.start()) != found.start():
            yield DAMAGED
        read = searched = body + length
        yield found.start(), Chunk.read(ReadDataStream(io.BytesIO(data[body:read])))
        data.madvise(mmap.MADV_DONTNEED)  # or a night's file would stay in memory
    end = _past_other_records(data, read, len(data))
    if data[-len(MAGIC) :] != MAGIC:
        yield CUT_SHORT
    elif data[end : end + 1] != bytes([Opcode.DATA_END]):
        yield DAMAGED
