"""The one exception that users are meant to read."""

import difflib
from collections.abc import Iterable


class KheperaError(Exception):
    """Says what happened, where, and what to try. Commands print it without a traceback."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Word the complaint about a name that is not among `known`."""
    known = list(known)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {what} {name[:80]!r}.{hint} Known: {', '.join(known) or 'none'}."
