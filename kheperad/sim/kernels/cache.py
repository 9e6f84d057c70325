"""Compiled kernels on disk. numba's own cache notices neither a changed constant elsewhere nor damaged code."""

import contextlib
import hashlib
import pickle
from pathlib import Path
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys

from kheperad.tasks import fingerprint


class _Files:
    """One for each compiled form, named after all that went into it. It begins with its SHA-256."""

    def __init__(self, folder: Path, function: Any) -> None:
        self._folder, self._function = folder, function

    def _path(self, key: Any) -> Path:
        signature, machine, *_ = key
        made_of = f"{signature}{machine}{fingerprint.of_code(self._function)}"
        return self._folder / f"{self._function.__name__}-{hashlib.sha256(made_of.encode()).hexdigest()[:24]}.kernel"

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        return pickle.loads(stored[32:]) if hashlib.sha256(stored[32:]).digest() == stored[:32] else None

    def save(self, key: Any, compiled: Any) -> None:
        data = serialize.dumps(compiled)
        with contextlib.suppress(OSError):  # it runs all the same, and a file that is cut short fails its checksum
            self._path(key).write_bytes(hashlib.sha256(data).digest() + data)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any, folder: Path) -> None:
        super().__init__(function)
        self._cache_file: Any = _Files(folder, function)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile, which takes as long as importing numba itself."""
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)
