"""What is stored, as CSV on standard output. Notes on how to restore it go to standard error."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from functools import cache, lru_cache

import orjson
from sqlalchemy import Connection

from siren_service.attributes import Value
from siren_service.files.cells import EMPTY_WORDS, NO_CATEGORY, SPACES, TRUTHS, guard, key
from siren_service.files.forms import USER_IDS
from siren_service.files.writing import write_csv
from siren_service.settings import ServiceSettings
from siren_service.store import kinds
from siren_service.store.catalogue import attribute_types
from siren_service.store.export import all_items, event_pages, rating_pages
from siren_service.store.scale import stated_scale

_DAY = 86_400 * 10**6
_needs_quotes = re.compile('[",\r\n]').search
_is_odd_category = re.compile(f"[|,;]|^[{{[{SPACES}]|[{SPACES}]$").search


def export_ratings(connection: Connection, settings: ServiceSettings) -> None:
    write_csv(sys.stdout, ("user_id", "item_id", "rating", "timestamp"), [])
    for page in rating_pages(connection):
        _write(
            f"{_text(user)},{_text(item)},{_number(rating)},{_time(at)}\n"
            for user, item, rating, at in page
        )
    if scale := stated_scale(connection, settings):
        low, high, threshold = map(_number, (scale.low, scale.high, scale.like_above))
        _note(f"--scale {low}:{high} --like-above {threshold}")


def export_events(connection: Connection) -> None:
    header = ("user_id", "item_id", "event", "timestamp", "count", "value", "event_id")
    write_csv(sys.stdout, header, [])
    for page in event_pages(connection):
        _write(
            f"{_text(user)},{_text(item)},{kind},{_time(at)},{_number(count)},{_number(value)},"
            f"{_text(event_id)}\n"
            for user, item, kind, at, count, value, event_id in page
        )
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
        [item.item_id, item.title, _categories(item.categories), _cell(item.available)]
        + [item.description for _ in described]
        + [_cell(item.attributes.get(name)) for name in types]
        for item in all_items(connection)
    )
    write_csv(sys.stdout, ["item_id", "title", "categories", "available", *described, *names], rows)


def _is_unclear(value: Value) -> bool:
    """Text that could pass for another type."""
    return isinstance(value, str) and (
        not value[:1].isalpha() or "|" in value or value.lower() in (*TRUTHS, *EMPTY_WORDS)
    )


def _categories(names: Sequence[str]) -> object:
    """As a|b, or as a JSON array where that would not read back the same."""
    is_plain = not any(_is_odd_category(name) or name == NO_CATEGORY for name in names)
    return "|".join(names) if is_plain else _cell(list(names))


def _cell(value: Value | None) -> object:
    return orjson.dumps(value).decode() if isinstance(value, bool | list) else value


# Ids, ratings and days repeat, so each is spelled once.
@lru_cache(2**18)
def _text(value: str) -> str:
    return '"' + guard(value).replace('"', '""') + '"' if _needs_quotes(value) else guard(value)


@lru_cache(2**12)
def _number(value: float | None) -> str:
    return "" if value is None else repr(float(value)).removesuffix(".0")


def _time(microseconds: int | None) -> str:
    if microseconds is None:
        return ""
    days, rest = divmod(microseconds, _DAY)
    seconds, fraction = divmod(rest, 10**6)
    if fraction:
        return f"{_date(days)}T{_clock(seconds)}.{fraction:06}Z"
    return f"{_date(days)}T{_clock(seconds)}Z"


@cache
def _date(days: int) -> str:
    return (date(1970, 1, 1) + timedelta(days)).isoformat()


@cache
def _clock(seconds: int) -> str:
    return time(seconds // 3600, seconds // 60 % 60, seconds % 60).isoformat()


def _write(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(lines))


def _note(how: str) -> None:
    sys.stdout.flush()
    print(
        f"To give these rows the same meaning in another store, import with {how}", file=sys.stderr
    )
