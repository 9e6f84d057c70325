"""The one exception that users are meant to read."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class KheperaError(Exception):
    """An error for users, which says what happened, where, and what to try. Commands print no traceback."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The text of an error about a name that is not among `known`, with the nearest one that is."""
    known = list(known)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {what} {name[:80]!r}.{hint} Known: {', '.join(known) or 'none'}."


def located(error: BaseException, file: str | None = None) -> KheperaError:
    """An exception in a user's code, with the last line of theirs that it passed: in `file`, or else in no library."""
    import sysconfig
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    ours = __file__.rpartition("/api/")[0] + "/", sysconfig.get_path("stdlib")
    theirs = [frame for frame in frames if frame.filename == file]
    theirs = theirs or [frame for frame in frames if not frame.filename.startswith(ours)][:1] or frames
    cause = str(error) if isinstance(error, KheperaError) else f"{type(error).__name__}: {error}"
    return KheperaError(f"{theirs[-1].filename}, line {theirs[-1].lineno}: {cause}")


@contextlib.contextmanager
def blaming() -> Iterator[None]:
    """Around a call into an extension."""
    try:
        yield
    except KheperaError:
        raise
    except Exception as error:
        raise located(error) from error
