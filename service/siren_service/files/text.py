"""From bytes to lines of UTF-8, and from quoted text to records."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from siren_model.errors import InputError
from siren_service.files.cells import is_number

LINE_LENGTH = 1_000_000  # characters
SAMPLE_BYTES = 2**16
USUAL_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Told apart only by a handful of different letters: a lone é is as good a й or a ń.
OTHER_ENCODINGS = ("cp1250", "cp1251", "cp932", "gb18030", "cp949", "big5")
HANDFUL = 6
AS_TEXT = "give --quotes text if quotes are ordinary characters in this file"

type Record = tuple[int, Sequence[str], str | None]  # line, cells, and why it cannot be used


def decode(source: Path, encoding: str, target: Path) -> tuple[str, bool]:
    """Copy it as UTF-8, with plain line ends. Returns its start, and whether it has quotes."""
    has_quotes, unfinished = False, 0
    try:
        with source.open(encoding=encoding) as text, target.open("wb") as out:
            start = block = text.read(LINE_LENGTH).removeprefix("\ufeff")
            while block:
                unfinished += len(block.partition("\n")[0])
                if unfinished > LINE_LENGTH and not start.lstrip().startswith("["):
                    raise InputError(f"it has a line of over {LINE_LENGTH:,} characters")
                if "\n" in block:
                    unfinished = len(block.rpartition("\n")[2])
                has_quotes = has_quotes or '"' in block
                out.write(block.encode())
                block = text.read(LINE_LENGTH)
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        raise InputError(f"it is not {encoding} text near {near!r}: give --encoding") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding {encoding} cannot be used: {error}") from None
    return start, has_quotes


def detect_encoding(path: Path) -> str:
    """From the first lines that are not ASCII: among a million numbers, an accent would be lost."""
    sample = b""
    with path.open("rb") as file:
        while len(sample) < SAMPLE_BYTES and (block := file.read(SAMPLE_BYTES)):
            if b"\0" in block and file.tell() == len(block):
                sample = block  # UTF-16 cannot be cut at the byte of a line end
            elif not (block := block + file.readline(SAMPLE_BYTES)).isascii():
                sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
    if not sample:
        return "ASCII"
    import chardet

    letters = sum(byte > 127 for byte in set(sample))
    candidates = USUAL_ENCODINGS + (OTHER_ENCODINGS if letters >= HANDFUL else ())
    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=candidates)
    if not found["encoding"]:
        raise InputError("it is not text, Parquet, xlsx, gzip or zip. If it is, give --encoding")
    return found["encoding"]


def quoted_records(path: Path, encoding: str, separator: str, *, sure: bool) -> Iterator[Record]:
    """Python's parser reports a stray quote, where DuckDB's stops or silently drops text."""
    with path.open(encoding=encoding, newline="") as file:
        if file.read(1) != "\ufeff":
            file.seek(0)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            line, cells, fault = reader.line_num + 1, [], None
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                fault = f'a quote is left open or misplaced; write "" for one, or {AS_TEXT}'
            if reader.line_num > line and fault:  # it swallowed other rows, so it is not skipped
                raise InputError(f"line {line}: {fault}")
            if reader.line_num > line and not sure and _hides_rows(cells, separator):
                raise InputError(
                    f"line {line}: a quoted value runs on to line {reader.line_num}, over what "
                    f"look like other rows. Give --quotes csv if it is one value, or {AS_TEXT}"
                )
            yield line, cells, fault


def _hides_rows(cells: list[str], separator: str) -> bool:
    """Whether each line of this record would be a row like it, if the quotes were text."""
    at = next(at for at, cell in enumerate(cells) if "\n" in cell or "\r" in cell)
    rows = [line.split(separator) for line in (cells[at] + " ").splitlines()]
    rows[0], rows[-1] = cells[:at] + rows[0], rows[-1] + cells[at + 1 :]
    numbers = [n for n, cell in enumerate(cells) if n != at and is_number(cell)]
    return (bool(numbers) or len(rows) > 2) and all(
        len(row) == len(cells) > 1 and all(is_number(row[n]) for n in numbers) for row in rows
    )
