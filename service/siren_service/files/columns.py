"""Which column holds what: by the user's word, by a usual name, or by position."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from siren_model.errors import InputError
from siren_service.files.cells import NO_WORDS, YES_WORDS, is_number
from siren_service.files.forms import CATALOGUE, RATINGS, Form
from siren_service.files.options import FileOptions

HEAD_ROWS = 100  # the header is looked for in these
NO_COLUMN = "none"
_TIME = re.compile(r"\d{8}|\d+[-/.]\d+[-/.]\d")
_CLOCK = re.compile(r"\d\d?:\d\d")
_DIGIT = re.compile(r"\d")
_RATING_WITH_UNIT = re.compile(r"(?i)\d[\d.,]* ?(/ ?\d+|%|(stars?|out of|of)\b.*)|[★☆⭐*]+")
_RATING_NAME = re.compile(r"(?i)(rating|stars|score|vote|liked?|sentiment)$")
_DISLIKES = {word for word in NO_WORDS if len(word) > 5} | {"👎"}

Row = Sequence[str]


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
    last = next((row for row in reversed(head) if _filled(row) > 1), [])
    at = next((at for at, row in enumerate(head) if not _is_title(row, last)), None)
    if at is None:
        raise InputError(f"it has no table of {form.noun}. If it should, give --separator")
    body = [row for row in head[at + 1 :] if _filled(row)]
    if _looks_like_header(head[at], body, form, options):
        return named_layout(head[at], body, form, options, skipped=at + 1)
    if _numbers_the_columns(head[at], body):
        rows, at = body, at + 1
    else:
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
    columns = _by_name(header, form, options)
    if "time" in columns:
        usual = [at for at, name in enumerate(header) if _key(name) in form.names["time"]]
        clocks = [at for at in usual if _all_of(_column(body, at), _CLOCK.match)]
        days = [at for at in (columns["time"], *usual) if at not in clocks]
        if clocks and days and not any(":" in cell for cell in _column(body, days[0])):
            columns |= {"time": days[0], "clock": clocks[0]}
    return _checked(Layout(columns, names, skipped), body, form, options)


def plausibility(head: Sequence[Row], form: Form, options: FileOptions) -> tuple[float, ...]:
    """Ranks ways to split a file, or the sheets of a workbook."""
    if _header_row(head, form, options) is not None:
        return (2,)
    rows = [row for row in head if _filled(row)]
    width, count = _usual_width(rows)
    if width < 2 or count < len(rows) / 2:
        return (0,)
    whole_ids = not any(re.search(r"[,;|\t]|::", cell) for cell in _column(rows, 0))
    return (1, form is RATINGS and _mostly(_column(rows, 2), _is_rating), whole_ids)


def _header_row(head: Sequence[Row], form: Form, options: FileOptions) -> int | None:
    for at, row in enumerate(head):
        columns, has_values = _by_name(row, form, options), any(map(_is_value, row))
        complete = len(columns) > 1 and all(role in columns for role in form.required)
        # "liked" may be a name or a rating, so beside such a cell only the ids' names tell.
        if complete and _any_named(form.required if has_values else columns, options):
            return at
        if has_values and _filled(row) > 2 and _filled(row) >= _usual_width(head)[0]:
            return None  # the data has begun
    return None


def _any_named(roles: Iterable[str], options: FileOptions) -> bool:
    return any(not (options.column(role) or "").isdecimal() for role in roles)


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
        titled = not _mostly(_column(rows, 1), _is_value)
        return ["item", "title", "categories"][: 1 if not titled else 3 if width == 3 else 2]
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
    if form is CATALOGUE and len(layout.columns) == 1 < _filled(layout.names):
        raise InputError(
            f"no title, categories or available column was recognised among: {listed}. "
            "If it is a catalogue, name one, as with --title-column"
        )
    if form is RATINGS and "rating" not in layout.columns and not options.rating_column:
        # Without this, ratings under an unusual name would all become likes.
        by_variety = sorted(enumerate(layout.names), key=lambda c: len(set(_column(body, c[0]))))
        for at, name in by_variety:
            unused = name and at not in layout.columns.values()
            if unused and _may_be_ratings(name, _column(body, at)):
                raise InputError(
                    f"is {name!r} the rating? Give --rating-column {name!r} if so, or "
                    f"--rating-column {NO_COLUMN} if every row is a like"
                )
    return layout


def _looks_like_header(row: Row, body: Sequence[Row], form: Form, options: FileOptions) -> bool:
    """Words where the rows below have numbers, or a name that is known."""
    if any(map(is_number, row)):
        return False
    columns = [_column(body, at) for at in range(len(row)) if row[at].strip()]
    if words := [at for at, cell in enumerate(row) if _is_value(cell)]:
        return all(_all_of(_column(body, at), is_number) for at in words)
    if _any_named(_by_name(row, form, options), options):
        return True
    nouns = {name for role in form.required for name in form.names[role] if len(name) > 2}
    for at, cell in enumerate(row):  # such as product_handle
        is_field = "_" in cell and not _DIGIT.search(cell) and nouns & {*cell.lower().split("_")}
        if is_field and _all_of(_column(body, at), lambda below: "_" not in below):
            return True
    has_coded_ids = len(body) >= 5 and _all_of(columns[0], _DIGIT.search)
    return any(_all_of(cells, _is_value) for cells in columns) or (
        has_coded_ids and not _DIGIT.search("".join(row))
    )


def _numbers_the_columns(row: Row, body: Sequence[Row]) -> bool:
    """As pandas heads a frame without names. With ids from 0, `0,1,2` may also be a rating."""
    is_count = [cell.strip() for cell in row] == list(map(str, range(len(row))))
    return is_count and len(row) > 2 and bool(body) and (len(row) > 3 or body[0][0] != "0")


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))


def _is_title(row: Row, below: Row) -> bool:
    """A lone cell, or words that do not fit the table of numbers below."""
    if _filled(row) < 2:
        return not any(map(_is_value, row))
    return len(row) != len(below) and not _is_value(row[0]) and all(map(_is_value, below[:2]))


def _mostly(cells: Sequence[str], test: Callable[[str], bool]) -> bool:
    return sum(map(test, cells)) > len(cells) / 2


def _all_of(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    return bool(cells) and all(map(test, cells))


def _may_be_ratings(name: str, cells: Sequence[str]) -> bool:
    words = {cell.lower() for cell in cells}
    return (
        _mostly(cells, lambda cell: _is_rating(cell) or bool(_RATING_WITH_UNIT.fullmatch(cell)))
        or bool(_RATING_NAME.search(name) or words & _DISLIKES)
        or words == {"t", "f"}
    )


def _is_rating(cell: str) -> bool:
    return _is_value(cell) and not re.match(r"\W?\d{4}", cell)


def _is_value(cell: str) -> bool:
    return cell.strip().lower() in YES_WORDS + NO_WORDS or is_number(cell)


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [row[at].strip() for row in rows if at < len(row) and row[at].strip()]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
