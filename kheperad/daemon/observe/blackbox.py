"""Keeps the last frames, and has them saved when something goes wrong."""

import asyncio
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import msgspec
import structlog

from kheperad.daemon.observe.counts import Counts
from kheperad.daemon.tick.controllers import KEYFRAME_S
from kheperad.rpc.messages import Frame, State

KEPT_S = 30.0 + KEYFRAME_S
"""So that 30 s of it can be replayed."""
MOST_BYTES = 8 * 2**20
AFTERMATH_S = 0.5
PAUSE_S = 2.0
"""After a save, so that a flapping link cannot keep the host busy."""
TROUBLE = (State.FAULT, State.DISCONNECTED, State.ESTOPPED)

log = structlog.get_logger()


class Blackbox:
    def __init__(self, folder: Path, quota_mb: float, counts: Counts) -> None:
        self._folder, self._quota_mb, self._counts = folder, quota_mb, counts
        self._frames: deque[tuple[float, bytes]] = deque()
        self._bytes = 0
        self._state = State.DISCONNECTED
        self._trouble: str | None = None
        self._hurry = asyncio.Event()
        self._saving: asyncio.Task[None] | None = None

    def frame(self, frame: Frame) -> None:
        now = asyncio.get_running_loop().time()
        self._frames.append((now, line := msgspec.json.encode(frame)))
        self._bytes += len(line)
        while self._frames[0][0] < now - KEPT_S or self._bytes > MOST_BYTES:
            self._bytes -= len(self._frames.popleft()[1])
        if frame.state in TROUBLE and self._state not in TROUBLE:
            self.save(frame.state)
        self._state = frame.state

    def save(self, trouble: str) -> None:
        self._trouble = self._trouble or trouble
        if self._quota_mb and (self._saving is None or self._saving.done()):
            self._saving = asyncio.create_task(self._save())

    async def close(self) -> None:
        self._hurry.set()
        if self._saving:
            await self._saving

    async def _wait(self, seconds: float) -> None:
        await asyncio.wait([hurried := asyncio.create_task(self._hurry.wait())], timeout=seconds)
        hurried.cancel()

    async def _save(self) -> None:
        """In a process of its own: this one has neither the time nor the libraries."""
        while self._trouble:
            await self._wait(AFTERMATH_S)
            stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
            path, self._trouble = self._folder / f"{stamp}-{self._trouble}.mcap", None
            words = [sys.executable, "-P", "-m", "kheperad.recording.archive", str(path), str(self._quota_mb)]
            frames = b"\n".join([line for _, line in self._frames])
            try:
                done = await asyncio.to_thread(
                    subprocess.run, words, input=frames, capture_output=True, timeout=60, start_new_session=True
                )
                problem = done.stderr.decode(errors="replace")[-200:].strip() if done.returncode else None
            except (OSError, subprocess.TimeoutExpired) as error:
                problem = str(error)
            if problem is None:
                log.info("saved the last 30 s", file=str(path))
            else:
                self._counts.dropped["recordings"] += 1
                log.error("could not save the last 30 s", reason=problem)
            await self._wait(PAUSE_S)
