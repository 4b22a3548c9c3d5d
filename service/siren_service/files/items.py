"""Catalogue files, read and checked. Columns without a role become typed attributes."""

import ast
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, cast

import orjson

from siren_model.errors import InputError
from siren_service import attributes, limits
from siren_service.attributes import AttributeType, check_name, check_value, type_of
from siren_service.files.cells import EMPTY_WORDS, SPACES, TRUTHS, amount_sql, is_time, key
from siren_service.files.dates import moment_sql
from siren_service.files.forms import CATALOGUE, EXPORTED, NO_CATEGORY, STATES, USER_IDS, USERS
from siren_service.files.grids import separator_named, stage
from siren_service.files.tables import OpenFile, Table, counted, first_fault, open_file, text_faults
from siren_service.files.text import Record
from siren_service.store.sql import to_datetime

# A column takes the first type that this share of its values has. Among lists, a lone name is one.
_SHARES: dict[Any, float] = {"number": 0.9, "boolean": 0.9, "date": 0.9, "list": 0.1, "text": 0}
_FAULTS = text_faults("item", needed=True) | text_faults("title", limits.TITLE_LENGTH)


class ItemTable(Table):
    """`read` the files, then take the `edits`."""

    name = "items"
    columns = "item_id VARCHAR, edit VARCHAR"  # JSON, with "" for an empty cell

    def read(self, files: Sequence[str], stored: Mapping[str, AttributeType]) -> int:
        """Returns the number of items. `stored` has the types of the attributes that exist."""
        self.types, self._chosen = dict(stored), set[str]()  # `_chosen` have a type by request
        for given in files:
            with open_file(self.workspace, str(given), CATALOGUE) as file:
                rows = stage(self.workspace, self._records(file))
                self._insert(file, {}, "cells[1], cells[2]", rows)
        return int(self.workspace.one(f"SELECT count(DISTINCT item_id) {self._good({}, {})}")[0])

    def edits(self) -> Iterator[dict[str, Any]]:
        """What the files say of each item. The last value that is filled in wins."""
        query = "SELECT item_id, edit FROM items WHERE fault IS NULL ORDER BY item_id, file, line"
        for _, rows in groupby(self.workspace.rows(query), key=lambda row: row[0]):
            said: dict[str, Any] = {}
            for edit in (orjson.loads(edit) for _, edit in rows):
                said |= {n: v for n, v in edit.items() if n not in said or v not in ("", [])}
            fields = {name: said.pop(name) for name in attributes.RESERVED if name in said}
            yield fields | {"attributes": {n: None if v == "" else v for n, v in said.items()}}

    def _records(self, file: OpenFile) -> Iterator[Record]:
        layout, separator = file.layout, self._separator(file)
        is_feedback = not layout.has_header or {*map(key, layout.names)} & {*USERS.split()}
        if is_feedback and len(layout.columns) == 1 < len(layout.names):
            raise InputError("it does not look like a catalogue. If it is, give --title-column")
        names, columns, amounts = [*zip(*self._attributes(file), strict=True)] or ((), (), ())
        texts = [f"if(raw_{c} IS NULL, NULL, ifnull({c}, ''))" for c in [*columns, *layout.columns]]
        query = f"""SELECT line, {first_fault(_FAULTS)}, [{", ".join(texts)}],
                           [{", ".join(amounts)}] FROM ({file.sql})"""
        misfits: dict[str, list[Any]] = {}  # by name: how many, and the first one's place and cause
        for line, fault, cells, numbers in self.workspace.rows(query):
            said = zip(layout.columns, cells[len(names) :], strict=True)
            try:
                edit = _fields({role: text for role, text in said if text is not None}, separator)
                for name, why in self._fit(edit, zip(names, cells, numbers, strict=False)):
                    misfits.setdefault(name, [0, f"{file.unit} {line}: {why}"])[0] += 1
                yield line, (edit["item_id"], orjson.dumps(edit).decode()), fault
            except InputError as error:
                yield line, (), fault or str(error)
        for name, (count, first) in misfits.items():
            self.workspace.say(f"  Left out {counted(count, 'value')} of {name}, first on {first}.")

    def _fit(self, edit: dict[str, Any], given: Iterable[Any]) -> Iterator[tuple[str, str]]:
        """Add a row's attributes to its edit. Yields each value that is left out, and why."""
        typed, text, most = {}, edit.get("description", ""), attributes.DESCRIPTION_LENGTH
        if len(text) > most or "\0" in text:
            del edit["description"]
            yield "description", f"it has over {most:,} characters, or a NUL"
        for name, text, number in (cell for cell in given if cell[1] is not None):
            try:
                typed[name] = _typed(name, self.types[name], text, number)
            except InputError as error:
                if name in self._chosen:
                    raise
                yield name, str(error)
        while len(orjson.dumps(typed)) > attributes.ITEM_BYTES:
            del typed[name := max(typed, key=lambda name: len(orjson.dumps(typed[name])))]
            yield name, f"the item's attributes take over {attributes.ITEM_BYTES:,} bytes"
        edit |= typed

    def _attributes(self, file: OpenFile) -> Iterator[tuple[str, str, str]]:
        """Each one's name, its cell, and the cell as a number. A header may be `size:text`."""
        workspace, layout = self.workspace, file.layout
        # A user's id would outlive that user's erasure, and a log's columns describe no item.
        user_ids = [name for name in layout.names if key(name) in USER_IDS and ":" not in name]
        is_log = user_ids and len({*(ids := layout.cells(layout.columns["item"]))}) < len(ids)
        for at, header in layout.unused.items() if layout.has_header else ():
            (name, _, kind), cell = header.rpartition(":"), f"other{at}"
            if kind not in _SHARES or not name:
                name, kind = header, "none" if is_log or header in user_ids else ""
            absent = (n for n, t in self.types.items() if {n, f"{n}:{t}"}.isdisjoint(layout.names))
            if name not in self.types:  # `PRICE` is the stored `price`, unless the file has both
                name = next((old for old in absent if old.casefold() == name.casefold()), name)
            try:
                kind = dict(workspace.options.attribute).get(name, kind)
                if kind == "none" or len({*self.types, name}) > attributes.MOST_ATTRIBUTES:
                    raise InputError("see --attribute" if kind == "none" else "one too many")
                self._chosen |= {name} if kind else set()
                kind = self.types.get(check_name(name)) or kind or self._infer_type(file, cell)
                times = f"SELECT line, {cell} AS time FROM ({file.sql})"
                number = moment_sql(workspace, cell, times) if kind == "date" else amount_sql(cell)
                self.types[name] = cast(AttributeType, kind)
                workspace.say(f"  {name} is an attribute: {kind}.")
                yield name, cell, number
            except InputError as error:
                workspace.say(f"  {name} is not used ({error}).")

    def _infer_type(self, file: OpenFile, cell: str) -> Any:
        counts: Counter[str] = Counter()
        for text, number, count in self.workspace.all(
            f"""SELECT {cell}, {amount_sql(cell)}, count(*) FROM ({file.sql}) WHERE {cell} NOTNULL
                GROUP BY 1 ORDER BY length({cell}) <= {attributes.TEXT_LENGTH}, hash({cell})
                LIMIT 10000"""
        ):
            if text.lower() not in EMPTY_WORDS:
                is_date = is_time(text) and re.search(r"\d\D+\d{4}|\d{4}\D\d+\D\d", text)
                counts["date" if is_date else type_of(check_value(_guess(text, number)))] += count
        if not counts:
            raise InputError("it is empty")
        return next(k for k, share in _SHARES.items() if counts[k] >= share * counts.total())

    def _separator(self, file: OpenFile) -> str:
        given = self.workspace.options.category_separator
        example, has_bars = self.workspace.one(
            f"""SELECT min(categories) FILTER (regexp_matches(categories, '^[^{{[].*[,;]')),
                       bool_or('|' IN categories) FROM ({file.sql})"""
        )
        if example and not (given or has_bars or tuple(file.layout.names) == EXPORTED):
            raise InputError(
                f"is {example[:60]!r} several categories? Give --category-separator comma or "
                "semicolon if so, or --category-separator bar if it is one"
            )
        return separator_named(given or "bar")


def _fields(said: Mapping[str, str], separator: str) -> dict[str, Any]:
    edit: dict[str, Any] = {role: said[role] for role in ("title", "description") if role in said}
    if "categories" in said:
        edit["categories"] = names = list(map(str, _list(said["categories"], separator)))
        if len(names) > limits.CATEGORIES:
            raise InputError(f"it has over {limits.CATEGORIES} categories")
        if any(len(name) > limits.ID_LENGTH or not check_value(name) for name in names):
            raise InputError(f"a category is longer than {limits.ID_LENGTH} characters")
    if state := said.get("available") or said.get("unavailable"):
        if state.lower() not in STATES:
            raise InputError(f"availability is {state[:40]!r}, not true or false")
        edit["available"] = STATES[state.lower()] == ("available" in said)
    return edit | {"item_id": said.get("item", "")}


def _typed(name: str, kind: AttributeType, text: str, number: float | None) -> Any:
    if kind == "text" or not text or (kind, type_of(text)) == ("date", "date"):
        return check_value(text)
    if text.lower() in EMPTY_WORDS:
        return ""
    if kind == "date" and number is not None and abs(number) < 6e16:
        return to_datetime(int(number)).isoformat().removesuffix("T00:00:00+00:00")
    value = _list(text, "|") if kind == "list" else _guess(text, number)
    value = STATES.get(text.lower(), value) if kind == "boolean" else value
    if type_of(value) != kind:
        raise InputError(f"{name} is {text[:40]!r}, which is no {kind} (see --attribute NAME=TYPE)")
    return check_value(value)


def _guess(text: str, number: float | None) -> Any:
    is_code = re.match(r"0\d|\+", text)  # 007, or a telephone number
    if number is not None and abs(number) <= attributes.LARGEST_NUMBER and not is_code:
        return int(number) if number.is_integer() else number
    if re.search(r"^\[.*]$|^\{[^:]*}$|\|", text):
        return _list(text, "|")
    return TRUTHS.get(text.lower(), text)


def _list(text: str, separator: str) -> list[Any]:
    """From a JSON array, a list as Python or Postgres prints it, or separated names."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, csv.Error):
        if text.startswith("{") and text.endswith("}"):
            return [name for name in next(csv.reader([text[1:-1]], escapechar="\\")) if name]
        if text.startswith("["):
            found = ast.literal_eval(text) if text.startswith("['") else orjson.loads(text)
            flat = (v for part in found for v in (part if isinstance(part, list) else [part]))
            return [v if type(v) in (int, float) else str(v) for v in flat if v not in ("", None)]
    names = (name.strip(SPACES) for name in text.split(separator))
    return [name for name in names if name not in ("", NO_CATEGORY)]
