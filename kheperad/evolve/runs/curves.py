"""generations.csv, with a row for each generation."""

from pathlib import Path

from msgspec.structs import astuple

from kheperad.evolve.runs.progress import Generation
from kheperad.host.files import write_whole

HEADER = ",".join(Generation.__struct_fields__).encode() + b"\n"


class Curves:
    """The file is left as it is until `publish`, so a resume that is refused halfway loses no row."""

    def __init__(self, path: Path, text: bytes = HEADER) -> None:
        self._path, self.text, self._published = path, bytearray(text), 0

    def add(self, generation: Generation) -> None:
        self.text += ",".join("" if cell is None else str(cell) for cell in astuple(generation)).encode() + b"\n"

    def publish(self) -> None:
        if self._published:
            with self._path.open("ab") as file:
                file.write(self.text[self._published :])
        else:
            write_whole(self._path, bytes(self.text))
        self._published = len(self.text)
