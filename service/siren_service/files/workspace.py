"""A scratch folder and a DuckDB of bounded memory, both gone when the command ends."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from siren_model.errors import InputError
from siren_service.files.options import FileOptions
from siren_service.scratch import scratch_folder

MEMORY_LIMIT = "256MB"
THREADS = 2  # each more would need its share of the memory


@dataclass(frozen=True)
class Workspace:
    db: duckdb.DuckDBPyConnection
    folder: Path
    options: FileOptions
    say: Callable[[str], None]  # tells the user what was understood
    files: list[tuple[str, str]] = field(default_factory=list)  # name, and what a row is called
    _numbers: Iterator[int] = field(default_factory=count)

    def new_path(self) -> Path:
        return self.folder / str(next(self._numbers))

    def all(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def one(self, sql: str) -> tuple[Any, ...]:
        return self.all(sql)[0]

    def pages(self, sql: str, size: int) -> Iterator[list[tuple[Any, ...]]]:
        with self.db.cursor() as cursor:
            cursor.execute(sql)
            while rows := cursor.fetchmany(size):
                yield rows


@contextmanager
def open_workspace(options: FileOptions, say: Callable[[str], None]) -> Iterator[Workspace]:
    with _interruptible(), scratch_folder() as folder:
        config: dict[str, Any] = {
            "memory_limit": MEMORY_LIMIT,
            "threads": THREADS,
            "temp_directory": str(folder / "spill"),
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=config) as db:
            db.execute("SET GLOBAL TimeZone = 'UTC'")
            # It draws on standard output, once a query has taken two seconds.
            db.execute(f"SET enable_progress_bar = {sys.stdout.isatty()}")
            try:
                yield Workspace(db, folder, options, say)
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                raise InputError(
                    f"no room to work in {folder} (TMPDIR moves it): {first_line(error)}"
                ) from error


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C and SIGTERM both unwind, so that no copy of the user's data is left behind."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        try:
            yield
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB passes on a KeyboardInterrupt
                raise KeyboardInterrupt from None
            raise


def literal(value: object) -> str:
    """Text as an SQL constant."""
    return "'" + str(value).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
