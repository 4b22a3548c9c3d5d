"""The types that an item's attributes can have."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

type AttributeType = Literal["number", "text", "boolean", "date", "list"]
type Scalar = bool | float | str  # a date is ISO 8601 text
type Value = Scalar | Sequence[str | float]

CATEGORIES = "categories"  # the list that every item has, though it may be empty
NAME_LENGTH = 64
_starts_as_date = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)").match


def is_attribute_name(name: str) -> bool:
    """A filter can name any of these, if need be in backquotes."""
    is_plain = name.isprintable() and "`" not in name and name == name.strip()
    return is_plain and 0 < len(name) <= NAME_LENGTH and name != CATEGORIES


def seconds_of(text: str) -> float | None:
    """Since 1970, or None if the text is not an ISO date. A time without a zone is UTC."""
    if not _starts_as_date(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def type_of(value: Value) -> AttributeType:
    match value:
        case bool():
            return "boolean"
        case int() | float():
            return "number"
        case str():
            return "text" if seconds_of(value) is None else "date"
        case _:
            return "list"
