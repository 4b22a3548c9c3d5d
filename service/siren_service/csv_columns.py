"""CSV made from whole columns, for millions of rows.

A column is an array of UTF-8 cells, which NumPy pads with NULs to one width. No stored text holds
a NUL, so lines are the columns side by side with that padding taken out.
"""

import math
import re
import string
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from siren_model.arrays import Floats, Ints
from siren_service.csv_writer import guard

type Cells = NDArray[np.bytes_]

_DAY = 86_400  # seconds
_PLAIN = (string.ascii_letters + string.digits + "_.:/-\0").encode()
_needs_quotes = re.compile('[",\r\n]').search


class Texts(NamedTuple):
    stored: Cells  # to sort by
    spelled: Cells


def texts(values: Sequence[str]) -> Texts:
    joined = "\0".join(values).encode()
    stored = np.array(joined.split(b"\0"))
    if joined.translate(None, _PLAIN) or b"\0-" in b"\0" + joined:
        return Texts(stored, np.array(list(map(_text, values))))
    return Texts(stored, stored)


def number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def numbers(column: Floats) -> Cells:
    """Empty for NaN."""
    return _spell(column, number)


def times(microseconds: Floats) -> Cells:
    """ISO 8601 in UTC, with a fraction only where there is one. Empty for NaN."""
    whole, fractions = np.divmod(np.nan_to_num(microseconds).astype(np.int64), 10**6)
    days, seconds = np.divmod(whole, _DAY)
    cells = _side_by_side(
        _spell(days, lambda day: f"{date(1970, 1, 1) + timedelta(day)}T"),
        _clock_times()[seconds],
        _spell(fractions, lambda fraction: f".{fraction:06}Z" if fraction else "Z"),
    )
    cells[np.isnan(microseconds)] = b""
    return cells


def order_by(*keys: Cells | Floats | Ints) -> Ints:
    """The rows by the first key, then the next. Numbers are whole, and NaN comes first.

    As one key of bytes, rows that are nearly in order are sorted in one pass.
    """

    def as_bytes(key: NDArray[Any]) -> NDArray[Any]:
        if key.dtype.kind != "S":
            key = (np.nan_to_num(key, nan=-(2**62)).astype(np.int64) + 2**62).astype(">i8")
        return key

    return _side_by_side(*map(as_bytes, keys)).argsort(kind="stable")


def lines(columns: Sequence[Cells], order: Ints) -> str:
    comma, end = (np.full(len(order), mark) for mark in (b",", b"\n"))
    parts = [part for column in columns for part in (column, comma)]
    return _side_by_side(*parts[:-1], end)[order].tobytes().translate(None, b"\0").decode()


def _side_by_side(*columns: NDArray[Any]) -> Cells:
    rows = np.rec.fromarrays(list(columns))
    return np.asarray(rows).view(f"S{rows.itemsize}")


@lru_cache(2**18)
def _text(value: str) -> bytes:
    safe = guard(value)
    return ('"' + safe.replace('"', '""') + '"' if _needs_quotes(value) else safe).encode()


@cache
def _clock_times() -> Cells:
    """By second of the day."""
    sixty = [f"{each:02}" for each in range(60)]
    return np.array(list(map(":".join, product(sixty[:24], sixty, sixty))), np.bytes_)


def _spell(column: Floats | Ints, spelling: Callable[[Any], str]) -> Cells:
    """Each distinct value once."""
    distinct = np.unique(column)
    spelled = ["" if math.isnan(value) else spelling(value) for value in distinct.tolist()]
    cells: Cells = np.array(spelled, np.bytes_)[distinct.searchsorted(column)]
    return cells
