"""What the user may say about a file that the reader would otherwise work out."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    columns: Mapping[str, str]  # role: a name, a position or "none"
    constants: Mapping[str, str]  # role: its value in every row, where a file has no such column
    event: Sequence[str] = ()  # KIND, or THEIRS=KIND
    attribute: Sequence[tuple[str, str]] = ()  # a name and its type
    category_separator: str | None = None
    separator: str | None = None
    quotes: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_format: str | None = None
    unrated: float | None = None
    scale: tuple[float, float] | None = None
    like_above: float | None = None
    skip_bad_rows: bool = False

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        given = {name: value for name, value in vars(args).items() if value is not None}
        columns = {n.removesuffix("_column"): given[n] for n in given if n.endswith("_column")}
        kind = next((kind for kind in given.get("event", ()) if "=" not in kind), None)
        constants = {r: v for r, v in [("user", given.get("user_id")), ("event", kind)] if v}
        plain = {field.name: given[field.name] for field in fields(cls) if field.name in given}
        return cls(columns=columns, constants=constants, **plain)
