"""Logging that never blocks the loop: a bounded queue, and a thread that empties it."""

import contextlib
import logging
import os
import queue
import threading
from collections.abc import Callable, Iterator

import structlog

MAX_QUEUED_LINES = 1000
MAX_LINE_CHARACTERS = 16_000


class _Sink(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[str | None] = queue.Queue(MAX_QUEUED_LINES)
        self.on_drop: Callable[[], None] = lambda: None

    def msg(self, line: str) -> None:
        try:
            self.lines.put_nowait(line[:MAX_LINE_CHARACTERS])
        except queue.Full:
            self.on_drop()

    debug = info = warning = error = critical = msg

    def emit(self, record: logging.LogRecord) -> None:
        """asyncio's own complaints."""
        structlog.get_logger().error(self.format(record), logger=record.name)

    def drain(self) -> None:
        while (line := self.lines.get()) is not None:
            try:
                os.write(2, f"{line}\n".encode(errors="backslashreplace"))
            except OSError:
                self.on_drop()


@contextlib.contextmanager
def logging_to_stderr(as_json: bool, level: int = logging.INFO) -> Iterator[_Sink]:
    sink = _Sink()
    # Both renderers quote and escape values, so users' text cannot forge a line.
    plain = structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"])
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer() if as_json else plain,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: sink,
    )
    logging.getLogger("asyncio").addHandler(sink)
    thread = threading.Thread(target=sink.drain, daemon=True)
    thread.start()
    try:
        yield sink
    finally:
        logging.getLogger("asyncio").removeHandler(sink)
        with contextlib.suppress(queue.Full):
            sink.lines.put_nowait(None)
        thread.join(0.5)
