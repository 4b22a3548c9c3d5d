"""What an item's attributes may be. Values are plain JSON, and a date is ISO text."""

import re

from siren_model.errors import InputError
from siren_model.ranking.attributes import (
    NAME_LENGTH,
    AttributeType,
    Value,
    is_attribute_name,
    type_of,
)

__all__ = ["NAME_LENGTH", "AttributeType", "Value", "check_name", "check_value", "fits", "type_of"]

DESCRIPTION_LENGTH = 10_000  # characters
MOST_ATTRIBUTES = 100  # names in the whole catalogue
TEXT_LENGTH = 1_000  # characters in a text, or in one value of a list
LIST_LENGTH = 500
ITEM_BYTES = 16_384  # one item's attributes, as JSON
LARGEST_NUMBER = 2**53  # beyond it, a filter could not tell whole numbers apart

RESERVED = ("item_id", "title", "description", "categories", "available")


def check_name(name: str) -> str:
    if name in RESERVED:
        raise InputError(f"{name!r} is a field of the item itself, and cannot name an attribute")
    if not (is_attribute_name(name) and re.match(r"\w", name)):
        raise InputError(
            f"an attribute's name is up to {NAME_LENGTH} characters, starts with a letter or a "
            f"digit, and has no backtick or trailing space: {name[:NAME_LENGTH]!r}"
        )
    return name


def check_value(value: object) -> Value:
    match value:
        case bool():
            return value
        case list():
            if len(value) > LIST_LENGTH:
                raise InputError(f"a list holds at most {LIST_LENGTH} values")
            return list(map(_check_text_or_number, value))
        case str() | int() | float():
            return _check_text_or_number(value)
    raise InputError("an attribute is a number, text, a boolean, a date or a list")


def fits(value: Value, kind: AttributeType) -> bool:
    """Text may look like a date."""
    return isinstance(value, str) if kind == "text" else type_of(value) == kind


def _check_text_or_number(value: object) -> str | float:
    if isinstance(value, str):
        if len(value) > TEXT_LENGTH:
            raise InputError(f"a text is at most {TEXT_LENGTH:,} characters")
        if not value.isprintable() and re.search("[\0\ud800-\udfff]", value):
            raise InputError("text must be valid Unicode, without the NUL character")
        return value
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError("a list holds only text and numbers")
    if not abs(value) <= LARGEST_NUMBER:  # NaN fails too
        raise InputError(f"a number is at most {LARGEST_NUMBER:,}: send a longer one as text")
    return value
