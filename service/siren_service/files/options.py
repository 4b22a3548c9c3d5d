"""What the user may say about a file that the reader would otherwise work out."""

import argparse
from dataclasses import dataclass, fields
from typing import Self


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    user_column: str | None = None
    item_column: str | None = None
    rating_column: str | None = None
    time_column: str | None = None
    title_column: str | None = None
    categories_column: str | None = None
    available_column: str | None = None
    category_separator: str = "|"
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
        given = {field.name: getattr(args, field.name, None) for field in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def column(self, role: str) -> str | None:
        chosen: str | None = getattr(self, f"{role}_column")
        return chosen
