"""Which column holds what: by the user's word, by a usual name, or by position."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from siren_model.errors import InputError
from siren_service.files.cells import NO_WORDS, YES_WORDS
from siren_service.files.options import FileOptions

HEAD_ROWS = 100  # the header is looked for in these
NO_COLUMN = "none"
_TIME = re.compile(r"\d{8}|\d+[-/.]\d+[-/.]\d")

Row = Sequence[str]


@dataclass(frozen=True)
class Form:
    """A kind of table."""

    noun: str
    names: Mapping[str, Sequence[str]]  # role: its usual column names, the likeliest first
    required: tuple[str, ...]
    file_names: re.Pattern[str]  # inside a zip file


def _id_names(nouns: str) -> list[str]:
    endings = ("id", "", "key", "no", "number", "code", "name")
    return [noun + ending for ending in endings for noun in nouns.split()]


_USERS = _id_names("user customer member reviewer visitor account profile client person u")
_ITEMS = _id_names("item movie product book film sku asin isbn article song track video game")
_ITEMS += _id_names("anime business recipe content post joke show artist album i")
_RATINGS = "rating ratings bookrating userrating stars starrating score overall rate liked like"
_RATINGS += " vote thumb thumbs feedback label preference value"
_TIMES = "timestamp ratedat datetime date time ts daterated ratingdate ratingtimestamp updatedat"
_TIMES += " createdat created unixreviewtime reviewtime reviewdate eventtime epoch when"

RATINGS = Form(
    "ratings",
    {
        "user": _USERS,
        "item": [*_ITEMS, "title"],
        "rating": _RATINGS.split(),
        "time": _TIMES.split(),
    },
    ("user", "item"),
    re.compile(r"(.*[-_ ])?ratings?\.\w+|u\.data"),
)
CATALOGUE = Form(
    "items",
    {
        "item": [_ITEMS[0], "id", *_ITEMS],
        "title": ["title", "name", "movietitle", "booktitle", "itemname", "productname"],
        "categories": ["categories", "category", "genres", "genre", "tags"],
        "available": ["available", "availability", "isavailable", "instock", "active"],
    },
    ("item",),
    re.compile(r"(movies|items|products|catalog(ue)?)\.\w+|u\.item"),
)


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]  # role: position, from 0
    names: list[str]  # of every column
    skipped: int  # the rows down to the header, or above the table

    def __str__(self) -> str:
        parts = [f"{role} = {self.names[at]}" for role, at in self.columns.items()]
        unused = [n for at, n in enumerate(self.names) if n and at not in self.columns.values()]
        return ", ".join(parts) + (f"; not used: {', '.join(unused[:10])}" if unused else "")


def find_layout(head: Sequence[Row], form: Form, options: FileOptions) -> Layout:
    at = _header_row(head, form, options)
    if at is not None:
        return named_layout(head[at], head[at + 1 :], form, options, skipped=at + 1)
    at = next((at for at, row in enumerate(head) if not _is_title(row)), None)
    if at is None:
        raise InputError(f"it has no table of {form.noun}. If it should, give --separator")
    body = [row for row in head[at + 1 :] if _filled(row)]
    if _looks_like_header(head[at], body, form, options):
        return named_layout(head[at], body, form, options, skipped=at + 1)
    rows = [head[at], *body]
    names = [f"column {n + 1}" for n in range(_usual_width(rows)[0])]
    columns = _chosen(names, form, options)
    for position, role in enumerate(_roles_in_order(rows, len(names), form)[: len(names)]):
        if options.column(role) is None and position not in columns.values():
            columns[role] = position
    return _checked(Layout(columns, names, at), rows, form, options)


def named_layout(
    header: Row, body: Sequence[Row], form: Form, options: FileOptions, skipped: int = 0
) -> Layout:
    names = [name.strip()[:60] for name in header]
    layout = Layout(_by_name(header, form, options), names, skipped)
    return _checked(layout, body, form, options)


def plausibility(head: Sequence[Row], form: Form, options: FileOptions) -> tuple[float, ...]:
    """Ranks ways to split a file, or the sheets of a workbook."""
    if _header_row(head, form, options) is not None:
        return (2,)
    rows = [row for row in head if _filled(row)]
    width, count = _usual_width(rows)
    if width < 2 or count < len(rows) / 2:
        return (0,)
    return (1, form is RATINGS and _mostly_ratings(_column(rows, 2)))


def _header_row(head: Sequence[Row], form: Form, options: FileOptions) -> int | None:
    for at, row in enumerate(head):
        if any(map(_is_value, row)):
            if _filled(row) > 2 and _filled(row) >= _usual_width(head)[0]:
                return None  # the data has begun
            continue
        columns = _by_name(row, form, options)
        named = [role for role in columns if not (options.column(role) or "").isdecimal()]
        if named and len(columns) > 1 and all(role in columns for role in form.required):
            return at
    return None


def _by_name(header: Row, form: Form, options: FileOptions) -> dict[str, int]:
    keys = [_key(name) for name in header]
    columns = _chosen(header, form, options)
    for role, usual in form.names.items():
        free = {key: at for at, key in reversed([*enumerate(keys)]) if at not in columns.values()}
        found = next((free[name] for name in usual if name in free), None)
        if found is not None and options.column(role) is None:
            columns[role] = found
    return columns


def _chosen(header: Row, form: Form, options: FileOptions) -> dict[str, int]:
    """The columns that options name or number."""
    positions = {_key(name): at for at, name in enumerate(header)}
    positions |= {str(at + 1): at for at in range(len(header))}
    wanted = {role: _key(options.column(role) or NO_COLUMN) for role in form.names}
    return {r: positions[key] for r, key in wanted.items() if key in positions and key != NO_COLUMN}


def _roles_in_order(rows: Sequence[Row], width: int, form: Form) -> list[str]:
    if form is CATALOGUE:
        return ["item", "title", "categories"][: 3 if width <= 3 else 2]
    third = _column(rows, 2)
    if third and all(map(_TIME.match, third)):
        return ["user", "item", "time", "rating"]
    return ["user", "item", "rating", "time"]


def _checked(layout: Layout, body: Sequence[Row], form: Form, options: FileOptions) -> Layout:
    listed = ", ".join(layout.names[:20])
    for role in form.names:
        given = options.column(role)
        if role not in layout.columns and given not in (None, NO_COLUMN):
            raise InputError(f"--{role}-column {given} is not one of its columns: {listed}")
    if missing := [role for role in form.required if role not in layout.columns]:
        raise InputError(
            f"no {' or '.join(missing)} column was recognised among: {listed}. Name it with "
            + " and ".join(f"--{role}-column" for role in missing)
            + (", or use --items for a catalogue" if form is RATINGS else "")
        )
    if form is RATINGS and "rating" not in layout.columns and not options.rating_column:
        # Without this, ratings under an unusual name would all become likes.
        for at, name in enumerate(layout.names):
            if name and at not in layout.columns.values() and _mostly_ratings(_column(body, at)):
                raise InputError(
                    f"is {name!r} the rating? Give --rating-column {name!r} if so, or "
                    f"--rating-column {NO_COLUMN} if every row is a like"
                )
    return layout


def _looks_like_header(row: Row, body: Sequence[Row], form: Form, options: FileOptions) -> bool:
    """Words where the rows below have numbers, or a name that is known."""
    if any(map(_is_value, row)):
        return False
    columns = (_column(body, at) for at in range(len(row)) if row[at].strip())
    known = [
        role
        for role in _by_name(row, form, options)
        if not (options.column(role) or "").isdecimal()
    ]
    return bool(known) or any(cells and all(map(_is_value, cells)) for cells in columns)


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))


def _is_title(row: Row) -> bool:
    return _filled(row) < 2 and not any(map(_is_value, row))


def _mostly_ratings(cells: Sequence[str]) -> bool:
    return sum(_is_value(cell, digits="1,3") for cell in cells) > len(cells) / 2


def _is_value(cell: str, digits: str = "1,") -> bool:
    cell = cell.strip().lower()
    return cell in YES_WORDS + NO_WORDS or bool(
        re.fullmatch(rf"[-+]?\d{{{digits}}}([.,]\d*)?", cell)
    )


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [row[at].strip() for row in rows if at < len(row) and row[at].strip()]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
