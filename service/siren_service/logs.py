"""One JSON object a line, on standard error."""

import asyncio
import logging
import sys
import traceback
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
log = logging.getLogger("siren")


def log_line(level: str, message: str, fields: dict[str, Any]) -> bytes:
    return orjson.dumps({"time": datetime.now(UTC), "level": level, "message": message, **fields})


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"request_id": known} if (known := request_id.get()) else {}
        if record.exc_info:
            fields["traceback"] = "".join(traceback.format_exception(record.exc_info[1]))
        return log_line(record.levelname.lower(), record.getMessage(), fields).decode()


class AccessLog:
    """A line for each request. They are written many at a time, which `logging` cannot do."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def add(self, method: str, route: str, status: int, seconds: float) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(0.05, self.flush)
        fields = {
            "request_id": request_id.get(),
            "method": method,
            "route": route,
            "status": status,
            "ms": round(seconds * 1000, 2),
        }
        self._lines.append(log_line("info" if status < 500 else "error", "request", fields))

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        # Writes of up to 4 KiB reach a pipe whole, so workers do not split each other's lines.
        with suppress(OSError):
            for start in range(0, len(lines), 15):
                sys.stderr.write(b"\n".join([*lines[start : start + 15], b""]).decode())


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(logging.INFO)
