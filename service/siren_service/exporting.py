"""What is stored, as CSV on standard output. Notes on how to restore it go to standard error."""

import re
import sys
from collections import Counter
from collections.abc import Sequence

import orjson
from sqlalchemy import Connection

from siren_service.attributes import Value
from siren_service.csv_columns import lines, number, numbers, order_by, texts, times
from siren_service.csv_writer import write_csv
from siren_service.files.cells import EMPTY_WORDS, SPACES, TRUTHS, is_time, key
from siren_service.files.forms import EXPORTED, NO_CATEGORY, USER_IDS
from siren_service.settings import ServiceSettings
from siren_service.store import kinds
from siren_service.store.catalogue import attribute_types
from siren_service.store.export import all_items, event_pages, rating_pages
from siren_service.store.scale import stated_scale

_is_odd_category = re.compile(f"[|]|^[{{[{SPACES}]|[{SPACES}]$").search


def export_ratings(connection: Connection, settings: ServiceSettings) -> None:
    write_csv(sys.stdout, ("user_id", "item_id", "rating", "timestamp"), [])
    for user_ids, users, (item_ids,), (ratings, moments) in rating_pages(connection):
        items = texts(item_ids)
        columns = texts(user_ids).spelled[users], items.spelled, numbers(ratings), times(moments)
        sys.stdout.write(lines(columns, order_by(users, items.stored)))
    if scale := stated_scale(connection, settings):
        low, high, threshold = map(number, (scale.low, scale.high, scale.like_above))
        _note(f"--scale {low}:{high} --like-above {threshold}")


def export_events(connection: Connection) -> None:
    header = ("user_id", "item_id", "event", "timestamp", "count", "value", "event_id")
    write_csv(sys.stdout, header, [])
    for user_ids, users, names, (moments, counts, values) in event_pages(connection):
        items, kind, event_ids = map(texts, names)
        columns = (
            *(texts(user_ids).spelled[users], items.spelled, kind.spelled, times(moments)),
            *(numbers(counts), numbers(values), event_ids.spelled),
        )
        order = order_by(users, moments, items.stored, kind.stored, event_ids.stored)
        sys.stdout.write(lines(columns, order))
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


def _note(how: str) -> None:
    sys.stdout.flush()
    print(
        f"To give these rows the same meaning in another store, import with {how}", file=sys.stderr
    )
