"""What is stored, as CSV on standard output. Notes on how to restore it go to standard error."""

import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import cache, lru_cache
from itertools import product

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection

from siren_model.arrays import Floats, Ints
from siren_service.attributes import Value
from siren_service.csv_writer import guard, write_csv
from siren_service.files.cells import EMPTY_WORDS, SPACES, TRUTHS, is_time, key
from siren_service.files.forms import EXPORTED, NO_CATEGORY, USER_IDS
from siren_service.settings import ServiceSettings
from siren_service.store import kinds
from siren_service.store.catalogue import attribute_types
from siren_service.store.export import Texts, all_items, event_pages, rating_pages
from siren_service.store.scale import stated_scale

type Cells = NDArray[np.object_]  # of str

_DAY = 86_400 * 10**6
_needs_quotes = re.compile('[",\r\n]').search
_is_odd_category = re.compile(f"[|]|^[{{[{SPACES}]|[{SPACES}]$").search


def export_ratings(connection: Connection, settings: ServiceSettings) -> None:
    write_csv(sys.stdout, ("user_id", "item_id", "rating", "timestamp"), [])
    for (users, items), (ratings, times), order in rating_pages(connection):
        _write([_texts(users), _texts(items), _numbers(ratings), *_times(times, "\n")], order)
    if scale := stated_scale(connection, settings):
        low, high, threshold = map(_number, (scale.low, scale.high, scale.like_above))
        _note(f"--scale {low}:{high} --like-above {threshold}")


def export_events(connection: Connection) -> None:
    header = ("user_id", "item_id", "event", "timestamp", "count", "value", "event_id")
    write_csv(sys.stdout, header, [])
    for (*names, event_ids), (times, counts, values), order in event_pages(connection):
        amounts = [_numbers(counts), _numbers(values)]
        _write([*map(_texts, names), *_times(times), *amounts, _texts(event_ids, "\n")], order)
    if own := kinds.read_stored(connection):
        _note(f'SIREN_EVENTS="{" ".join(f"{name}={base}" for name, base in sorted(own.items()))}"')


def export_items(connection: Connection) -> None:
    types, has_description = attribute_types(connection), False
    unclear: Counter[str] = Counter()
    present: Counter[str] = Counter()
    for item in all_items(connection):
        has_description = has_description or bool(item.description)
        present.update(item.attributes.keys())
        unclear.update(name for name, value in item.attributes.items() if _is_unclear(value))
    # A name carries its type only where an import might take the column for something else.
    typed = {name for name in types if ":" in name or key(name) in USER_IDS}
    typed |= {n for n, kind in types.items() if kind == "text" and unclear[n] > present[n] / 20}
    names = [f"{name}:{kind}" if name in typed else name for name, kind in types.items()]
    described = ["description"] if has_description or types else []
    rows = (
        [item.item_id, item.title, _categories(item.categories, described), _cell(item.available)]
        + [item.description for _ in described]
        + [_cell(item.attributes.get(name)) for name in types]
        for item in all_items(connection)
    )
    write_csv(sys.stdout, [*EXPORTED, *described, *names], rows)


def _is_unclear(value: Value) -> bool:
    """Text that could pass for another type."""
    return isinstance(value, str) and (
        not value[:1].isalpha()
        or "|" in value
        or bool(is_time(value))
        or value.lower() in (*TRUTHS, *EMPTY_WORDS)
    )


def _categories(names: Sequence[str], more_columns: Sequence[str]) -> object:
    """As a|b, or as a JSON array where that would not read back the same."""
    is_plain = not any(_is_odd_category(name) or name == NO_CATEGORY for name in names)
    # Under the plain header alone, an import knows that a comma separates nothing.
    is_unclear = more_columns and re.search("[,;]", "".join(names))
    return "|".join(names) if is_plain and not is_unclear else _cell(list(names))


def _cell(value: Value | None) -> object:
    return orjson.dumps(value).decode() if isinstance(value, bool | list) else value


# The rest spell whole columns, each distinct value once, with the separator that follows it.
def _texts(column: Texts, end: str = ",") -> Cells:
    spelled = [_text(value) + end for value in column.distinct]
    cells: Cells = np.array(spelled, object)[column.codes]
    return cells


@lru_cache(2**18)
def _text(value: str) -> str:
    return '"' + guard(value).replace('"', '""') + '"' if _needs_quotes(value) else guard(value)


def _numbers(column: Floats) -> Cells:
    return _spell(column, lambda value: _number(value) + ",", ",")


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _times(microseconds: Floats, end: str = ",") -> tuple[Cells, Cells, Cells]:
    """In three parts: the date, the clock time, and any fraction of a second."""
    days, rest = np.divmod(microseconds, _DAY)
    seconds, fractions = np.divmod(np.nan_to_num(rest).astype(np.int64), 10**6)
    is_undated = np.isnan(days)
    return (
        _spell(days, lambda day: f"{date(1970, 1, 1) + timedelta(day)}T", ""),
        _clock_times()[np.where(is_undated, -1, seconds)],
        _spell(
            np.where(is_undated, np.nan, fractions),
            lambda fraction: f".{fraction:06.0f}Z{end}" if fraction else f"Z{end}",
            end,
        ),
    )


@cache
def _clock_times() -> Cells:
    """By second of the day, and then one that is empty."""
    sixty = [f"{number:02}" for number in range(60)]
    return np.array([*map(":".join, product(sixty[:24], sixty, sixty)), ""], object)


def _spell(column: Floats, spelling: Callable[[float], str], missing: str) -> Cells:
    distinct = np.unique(column)
    spelled = [missing if math.isnan(value) else spelling(value) for value in distinct.tolist()]
    cells: Cells = np.array(spelled, object)[distinct.searchsorted(column)]
    return cells


def _write(columns: Sequence[Cells], order: Ints) -> None:
    sys.stdout.write("".join(np.stack(columns, axis=1)[order].ravel().tolist()))


def _note(how: str) -> None:
    sys.stdout.flush()
    print(
        f"To give these rows the same meaning in another store, import with {how}", file=sys.stderr
    )
