"""Every format as the same thing: a query for numbered rows of text cells."""

import csv
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from siren_model.errors import InputError
from siren_service.files.cells import literal
from siren_service.files.columns import HEAD_ROWS, plausibility
from siren_service.files.forms import Form
from siren_service.files.sources import ZIP, starts_with
from siren_service.files.text import LINE_LENGTH, Record, decode, detect_encoding, quoted_records
from siren_service.files.workspace import Workspace, first_line

SEPARATORS = {"::": "::", "tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
MOST_COLUMNS = 1_000  # of JSON or a sheet, where one far cell would widen every row


class Grid(NamedTuple):
    sql: str  # selects `line`, `cells` and `fault`: why the row could not be split, or NULL
    description: str
    unit: str = "line"
    names: list[str] | None = None  # where the format itself names the columns and types the text


def read_grid(workspace: Workspace, source: Path, form: Form) -> Grid:
    if starts_with(source, b"PAR1"):
        return _parquet(workspace, source)
    if starts_with(source, ZIP):
        return _workbook(workspace, source, form)
    if starts_with(source, b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or encrypted Excel file: save it as plain xlsx or CSV")
    options, path = workspace.options, workspace.new_path()
    encoding = options.encoding or detect_encoding(source)
    start, has_quotes = decode(source, encoding, path)
    # Whole lines, because DuckDB's own splitting drops the blank ones and so loses the numbers.
    lines = f"""read_csv({literal(path)}, columns = {{text: 'VARCHAR'}}, auto_detect = false,
                         header = false, delim = chr(10), quote = '', escape = '',
                         strict_mode = false, max_line_size = {4 * LINE_LENGTH},
                         buffer_size = {8 * LINE_LENGTH}) WITH ORDINALITY AS lines(text, line)"""
    if re.match(r"\s*(\[\s*)?\{\s*'", start):
        raise InputError("it holds Python literals in single quotes: convert them with json.dumps")
    if re.match(r'\s*(\[\s*[]{]|\{ *\n|\{ *".*, *\n)', start):  # an array, or indented objects
        objects = f"read_json_objects({literal(path)}, format = 'auto') WITH ORDINALITY"
        return _json(workspace, f"{objects} AS lines(text, line)", "JSON", "record")
    if re.match(r'(.*\n)?\s*\{\s*"', start):
        return _json(workspace, lines, "JSON Lines", "line")

    csv.field_size_limit(LINE_LENGTH)
    head, plain = start.split("\n", HEAD_ROWS)[:HEAD_ROWS], replace(options, columns={})
    name = options.separator or max(  # an option for a column must not change it
        SEPARATORS, key=lambda name: plausibility(_split(head, SEPARATORS[name]), form, plain)
    )
    separator, description = separator_named(name), f"{name}-separated {encoding} text"
    if has_quotes and len(separator) == 1 and options.quotes != "text":
        records = quoted_records(source, encoding, separator, sure=options.quotes == "csv")
        return Grid(stage(workspace, records), description)
    cells = f"string_split(text, {literal(separator)})"
    if separator == " ":
        cells = "list_filter(string_split(replace(text, chr(9), ' '), ' '), lambda c: c <> '')"
    return Grid(f"SELECT line, {cells} AS cells, NULL AS fault FROM {lines}", description)


def separator_named(name: str) -> str:
    return SEPARATORS.get(name, name.replace("\\t", "\t"))


def stage(workspace: Workspace, records: Iterable[Record]) -> str:
    """A query for these records."""
    with (path := workspace.new_path()).open("wb") as out:
        for line, cells, fault in records:
            out.write(orjson.dumps({"line": line, "cells": cells, "fault": fault}) + b"\n")
    return f"""FROM read_json({literal(path)}, format = 'newline_delimited',
                              columns = {{line: 'BIGINT', cells: 'VARCHAR[]', fault: 'VARCHAR'}})"""


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if len(separator) > 1:
        return [line.split(separator) for line in lines]
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _json(workspace: Workspace, lines: str, description: str, unit: str) -> Grid:
    keys = f"SELECT DISTINCT unnest(try(json_keys(text))) FROM {lines}"
    names = [name for (name,) in workspace.all(f"{keys} ORDER BY ALL LIMIT {MOST_COLUMNS}")]
    if not names:
        raise InputError(f"no {unit} of it is a JSON object")
    pointers = (literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
    sql = f"""SELECT line, try(json_extract_string(text, [{", ".join(pointers)}])) AS cells,
                     CASE WHEN cells IS NULL OR NOT starts_with(ltrim(text, ' \t'), '{{')
                          THEN 'it is not a JSON object' END AS fault
              FROM {lines} WHERE trim(text) <> ''"""
    return Grid(sql, description, unit, names)


def _parquet(workspace: Workspace, source: Path) -> Grid:
    # A copy, because DuckDB would take brackets and stars in the user's path for a pattern.
    table = f"read_parquet({literal(shutil.copyfile(source, workspace.new_path()))})"
    columns, cells = workspace.all(f"DESCRIBE FROM {table}"), []
    for number, (_, kind, *_) in enumerate(columns, 1):
        text = f"to_json(#{number})::VARCHAR" if kind.endswith("]") else f"#{number}::VARCHAR"
        is_float = kind in ("FLOAT", "DOUBLE")  # data frames turn whole ids into floats
        cells.append(rf"regexp_replace({text}, '\.0$', '')" if is_float else text)
    sql = f"SELECT row_number() OVER () AS line, [{', '.join(cells)}] AS cells, NULL AS fault"
    return Grid(f"{sql} FROM {table}", "Parquet", "row", [name for name, *_ in columns])


def _workbook(workspace: Workspace, source: Path, form: Form) -> Grid:
    import openpyxl

    options = workspace.options
    # Its warnings are about styles. It streams, which the faster libraries do not.
    with warnings.catch_warnings(action="ignore"), source.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if options.sheet in (None, sheet.title)]
            if not sheets:
                raise InputError(f"--sheet must be one of {', '.join(book.sheetnames)}")
            heads = {sheet: list(islice(_texts(sheet), HEAD_ROWS)) for sheet in sheets}
            sheet = max(sheets, key=lambda sheet: plausibility(heads[sheet], form, options))
            records = ((line, row, None) for line, row in enumerate(_texts(sheet), 1))
            return Grid(stage(workspace, records), f"sheet {sheet.title!r}", "row")
        except Exception as error:  # openpyxl has no error class of its own for a damaged file
            raise InputError(f"it cannot be read: {first_line(error)}") from error


def _texts(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # the stated size is often wrong
    for row in sheet.values:
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in row)
        yield ["" if value is None else str(value) for value in islice(whole, MOST_COLUMNS)]
