"""From bytes to lines of UTF-8."""

from dataclasses import dataclass
from pathlib import Path

from siren_model.errors import InputError
from siren_service.files.sources import Source
from siren_service.files.workspace import Workspace

LINE_LENGTH = 1_000_000  # characters
SAMPLE_BYTES = 2**16
USUAL_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Told apart only by a handful of different letters: a lone é is as good a й or a ń.
OTHER_ENCODINGS = ("cp1250", "cp1251", "cp932", "gb18030", "cp949", "big5")
HANDFUL = 6


@dataclass(frozen=True)
class Text:
    path: Path  # UTF-8, every line ending in \n
    encoding: str  # of the source
    start: str
    has_quotes: bool


def decode(workspace: Workspace, source: Source) -> Text:
    encoding = workspace.options.encoding or _detect_encoding(source)
    path, has_quotes, unfinished = workspace.new_path(), False, 0
    try:
        with source.path.open(encoding=encoding) as text, path.open("wb") as out:
            start = block = text.read(LINE_LENGTH).removeprefix("\ufeff")
            while block:
                unfinished += len(block.partition("\n")[0])
                if unfinished > LINE_LENGTH and not is_json_array(start):
                    raise InputError(f"it has a line of over {LINE_LENGTH:,} characters")
                if "\n" in block:
                    unfinished = len(block.rpartition("\n")[2])
                has_quotes = has_quotes or '"' in block
                out.write(block.encode())
                block = text.read(LINE_LENGTH)
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        raise InputError(
            f"it is not {encoding} text near {near!r}: name its encoding with --encoding"
        ) from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding {encoding} cannot be used: {error}") from None
    return Text(path, encoding, start, has_quotes)


def is_json_array(start: str) -> bool:
    return "".join(start[:200].split()).startswith(("[{", "[]"))


def _detect_encoding(source: Source) -> str:
    sample = _telling_lines(source.path)
    if not sample:
        return "ASCII"
    import chardet

    letters = sum(byte > 127 for byte in set(sample))
    candidates = USUAL_ENCODINGS + (OTHER_ENCODINGS if letters >= HANDFUL else ())
    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=candidates)
    if not found["encoding"]:
        raise InputError(
            "it is not text, Parquet, xlsx, gzip or zip. If it is text, give --encoding"
        )
    return found["encoding"]


def _telling_lines(path: Path) -> bytes:
    """The first that are not plain ASCII. Among a million numbers, one accent would be lost."""
    sample = b""
    with path.open("rb") as file:
        while len(sample) < SAMPLE_BYTES and (block := file.read(SAMPLE_BYTES)):
            if b"\0" in block and file.tell() == len(block):
                return block  # UTF-16 cannot be cut at the byte of a line end
            block += file.readline(SAMPLE_BYTES)
            if not block.isascii():
                sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
    return sample
