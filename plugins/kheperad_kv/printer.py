"""Prints from a thread, so that a pipe which nobody reads can hold up neither the loop nor a signal."""

import os
import queue
import threading

MOST_WAITING = 10_000


class Printer:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._texts: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._error: OSError | None = None
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()
        self.dropped = 0

    def print(self, text: str, droppable: bool = False) -> None:
        """Raises what an earlier write met, such as a closed pipe."""
        if self._error:
            raise self._error
        if droppable and self._texts.qsize() >= MOST_WAITING:
            self.dropped += 1
        else:
            self._texts.put(text)

    def close(self, timeout_s: float | None) -> None:
        self._texts.put(None)
        self._thread.join(timeout_s)
        if self._error:
            raise self._error

    def _write(self) -> None:
        try:
            while (text := self._texts.get()) is not None:
                data = f"{text}\n".encode(errors="backslashreplace")
                while data:
                    data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            self._error = error
