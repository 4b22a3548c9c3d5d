"""CSV that a spreadsheet shows as text, and that the reader takes back unchanged."""

import csv
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from typing import TextIO

from siren_service.files.cells import guard


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Pass numbers as numbers: text that could be a formula gets an apostrophe in front."""
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(encoding="utf-8", newline="")
    writer = csv.writer(_UnixLines(stream))
    writer.writerow(header)
    writer.writerows([guard(c) if isinstance(c, str) else c for c in row] for row in rows)


class _UnixLines:
    """Asked for \\n alone, `csv` before Python 3.13 leaves a value with \\r unquoted."""

    def __init__(self, stream: TextIO) -> None:
        self._write = stream.write

    def write(self, line: str) -> None:
        self._write(line[:-2] + "\n")
