"""One JSON object a line, on standard error."""

import logging
import sys
import traceback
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


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(logging.INFO)
