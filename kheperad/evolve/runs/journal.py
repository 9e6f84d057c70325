"""results.jsonl: a run's results, one per line, only ever appended to.

Each line ends with a checksum that goes on from the line before, and the first goes on from the run's
settings. So a changed, lost or moved line is noticed, and so are settings edited in mid-run.
"""

import itertools
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from kheperad.api.errors import KheperaError
from kheperad.evolve.scoring.rounds import Result, Round

BITS_IN_A_GROUP = 8
_TAIL = b',"check":"%08x"}\n'
_TAIL_BYTES = len(_TAIL % 0)
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(Result).decode


def _checked_lines(path: Path, check: int) -> Iterator[tuple[bytes, int]]:
    """A last line with no end was cut short by a crash, and does not count."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            check = zlib.crc32(line[:-_TAIL_BYTES], check)
            if line[-_TAIL_BYTES:] != _TAIL % check:
                cause = "damaged, or the settings in run.json were changed" if number == 1 else "damaged"
                raise KheperaError(
                    f"{path}, line {number}: {cause}. Nothing was overwritten. Restore it from a backup, or "
                    "delete that line and all after it, and they will be scored again."
                )
            yield line, check


def read_results(path: Path, check: int) -> Iterator[Result]:
    for line, _ in _checked_lines(path, check):
        result = _decode(line)
        result.genome = result.genome.replace(" ", "")
        yield result


def _in_groups(genomes: list[str]) -> list[str]:
    """Bits with spaces among them, or pandas would take them for one number. The genomes are equally long."""
    if not genomes or genomes[0].strip("01"):
        return genomes
    digits = np.frombuffer("".join(genomes).encode(), np.uint8).reshape(len(genomes), -1)
    size = min(BITS_IN_A_GROUP, max(1, digits.shape[1] - 1))
    spaces = [*range(size, digits.shape[1], size), digits.shape[1]]
    marks = np.array([ord(" ")] * (len(spaces) - 1) + [ord("\n")])
    return np.insert(digits, spaces, marks, axis=1).tobytes().decode().splitlines()


class Journal:
    def __init__(self, path: Path, check: int, durable: bool, groups_bits: bool = True) -> None:
        """With `durable`, each result is on the disk before the next individual starts."""
        self._check, self._durable, self._groups_bits = check, durable, groups_bits
        length = lines = 0
        for line, self._check in _checked_lines(path, check):
            length, lines = length + len(line), lines + 1
        os.truncate(path, length)
        self._file = path.open("ab")
        self._stored = itertools.groupby(itertools.islice(read_results(path, check), lines), lambda r: r.key)
        self._next = next(self._stored, None)
        self.lines = lines
        self.position = 0
        """How many lines are of the rounds so far."""

    @property
    def is_ahead(self) -> bool:
        """Whether it holds rounds that have not been asked for yet."""
        return self._next is not None

    def recall(self, round_: Round) -> list[Result]:
        """What is stored of a round. Rounds must be asked for in order."""
        found = []
        while self._next and self._next[0] <= round_.key:
            key, results = self._next[0], list(self._next[1])
            self._next, self.position = next(self._stored, None), self.position + len(results)
            found += results if key == round_.key else []
        return found

    def append(self, results: list[Result]) -> None:
        parts, genomes = [], [result.genome for result in results]
        for result, genome in zip(results, _in_groups(genomes) if self._groups_bits else genomes, strict=True):
            body = _encode(replace(result, genome=genome))[:-1]
            self._check = zlib.crc32(body, self._check)
            parts += [body, _TAIL % self._check]
        self._file.write(b"".join(parts))
        self._file.flush()
        self.position += len(results)
        if self._durable:
            self.sync()

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
