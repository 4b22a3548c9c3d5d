"""Which column holds what: by the user's word, by a usual name, or by position."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from siren_model.errors import InputError
from siren_service.files.cells import is_number, is_rating, is_time, is_value, key, mostly
from siren_service.files.forms import CATALOGUE, FEEDBACK, KINDS_OF_ITEM, Form, may_be_events
from siren_service.files.options import FileOptions

HEAD_ROWS = 100  # the header is looked for in these
_SETTLES = {"rating": "event", "unavailable": "available"}  # with one, the other is not missed
_has_digit = re.compile(r"\d").search

type Row = Sequence[str]


class Layout(NamedTuple):
    columns: dict[str, int]  # role: position, from 0
    names: Row  # of every column
    head: Sequence[Row]  # the first rows of data
    skipped: int  # the rows down to the header, or above the table
    has_header: bool = True

    def cells(self, at: int) -> list[str]:
        return _column(self.head, at)

    @property
    def unused(self) -> dict[int, str]:
        return {at: n for at, n in enumerate(self.names) if n and at not in self.columns.values()}


def find_layout(head: Sequence[Row], form: Form, options: FileOptions) -> Layout:
    at = _header_row(head, form, options)
    if at is not None:
        return named_layout(head[at], head[at + 1 :], form, options, at + 1)
    if any(_filled(row) == 1 and re.search(r"\d:$", "".join(row).strip()) for row in head):
        raise InputError(
            "its rows are grouped under headings such as '7:', as in the Netflix Prize's files. "
            "That layout is not read: write the heading's id on each row"
        )
    last = next((row for row in reversed(head) if _filled(row) > 1), [])
    at = next((at for at, row in enumerate(head) if not _is_title(row, last)), None)
    if at is None:
        raise InputError(f"it has no table of {form.noun}. If it should, give --separator")
    rows = [row for row in head[at:] if _filled(row)]
    if _looks_like_header(rows[0], rows[1:], form, options):
        return named_layout(rows[0], rows[1:], form, options, at + 1)
    # As pandas heads a frame without names. With ids from 0, `0,1,2` may also be a rating.
    is_count = [cell.strip() for cell in rows[0]] == list(map(str, range(max(3, len(rows[0])))))
    if is_count and rows[1:] and (len(rows[0]) > 3 or rows[1][0] != "0"):
        rows, at = rows[1:], at + 1
    names = [f"column {n + 1}" for n in range(_usual_width(rows)[0])]
    columns = _chosen(names, form, options)
    roles = [role for role in _roles_in_order(rows, form, options) if role not in options.constants]
    for position, role in enumerate(roles[: len(names)]):
        if role not in options.columns and position not in columns.values():
            columns[role] = position
    return Layout(columns, names, rows, at, has_header=False)


def named_layout(
    header: Row, body: Sequence[Row], form: Form, options: FileOptions, skipped: int = 0
) -> Layout:
    keys, columns = [key(name) for name in header], _chosen(header, form, options)
    for role, (usual, _, applies) in form.roles.items():
        free = [at for name in usual.split() for at, found in enumerate(keys) if found == name]
        free = [at for at in free if at not in columns.values()]
        if role == "event":
            free = [at for at in free if _names_events(keys, at, _column(body, at), options)]
        if free and role not in options.columns and applies({*columns, *options.constants}):
            columns[role] = free[0]
    if "time" in columns:  # a date and a clock time may stand in two columns
        named = [at for at, name in enumerate(keys) if name in form.roles["time"].names.split()]
        clocks = [at for at in named if mostly(_column(body, at), re.compile(r"\d\d?:\d\d").match)]
        days = [at for at in (columns["time"], *named) if at not in clocks]
        if clocks and days and not any(":" in cell for cell in _column(body, days[0])):
            columns |= {"time": days[0], "clock": clocks[0]}
    return Layout(columns, [name.strip()[:200] for name in header], body, skipped)


def check_layout(layout: Layout, form: Form, options: FileOptions) -> None:
    """Stop where a column is missing, or where one that is not used might matter."""
    listed, found = ", ".join(layout.names[:20]), {*layout.columns, *options.constants}
    for role in form.roles.keys() - layout.columns.keys():
        if (given := options.columns.get(role, "none")) != "none":
            raise InputError(f"{_option(role)} {given} is not one of its columns: {listed}")
    is_named = {"item", "time"} & {*options.columns} or (layout.has_header and "item" in found)
    cells = [cell for at in range(2, len(layout.names)) for cell in layout.cells(at)]
    if form is FEEDBACK and not is_named and layout.cells(3) and all(map(is_rating, cells)):
        raise InputError(
            "it looks like a matrix, with a cell for each rating. That layout is not read: write "
            "a row for each user, item and rating. If it has such rows, give --item-column"
        )
    if missing := sorted(form.required - found, reverse=True):
        advice = " and ".join(map(_option, missing))
        if "user" in missing:
            advice += ", or --user-id if one person made every row, or --items for a catalogue"
        raise InputError(f"no {' or '.join(missing)} column is among: {listed}. Give {advice}")
    settled = {*found, *options.columns, *(_SETTLES[role] for role in found & _SETTLES.keys())}
    if "event" in options.constants or ("count" in found and "event" not in found):
        settled.add("rating")
    by_variety = sorted(layout.unused.items(), key=lambda column: len({*layout.cells(column[0])}))
    for role, declared in form.roles.items():
        for at, name in by_variety if role not in settled and declared.applies(found) else ():
            is_id = "event" in found and key(name).endswith("id")  # logs have many small numbers
            if not is_id and declared.resembles(name, layout.cells(at)):
                raise InputError(
                    f"is {name!r} the {role} column? Give {_option(role)} {name!r} if so, or "
                    f"{_option(role)} none if it has none"
                )


def plausibility(head: Sequence[Row], form: Form, options: FileOptions) -> tuple[float, ...]:
    """Ranks ways to split a file, or the sheets of a workbook."""
    if _header_row(head, form, options) is not None:
        return (2,)
    width, count = _usual_width(rows := [row for row in head if _filled(row)])
    if width < 2 or count < len(rows) / 2:
        return (0,)
    whole_ids = not any(re.search(r"[,;|\t]|::", cell) for cell in _column(rows, 0))
    return (1, form is FEEDBACK and mostly(_column(rows, 2), is_rating), whole_ids)


def _header_row(head: Sequence[Row], form: Form, options: FileOptions) -> int | None:
    for at, row in enumerate(head):
        named = _named_roles(row, form, options)
        if len(named) > 1 < _filled(row) and {*named, *options.constants} >= form.required:
            return at
        if any(map(is_value, row)) and _filled(row) >= max(3, _usual_width(head)[0]):
            return None  # the data has begun
    return None


def _named_roles(row: Row, form: Form, options: FileOptions) -> list[str]:
    keys = {key(cell) for cell in row if not is_number(cell)}
    given = {role: key(name) for role, name in options.columns.items()}
    return [r for r, usual in form.roles.items() if keys & {*usual.names.split(), given.get(r)}]


def _names_events(keys: Row, at: int, cells: Row, options: FileOptions) -> bool:
    """Beside ratings, a name such as `type` is not enough. Without, unknown kinds must stop."""
    words, meant = {*map(key, cells)}, {key(given.rpartition("=")[0]) for given in options.event}
    if "event" in keys[at] or may_be_events("", cells) or words & meant:
        return True
    rated = options.columns.get("rating") or {*keys} & {*FEEDBACK.roles["rating"].names.split()}
    return (not rated or rated == "none") and not words & KINDS_OF_ITEM


def _chosen(header: Row, form: Form, options: FileOptions) -> dict[str, int]:
    """The columns that options name or number."""
    positions = {key(name): at for at, name in enumerate(header) if key(name) != "none"}
    positions |= {str(at + 1): at for at in range(len(header))}
    wanted = {role: key(name) for role, name in options.columns.items() if role in form.roles}
    return {role: positions[name] for role, name in wanted.items() if name in positions}


def _roles_in_order(rows: Sequence[Row], form: Form, options: FileOptions) -> list[str]:
    if form is CATALOGUE:
        if mostly(_column(rows, 1), is_value):
            return ["item"]
        return ["item", "title", "categories"] if len(rows[0]) == 3 else ["item", "title"]
    if options.columns.get("event", "none") != "none":
        return ["user", "item"]
    third = _column(rows, 1 if "user" in options.constants else 2)
    meaning = "event" if may_be_events("", third) else "rating"
    meaning = "count" if "event" in options.constants else meaning
    return ["user", "item", *(["time", meaning] if mostly(third, is_time) else [meaning, "time"])]


def _looks_like_header(row: Row, body: Sequence[Row], form: Form, options: FileOptions) -> bool:
    """A name that is known, or words where the rows below have numbers or codes."""
    columns = [(cell, _column(body, at)) for at, cell in enumerate(row) if cell.strip()]
    if values := [(cell, below) for cell, below in columns if is_value(cell)]:  # "liked" is both
        return all(not is_number(cell) and mostly(below, is_number) for cell, below in values)
    # The words of a name such as product_handle count, unless the ids below look like that too.
    words = [w for cell, below in columns if "_" not in "".join(below) for w in cell.split("_")]
    nouns = _named_roles([word for word in words if len(word) > 2], form, options) if body else []
    has_codes = len(body) >= 5 and all(map(_has_digit, columns[0][1]))
    if not _has_digit("".join(row)) and (has_codes or form.required & {*nouns}):
        return True
    return bool(_named_roles(row, form, options)) or any(mostly(c, is_value) for _, c in columns)


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))


def _is_title(row: Row, below: Row) -> bool:
    """A lone cell, or words that do not fit the table of numbers below."""
    if _filled(row) < 2:
        return not any(map(is_value, row))
    return len(row) != len(below) and not is_value(row[0]) and all(map(is_value, below[:2]))


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [row[at].strip() for row in rows if at < len(row) and row[at].strip()]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _option(role: str) -> str:
    return f"--{role.replace('_', '-')}-column"
