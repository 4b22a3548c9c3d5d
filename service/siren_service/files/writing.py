"""CSV that a spreadsheet shows as text, and that the reader takes back unchanged."""

import csv
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from itertools import chain, islice
from types import SimpleNamespace
from typing import TextIO

from siren_service.files.cells import guard

LINES_PER_WRITE = 1_000  # the stream may be unbuffered


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Pass numbers as numbers: text that could be a formula gets an apostrophe in front."""
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(encoding="utf-8", newline="")
    lines: list[str] = []
    # Its own line end is cut off below: asked for \n, `csv` leaves a value with \r unquoted.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    safe = ([guard(c) if isinstance(c, str) else c for c in row] for row in chain([header], rows))
    while True:
        writer.writerows(islice(safe, LINES_PER_WRITE))
        if not lines:
            return
        stream.write("".join([line[:-2] + "\n" for line in lines]))
        lines.clear()
