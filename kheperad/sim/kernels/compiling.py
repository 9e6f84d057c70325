"""Compiles a kernel once for this machine, and keeps it in the user's cache."""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types

from kheperad.host import paths
from kheperad.sim.kernels.cache import KernelCache
from kheperad.sim.kernels.vectors import BLOCK, OPTIONS
from kheperad.tasks import fingerprint

F = TypeVar("F", bound=Callable[..., Any])

STEP = types.none(types.float32[::1], BLOCK, BLOCK, BLOCK)
"""The signature of `step(constants, state, inputs, wheels)`. The last three have one column per robot. Inputs are
laid out as `kheperad.api.Inputs` says; wheels are left and right in mm/s."""


def kernel(signature: Any = None, allocates: bool = False) -> Callable[[F], F]:
    """A decorator that compiles a function. With no signature, that happens when it is first called."""

    def decorate(function: F) -> F:
        if function.__closure__ and signature is not None:
            # Machine code is found by name, and that of two closures of one function may come from the cache.
            function.__qualname__ += "_" + fingerprint.of_code(function)[:16]
        compiled: Any = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS | {"_nrt": allocates})(function)
        before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _folder()  # or numba writes beside the source
        try:
            compiled._cache = KernelCache(function, Path(_folder()))
        finally:
            numba.config.CACHE_DIR = before
        if signature is not None:
            compiled.compile(signature)
            compiled.disable_compile()
        return cast(F, compiled)

    return decorate


def note(name: str) -> Path:
    """A file beside the kernels, whose presence says something about one."""
    return Path(_folder(), name)


@functools.cache
def _folder() -> str:
    """Named after the files whose operators and types a kernel may use without naming them."""
    here = Path(__file__).parent
    texts = [source.read_bytes() for source in (here.parent.parent / "lanes.py", *sorted(here.glob("*.py")))]
    digest = hashlib.sha256(b"".join([*texts, f"{here}{sys.version}{numba.__version__}".encode()]))
    folder = paths.cache_dir() / f"kernels-{digest.hexdigest()[:12]}"
    if not folder.exists():
        print("Compiling for this machine. This takes some seconds, and happens once.", file=sys.stderr, flush=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return tempfile.mkdtemp(prefix="kheperad-")
    return os.fspath(folder)
