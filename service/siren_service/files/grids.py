"""Every format as the same thing: a query for numbered rows of text cells."""

import csv
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import orjson

from siren_model.errors import InputError
from siren_service.files.columns import HEAD_ROWS, plausibility
from siren_service.files.forms import Form
from siren_service.files.quotes import Record, quoted_records
from siren_service.files.sources import Source
from siren_service.files.text import LINE_LENGTH, Text, decode, is_json_array
from siren_service.files.workspace import Workspace, first_line, literal

SEPARATORS = {"::": "::", "tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
MOST_COLUMNS = 1_000  # of JSON or a sheet, where one far cell would widen every row


@dataclass(frozen=True)
class Grid:
    sql: str  # selects `line`, `cells` and `fault`: why the row could not be split, or NULL
    description: str
    unit: str = "line"
    names: list[str] | None = None  # where the format itself names the columns and types the text


def read_grid(workspace: Workspace, source: Source, form: Form) -> Grid:
    if source.format == "parquet":
        return _parquet(workspace, source)
    if source.format == "xlsx":
        return _workbook(workspace, source, form)
    text = decode(workspace, source)
    first_lines = ["".join(line.split()) for line in text.start.lstrip().split("\n", 2)[:2]]
    if re.match(r"\[?\{'", "".join(first_lines)):
        raise InputError("it holds Python literals in single quotes: convert them with json.dumps")
    is_indented = re.match(r'\{$|\{".*,$', first_lines[0])
    if is_indented or is_json_array(text.start):
        objects = f"read_json_objects({literal(text.path)}, format = 'auto') WITH ORDINALITY"
        return _json(workspace, f"{objects} AS lines(text, line)", form, "JSON", "record")
    if any(line.startswith('{"') for line in first_lines):
        return _json(workspace, _lines(text.path), form, "JSON Lines", "line")
    return _separated(workspace, source, text, form)


def separator_named(name: str) -> str:
    return SEPARATORS.get(name, name.replace("\\t", "\t"))


def _lines(path: Path) -> str:
    # Whole lines, because DuckDB's own splitting drops the blank ones and so loses the numbers.
    return f"""read_csv({literal(path)}, columns = {{text: 'VARCHAR'}}, auto_detect = false,
                        header = false, delim = chr(10), quote = '', escape = '',
                        strict_mode = false, max_line_size = {4 * LINE_LENGTH},
                        buffer_size = {8 * LINE_LENGTH})
               WITH ORDINALITY AS lines(text, line)"""


def _separated(workspace: Workspace, source: Source, text: Text, form: Form) -> Grid:
    options, head = workspace.options, text.start.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    csv.field_size_limit(LINE_LENGTH)
    plain = replace(options, columns={})  # naming a column must not change the separator
    name = options.separator or max(
        SEPARATORS, key=lambda name: plausibility(_split(head, SEPARATORS[name]), form, plain)
    )
    separator = separator_named(name)
    description = f"{name}-separated {text.encoding} text"
    if text.has_quotes and len(separator) == 1 and options.quotes != "text":
        records = quoted_records(source, text.encoding, separator, sure=options.quotes == "csv")
        return Grid(_stage(workspace, records), description)
    cells = f"string_split(text, {literal(separator)})"
    if separator == " ":
        cells = "list_filter(string_split(replace(text, chr(9), ' '), ' '), lambda c: c <> '')"
    return Grid(
        f"SELECT line, {cells} AS cells, NULL AS fault FROM {_lines(text.path)}", description
    )


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if len(separator) > 1:
        return [line.split(separator) for line in lines]
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _stage(workspace: Workspace, records: Iterable[Record]) -> str:
    path = workspace.new_path()
    with path.open("wb") as out:
        for line, cells, fault in records:
            out.write(orjson.dumps({"line": line, "cells": cells, "fault": fault}) + b"\n")
    return f"""FROM read_json({literal(path)}, format = 'newline_delimited',
                              columns = {{line: 'BIGINT', cells: 'VARCHAR[]', fault: 'VARCHAR'}})"""


def _json(workspace: Workspace, lines: str, form: Form, description: str, unit: str) -> Grid:
    found = workspace.all(
        f"""SELECT DISTINCT unnest(try(json_keys(text))) FROM {lines}
            ORDER BY ALL LIMIT {MOST_COLUMNS}"""
    )
    names = [name for (name,) in found]
    if not names:
        raise InputError(f"no {unit} of it is a JSON object with {form.noun}")
    pointers = (literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
    sql = f"""SELECT line, try(json_extract_string(text, [{", ".join(pointers)}])) AS cells,
                     CASE WHEN cells IS NULL OR NOT starts_with(ltrim(text, ' \t'), '{{')
                          THEN 'it is not a JSON object' END AS fault
              FROM {lines} WHERE trim(text) <> ''"""
    return Grid(sql, description, unit, names)


def _parquet(workspace: Workspace, source: Source) -> Grid:
    # A copy, because DuckDB would take brackets and stars in the user's path for a pattern.
    table = f"read_parquet({literal(shutil.copyfile(source.path, workspace.new_path()))})"
    columns = [(name, kind) for name, kind, *_ in workspace.all(f"DESCRIBE FROM {table}")]
    cells = (_as_text(f"#{number}", kind) for number, (_, kind) in enumerate(columns, 1))
    sql = f"""SELECT row_number() OVER () AS line, [{", ".join(cells)}] AS cells, NULL AS fault
              FROM {table}"""
    return Grid(sql, "Parquet", "row", [name for name, _ in columns])


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]"):
        return f"to_json({column})::VARCHAR"
    if kind in ("FLOAT", "DOUBLE"):  # data frames turn whole ids into floats
        return rf"regexp_replace({column}::VARCHAR, '\.0$', '')"
    return f"{column}::VARCHAR"


def _workbook(workspace: Workspace, source: Source, form: Form) -> Grid:
    import openpyxl

    options = workspace.options
    # Its warnings are about styles. It streams, which the faster libraries do not.
    with warnings.catch_warnings(action="ignore"), source.path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if options.sheet in (None, sheet.title)]
            if not sheets:
                raise InputError(f"--sheet must be one of {', '.join(book.sheetnames)}")
            for sheet in sheets:
                sheet.reset_dimensions()  # the stated size is often wrong
            sheet = max(
                sheets,
                key=lambda sheet: plausibility(
                    list(islice(_texts(sheet.values), HEAD_ROWS)), form, options
                ),
            )
            records = ((line, row, None) for line, row in enumerate(_texts(sheet.values), 1))
            return Grid(_stage(workspace, records), f"sheet {sheet.title!r}", "row")
        except Exception as error:  # openpyxl has no error class of its own for a damaged file
            raise InputError(f"it cannot be read: {first_line(error)}") from error


def _texts(rows: Iterable[Sequence[object]]) -> Iterator[list[str]]:
    for row in rows:
        plain = (
            int(v) if isinstance(v, float) and v.is_integer() else v for v in row[:MOST_COLUMNS]
        )
        yield ["" if value is None else str(value) for value in plain]
