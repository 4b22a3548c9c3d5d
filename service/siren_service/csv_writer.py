"""CSV that a spreadsheet shows as text, and that the reader takes back unchanged."""

import csv
import re
from collections.abc import Iterable, Sequence
from io import StringIO, TextIOWrapper
from itertools import batched, chain
from typing import TextIO

from siren_service.files.cells import NEEDS_GUARD

_needs_guard = re.compile(NEEDS_GUARD).search


def guard(text: str) -> str:
    return "'" + text if _needs_guard(text) else text


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Pass numbers as numbers: text that could be a formula gets an apostrophe in front."""
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(encoding="utf-8", newline="")
    safe = ([guard(c) if isinstance(c, str) else c for c in row] for row in chain([header], rows))
    for some in batched(safe, 1_000, strict=False):  # the stream may be unbuffered
        csv.writer(lines := StringIO(newline=""), lineterminator="\n").writerows(some)
        stream.write(lines.getvalue())
