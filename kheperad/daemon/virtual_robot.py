"""`sim://`: starts the virtual robot as a child process."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from urllib.parse import parse_qsl

import msgspec

from kheperad.api.driver import Setup
from kheperad.api.errors import KheperaError


@contextlib.asynccontextmanager
async def virtual_robot(url: str, setup: Setup) -> AsyncIterator[str]:
    """Yields its device. The URL's query holds flags of `khepera-sim`, as in `sim://?seed=3&lockstep`."""
    start, _, words = url.partition("?")
    if start.removeprefix("sim://").strip("/"):
        raise KheperaError(f"{url}: a virtual robot's flags follow a question mark, as in sim://?seed=3.")
    query = parse_qsl(words, keep_blank_values=True)
    described = setup.camera if isinstance(setup.camera, str) else msgspec.json.encode(setup.camera).decode()
    flags = [
        f"--model={setup.model}",
        f"--camera={described}",
        *[f"--floor-channel={setup.floor_channel}"] * (setup.floor_channel is not None),
        *(f"--{k}={v}" if v else f"--{k}" for k, v in query),
    ]
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "kheperad.virtual.main", "--json", "--stdin", *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl+C must not take the robot away before it has been stopped
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
    )
    assert process.stdin and process.stdout
    try:
        ready = msgspec.json.decode(await asyncio.to_thread(process.stdout.readline) or b"{}")
        if "device" not in ready:
            raise KheperaError(f"{url}: the virtual robot did not start.")
        yield ready["device"]
    finally:
        process.stdin.close()
        process.terminate()
        await asyncio.to_thread(process.wait)
        process.stdout.close()
