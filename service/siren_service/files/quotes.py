"""Separated text with quotes. A stray one must not swallow the rows after it."""

import csv
from collections.abc import Iterator, Sequence

from siren_model.errors import InputError
from siren_service.files.cells import is_number
from siren_service.files.sources import Source

Record = tuple[int, Sequence[str], str | None]  # line, cells, and why it could not be split
AS_TEXT = "give --quotes text if quotes are ordinary characters in this file"


def quoted_records(
    source: Source, encoding: str, separator: str, *, sure: bool
) -> Iterator[Record]:
    """Python's parser reports a stray quote, where DuckDB's stops or silently drops text."""
    with source.path.open(encoding=encoding, newline="") as file:
        if file.read(1) != "\ufeff":
            file.seek(0)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            line = reader.line_num + 1
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                fault = f'a quote is left open or misplaced ({error}); write "" for one in a value'
                fault += f", or {AS_TEXT}"
                if reader.line_num > line:  # it has swallowed other rows, so it cannot be skipped
                    raise InputError(f"line {line}: {fault}") from None
                yield line, (), fault
                continue
            if reader.line_num > line and not sure and _hides_rows(cells, separator):
                raise InputError(
                    f"line {line}: a quoted value runs on to line {reader.line_num}, over what "
                    f"look like other rows. Give --quotes csv if it is one value, or {AS_TEXT}"
                )
            yield line, cells, None


def _hides_rows(cells: list[str], separator: str) -> bool:
    """Whether each line of this record would be a row like it, if the quotes were text."""
    at = next((at for at, cell in enumerate(cells) if "\n" in cell), None)
    if at is None:
        return False
    rows = [line.split(separator) for line in cells[at].replace("\r", "").split("\n")]
    rows[0], rows[-1] = cells[:at] + rows[0], rows[-1] + cells[at + 1 :]
    numbers = [n for n, cell in enumerate(cells) if n != at and is_number(cell)]
    return (bool(numbers) or len(rows) > 2) and all(
        len(row) == len(cells) > 1 and all(is_number(row[n]) for n in numbers) for row in rows
    )
