"""From a path, a pipe or an archive to one plain file."""

import gzip
import math
import sys
import zlib
from dataclasses import dataclass
from io import Reader
from pathlib import Path, PurePosixPath
from typing import Literal
from zipfile import BadZipFile, ZipFile, is_zipfile

from siren_model.errors import InputError
from siren_service.files.forms import Form
from siren_service.files.workspace import Workspace

# Real tables shrink 3 to 20 times.
EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 64 * 2**20
TABLE_SUFFIXES = {".csv", ".tsv", ".dat", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"}
_ZIP = b"PK\x03\x04"


@dataclass(frozen=True)
class Source:
    name: str  # as the user knows it
    path: Path
    format: Literal["text", "parquet", "xlsx"]


def open_source(workspace: Workspace, given: str, form: Form) -> Source:
    """Formats are told by their first bytes, so that pipes and misnamed files work."""
    name, path = "standard input" if given == "-" else given, Path(given)
    if given == "-":
        path = _spool(workspace, sys.stdin.buffer, name)
    elif not path.is_file():
        with path.open("rb") as pipe:
            path = _spool(workspace, pipe, name)
    limit = max(ALWAYS_ALLOWED_BYTES, EXPANSION * path.stat().st_size)
    try:
        if _starts_with(path, b"\x1f\x8b"):
            with gzip.open(path) as unzipped:
                path = _spool(workspace, unzipped, name, limit)
        if _starts_with(path, _ZIP) and not _is_workbook(path):
            with ZipFile(path) as archive:
                member = _pick_member(archive, name, form)
                with archive.open(member) as packed:
                    name, path = f"{name}: {member}", _spool(workspace, packed, name, limit)
        if _starts_with(path, _ZIP):
            with ZipFile(path) as archive:
                _check_size(name, sum(part.file_size for part in archive.infolist()), limit)
            return Source(name, path, "xlsx")
    except (BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError) as error:
        raise InputError(f"{name} cannot be unpacked: {error}") from error
    if _starts_with(path, b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or encrypted Excel file: save it as plain xlsx or CSV")
    return Source(name, path, "parquet" if _starts_with(path, b"PAR1") else "text")


def archive_holds(given: str, form: Form) -> bool:
    """Whether that is a zip file with a member named for this kind of table."""
    if given == "-" or not Path(given).is_file() or not is_zipfile(given):
        return False
    with ZipFile(given) as archive:
        return len(_named_members(archive, form)) == 1


def _members(archive: ZipFile) -> list[PurePosixPath]:
    files = (PurePosixPath(part.filename) for part in archive.infolist() if not part.is_dir())
    return [file for file in files if not file.name.lower().startswith((".", "readme", "licen"))]


def _named_members(archive: ZipFile, form: Form) -> list[PurePosixPath]:
    return [file for file in _members(archive) if form.file_names.fullmatch(file.name.lower())]


def _pick_member(archive: ZipFile, name: str, form: Form) -> str:
    tables = [file for file in _members(archive) if file.suffix.lower() in TABLE_SUFFIXES]
    found = _named_members(archive, form) or tables
    if len(found) != 1:
        listed = ", ".join(map(str, found[:10])) or "no table"
        raise InputError(f"{name} holds {listed}: unpack it and name the file of {form.noun}")
    return str(found[0])


def _check_size(name: str, size: int, limit: float) -> None:
    if size > limit:
        raise InputError(
            f"{name} unpacks to over {limit // 2**20:,} MB, and the limit is {EXPANSION} times "
            "its size. If that is right, unpack it first"
        )


def _spool(workspace: Workspace, stream: Reader[bytes], name: str, limit: float = math.inf) -> Path:
    path = workspace.new_path()
    with path.open("wb") as out:
        while block := stream.read(2**20):
            out.write(block)
            _check_size(name, out.tell(), limit)
    return path


def _is_workbook(path: Path) -> bool:
    with ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic
