"""A frame of items: their text for the model, and their attributes for filters."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from siren_model.data.ids import Positions
from siren_model.data.text import ItemText
from siren_model.errors import InputError
from siren_model.notebook import frames
from siren_model.ranking.attributes import AttributeType, Value, is_attribute_name, type_of
from siren_model.ranking.catalogue import Catalogue

CATEGORY_COLUMNS = ("categories", "category", "genres")  # the first that is present counts


@dataclass(frozen=True)
class Items:
    """Columns with an entry for each item."""

    ids: list[str] = field(default_factory=list)
    titles: list[str | None] = field(default_factory=list)
    descriptions: list[str | None] = field(default_factory=list)
    categories: list[list[str]] = field(default_factory=list)
    available: list[bool] = field(default_factory=list)
    attributes: list[dict[str, Value]] = field(default_factory=list)
    types: dict[str, AttributeType] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Any, id_column: str) -> Self:
        """Every column without a meaning of its own is an attribute."""
        if id_column not in frame:
            raise InputError(f"the items have no column {id_column!r}: name yours with item=")
        ids = [frames.id_text(each, f"column {id_column!r} holds") for each in frame[id_column]]
        if len(set(ids)) < len(ids):
            raise InputError(f"the items have the id {Counter(ids).most_common(1)[0][0]!r} twice")
        names = [name for name in getattr(frame, "columns", frame) if name != id_column]
        columns = {str(name): [_plain(each, name) for each in frame[name]] for name in names}
        if any(len(values) != len(ids) for values in columns.values()):
            raise InputError("the items' columns must have the same length")

        def take(name: str) -> list[Any]:
            return columns.pop(name, [None] * len(ids))

        titles, descriptions = (
            [None if each is None else str(each) for each in take(name)]
            for name in ("title", "description")
        )
        categories = list(map(_categories, take(next(filter(columns.get, CATEGORY_COLUMNS), ""))))
        available = list(map(_available, take("available")))
        types = {name: type_ for name, each in columns.items() if (type_ := _type(name, each))}
        attributes = [
            {name: value for name in types if (value := columns[name][row]) is not None}
            for row in range(len(ids))
        ]
        return cls(ids, titles, descriptions, categories, available, attributes, types)

    @classmethod
    def from_array(cls, array: NDArray[np.uint8]) -> Self:
        return cls(**json.loads(array.tobytes()))

    def to_array(self) -> NDArray[np.uint8]:
        """JSON, as a bundle can hold it."""
        return np.frombuffer(json.dumps(vars(self)).encode(), np.uint8)

    def texts(self) -> dict[str, ItemText]:
        """By id. Dates are text too, but say nothing of taste."""
        texts = {}
        for row, item_id in enumerate(self.ids):
            words = {n: v for n, v in self.attributes[row].items() if self.types[n] != "date"}
            title, description = self.titles[row], self.descriptions[row]
            texts[item_id] = ItemText.of(title, description, self.categories[row], words)
        return texts

    def catalogue(self, positions: Positions) -> Catalogue:
        catalogue = Catalogue(positions)
        catalogue.declare(self.types)
        catalogue.update(
            positions.add(self.ids),
            available=self.available,
            categories=self.categories,
            attributes=self.attributes,
        )
        return catalogue


def _plain(value: Any, name: object) -> Any:
    """As JSON can hold it, or None if it is missing."""
    if frames.is_missing(value):
        return None
    match value:
        case np.datetime64():
            return str(value.astype("datetime64[s]"))
        case np.generic():
            return _plain(value.item(), name)
        case date():
            return value.isoformat()
        case Decimal():
            return _plain(float(value), name)
        case str():
            return value or None
        case int() | float() if math.isfinite(value):
            return value
        case Iterable() if not isinstance(value, dict | bytes):
            entries = [_plain(each, name) for each in value]
            if not any(isinstance(each, list | bool) for each in entries):
                return [each for each in entries if each is not None]
    raise InputError(
        f"the items' column {name!r} holds {value!r}: use numbers, text, booleans, dates, "
        "or lists of text or numbers"
    )


def _categories(value: Any) -> list[str]:
    if value is None:
        return []
    names = value if isinstance(value, list) else str(value).split("|")
    return [name for each in names if (name := str(each).strip())]


def _available(value: Any) -> bool:
    if value not in (None, True, False):
        raise InputError(f"the items' column 'available' holds {value!r}, not true or false")
    return value is None or bool(value)


def _type(name: str, values: list[Any]) -> AttributeType | None:
    """None for a column with no value."""
    types = {type_of(value) for value in values if value is not None}
    if types == {"text", "date"}:
        return "text"
    if len(types) > 1:
        raise InputError(f"the items' column {name!r} mixes {' and '.join(sorted(types))} values")
    if types and not is_attribute_name(name):
        raise InputError(f"{name!r} cannot name an attribute: rename or drop the items' column")
    return next(iter(types), None)
