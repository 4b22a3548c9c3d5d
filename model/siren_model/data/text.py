"""What the model reads of an item in the catalogue."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self


class ItemText(NamedTuple):
    title: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()  # categories and text attributes, which count as whole values

    @classmethod
    def of(
        cls,
        title: str | None,
        description: str | None = None,
        categories: Iterable[str] = (),
        attributes: Mapping[str, object] | None = None,
    ) -> Self:
        """Of the attributes, only text and lists of text count: leave dates out."""
        tags = [f"={category}" for category in categories]
        for name, value in sorted((attributes or {}).items()):
            values = value if isinstance(value, list | tuple) else [value]
            tags += [f"{name}={each}" for each in values if isinstance(each, str)]
        return cls(title or "", description or "", tuple(tags))
