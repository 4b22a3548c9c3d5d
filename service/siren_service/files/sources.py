"""From a path, a pipe or an archive to one plain file."""

import gzip
import math
import re
import sys
import zlib
from io import Reader
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, is_zipfile

from siren_model.errors import InputError
from siren_service.files.forms import Form
from siren_service.files.workspace import Workspace

EXPANSION = 100  # real tables shrink 3 to 20 times
ALWAYS_ALLOWED_BYTES = 64 * 2**20
TABLE_SUFFIXES = {".csv", ".tsv", ".dat", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"}
ZIP = b"PK\x03\x04"


def unpack(workspace: Workspace, given: str, form: Form) -> tuple[str, Path]:
    """The file's name, as the user knows it, and its plain content."""
    name, path = "standard input" if given == "-" else given, Path(given)
    if given == "-" or not path.is_file():
        with sys.stdin.buffer if given == "-" else path.open("rb") as pipe:
            path = _copy(workspace, pipe, math.inf)
    limit = max(ALWAYS_ALLOWED_BYTES, EXPANSION * path.stat().st_size)
    try:
        if starts_with(path, b"\x1f\x8b"):
            with gzip.open(path) as unzipped:
                path = _copy(workspace, unzipped, limit)
        if starts_with(path, ZIP) and "xl/workbook.xml" not in _sizes(path):
            usual, tables = _members(path, form)
            if len(found := usual or tables) != 1:
                listed = ", ".join(found[:10]) or "no table"
                raise InputError(f"it holds {listed}. Unpack it and name the file of {form.noun}")
            with ZipFile(path) as archive, archive.open(found[0]) as packed:
                name, path = f"{name}: {found[0]}", _copy(workspace, packed, limit)
        if starts_with(path, ZIP):
            _check_size(sum(_sizes(path).values()), limit)
    except (InputError, BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError) as error:
        raise InputError(f"{name} cannot be unpacked: {error}") from error
    return name, path


def archive_holds(given: str, form: Form) -> bool:
    """Whether that is a zip file with a member named for this kind of table."""
    return Path(given).is_file() and is_zipfile(given) and len(_members(Path(given), form)[0]) == 1


def starts_with(path: Path, magic: bytes) -> bool:
    """Formats are told by their first bytes, so that pipes and misnamed files work."""
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _sizes(path: Path) -> dict[str, int]:
    with ZipFile(path) as archive:
        return {part.filename: part.file_size for part in archive.infolist() if not part.is_dir()}


def _members(path: Path, form: Form) -> tuple[list[str], list[str]]:
    """Those with a usual name for this kind of table, and all that may be tables."""
    names = {member: PurePosixPath(member.lower()).name for member in _sizes(path)}
    names = {m: name for m, name in names.items() if not name.startswith((".", "readme", "licen"))}
    usual = [member for member, name in names.items() if re.fullmatch(form.file_names, name)]
    return usual, [member for member, name in names.items() if Path(name).suffix in TABLE_SUFFIXES]


def _copy(workspace: Workspace, stream: Reader[bytes], limit: float) -> Path:
    with (path := workspace.new_path()).open("wb") as out:
        while block := stream.read(2**20):
            out.write(block)
            _check_size(out.tell(), limit)
    return path


def _check_size(size: int, limit: float) -> None:
    if size > limit:
        raise InputError(f"it unpacks to over {limit // 2**20:,} MB, the limit. Unpack it first")
