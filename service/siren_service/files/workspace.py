"""A scratch folder and a DuckDB of bounded memory, both gone when the command ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb

from siren_model.errors import InputError
from siren_service.files.cells import literal
from siren_service.files.options import FileOptions
from siren_service.scratch import scratch_folder

_CONFIG: dict[str, Any] = {
    "memory_limit": "256MB",
    "threads": 2,  # each more would need its share of the memory
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}


@dataclass(frozen=True)
class Workspace:
    db: duckdb.DuckDBPyConnection
    folder: Path
    options: FileOptions
    say: Callable[[str], None]  # tells the user what was understood
    files: list[tuple[str, str]] = field(default_factory=list)  # name, and what a row is called

    def new_path(self) -> Path:
        return self.folder / uuid4().hex

    def all(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def one(self, sql: str) -> tuple[Any, ...]:
        return self.all(sql)[0]

    def rows(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """A few at a time, and from any thread."""
        with self.db.cursor() as cursor:
            cursor.execute(sql)
            while rows := cursor.fetchmany(2_048):
                yield from rows


@contextmanager
def open_workspace(options: FileOptions, say: Callable[[str], None]) -> Iterator[Workspace]:
    with scratch_folder() as folder, duckdb.connect(config=_CONFIG) as db:
        db.execute(f"SET temp_directory = {literal(folder / 'spill')}; SET GLOBAL TimeZone = 'UTC'")
        # It draws on standard output, once a query has taken two seconds.
        db.execute(f"SET enable_progress_bar = {sys.stdout.isatty()}")
        try:
            yield Workspace(db, folder, options, say)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = first_line(error)
            raise InputError(f"no room to work in {folder} (TMPDIR moves it): {cause}") from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB passes on a KeyboardInterrupt
                raise KeyboardInterrupt from None
            raise


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
