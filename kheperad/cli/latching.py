"""`stop`, `estop` and `clear` with no daemon: they go to its state directory, where it and `kv` find them."""

import secrets
from pathlib import Path

from kheperad.host.stops import StoredStops, with_stop


def store_stop(state_dirs: list[Path], emergency: bool) -> str:
    """Returns what became of it, in words."""
    kept, problems = [], []
    for state_dir in state_dirs:
        stored = StoredStops(state_dir)
        try:
            state_dir.mkdir(parents=True, exist_ok=True)
            if emergency:
                stored.keep_estop(True)
            stored.keep_last(with_stop(stored.last(), secrets.token_hex(8)))
        except OSError as error:
            problems.append(f"It cannot be stored in {state_dir}: {error.strerror}.")
        else:
            kept.append(str(state_dir))
    what = "until `kheperactl clear`" if emergency else "against programs that are already running"
    return " ".join([f"The stop is stored in {' and '.join(kept)}, and holds {what}."] * bool(kept) + problems)


def clear_estop(state_dirs: list[Path]) -> list[Path]:
    """Returns those that held one."""
    latched = [state_dir for state_dir in state_dirs if StoredStops(state_dir).estopped()]
    for state_dir in latched:
        StoredStops(state_dir).keep_estop(False)
    return latched
