"""What a caller may ask of any list of items. This module imports neither NumPy nor FAISS."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
)

from siren_model.errors import InputError
from siren_model.ranking import filters
from siren_model.ranking.attributes import CATEGORIES
from siren_model.ranking.conditions import And, Comparison, Condition, comparisons, reads_clock

ID_LENGTH = 256  # characters in a user id, an item id or a category
MOST_K = 1_000
MOST_EXCLUDED = 5_000
MOST_CATEGORIES = 100
MOST_INTERESTS = 20
MOST_BOOSTS = 10
MOST_FACTOR = 1e9  # and its inverse is the least
MOST_PINS = 100
MOST_CAPS = 5  # attributes in `max_per`
MOST_KINDS = 64
NO_NUL = r"^[^\x00]*$"  # Postgres text cannot hold one


class OptionError(InputError):
    """An option that this catalogue, or these kinds of event, cannot answer."""

    def __init__(self, field: str, message: str, position: int | None = None) -> None:
        super().__init__(f"{field}: {message}")
        self.field, self.message = field, message
        self.position = position  # in a filter, the characters before the fault


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


def _parses(text: str) -> str:
    filters.parse(text)
    return text


def _blank_as_none(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _from_json(value: object) -> object:
    """A query string and a command line give a structured option as JSON text."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError, RecursionError:
        raise ValueError("this must be JSON") from None


def _each_from_json(value: object) -> object:
    """The text is a whole JSON list, or the option is repeated with one object each time."""
    if not isinstance(value, str | list):
        return value
    entries: list[object] = []
    for entry in [value] if isinstance(value, str) else value:
        parsed = _from_json(entry)
        entries += parsed if isinstance(entry, str) and isinstance(parsed, list) else [parsed]
    return entries


Name = Annotated[str, StringConstraints(min_length=1, max_length=ID_LENGTH, pattern=NO_NUL)]
Id = Annotated[
    Name,
    BeforeValidator(_digits, json_schema_input_type=Name | int),
    Field(description="Text. A JSON integer means its digits."),
]
K = Annotated[int, Field(ge=1, le=MOST_K, description="How many to return.")]
Filter = Annotated[
    str,
    StringConstraints(max_length=filters.MOST_CHARACTERS, pattern=NO_NUL),
    AfterValidator(_parses),
]


class Boost(BaseModel):
    model_config = ConfigDict(extra="forbid")

    filter: Filter = Field(examples=['"Comedy" in categories'])
    factor: float = Field(
        ge=1 / MOST_FACTOR,
        le=MOST_FACTOR,
        description="Multiplies the predicted odds. Under 1 buries.",
        examples=[2],
    )

    @property
    def condition(self) -> Condition:
        return filters.parse(self.filter)


class Pin(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: Id
    position: int = Field(ge=1, le=MOST_K, description="1 is the top.")


class ListOptions(BaseModel):
    """Treat it as frozen. `model_copy` would keep the cached properties: use `replace`."""

    model_config = ConfigDict(extra="forbid")

    k: K = 20
    exclude: list[Id] = Field(
        default_factory=list,
        max_length=MOST_EXCLUDED,
        description="Items to leave out. For the next page, send the ids already shown.",
    )
    category: list[Name] = Field(
        default_factory=list, max_length=MOST_CATEGORIES, description="Only items in any of these."
    )
    filter: Annotated[Filter | None, BeforeValidator(_blank_as_none)] = Field(
        default=None, description='Only items that pass, such as `price < 20 and "DE" in regions`.'
    )
    boosts: Annotated[list[Boost], BeforeValidator(_each_from_json)] = Field(
        default_factory=list,
        max_length=MOST_BOOSTS,
        description="Move the items that pass a filter up or down. JSON text in a query.",
    )
    pins: Annotated[list[Pin], BeforeValidator(_each_from_json)] = Field(
        default_factory=list,
        max_length=MOST_PINS,
        description="Put items at fixed places, if they are eligible. JSON text in a query.",
    )
    max_per: Annotated[
        dict[Name, Annotated[int, Field(ge=1, le=MOST_K)]], BeforeValidator(_from_json)
    ] = Field(
        default_factory=dict,
        max_length=MOST_CAPS,
        description='The most items with one value, such as `{"brand": 2}`. JSON text in a query.',
    )
    with_event: list[Name] = Field(
        default_factory=list,
        max_length=MOST_KINDS,
        description="Only items on which the user has an event of one of these kinds, or `any`.",
    )
    without_event: list[Name] = Field(
        default_factory=list,
        max_length=MOST_KINDS,
        description="Leave out items on which the user has an event of these kinds, or `any`.",
    )
    interests: list[Name] = Field(
        default_factory=list,
        max_length=MOST_INTERESTS,
        description="Categories that a newcomer chose. They count less as feedback builds up.",
    )
    placement: Name | None = Field(default=None, description="The name of saved options.")
    diversity: float = Field(
        default=0, ge=0, le=1, description="0 ranks by score alone, 1 by variety alone."
    )
    explain: bool = Field(default=False, description="Add the likes that contributed most.")
    titles: bool = Field(default=False, description="Add each item's title and categories.")

    # The `category` and `filter` of the placement that these options are within.
    _saved: tuple[tuple[str, ...], str | None] | None = PrivateAttr(None)

    @cached_property
    def condition(self) -> Condition | None:
        """What `category` and `filter` ask of an item."""
        parts = self._conditions()
        return And(tuple(parts)) if len(parts) > 1 else next(iter(parts), None)

    @cached_property
    def attributes(self) -> frozenset[str]:
        """Those that the list depends on, beside availability. "categories" may be one."""
        names = {c.attribute for each in self._all_conditions() for c in comparisons(each)}
        if self.interests:
            names.add(CATEGORIES)
        return frozenset(names | self.max_per.keys())

    @cached_property
    def reads_clock(self) -> bool:
        """If so, the list may change with each minute."""
        return any(map(reads_clock, self._all_conditions()))

    @cached_property
    def digest(self) -> bytes:
        """Equal for options that ask for the same list."""
        asked = [*_digested(self), self._saved]
        return hashlib.blake2b(repr(asked).encode(), digest_size=16).digest()

    def replace(self, **changes: object) -> Self:
        """A copy with these values, which are not validated."""
        copy = self.model_copy(update=changes)
        for name in ("condition", "attributes", "reads_clock", "digest"):
            vars(copy).pop(name, None)
        return copy

    def within(self, saved: ListOptions) -> Self:
        """These options on top of a placement's.

        Filters, exclusions, caps, boosts and pins add up. Otherwise what is given here wins.
        """
        unset = type(self).model_fields.keys() - self.model_fields_set - {"category", "filter"}
        values = {name: getattr(saved, name) for name in saved.model_fields_set & unset}
        values |= {name: getattr(saved, name) + getattr(self, name) for name in _ADDED_UP}
        values["max_per"] = saved.max_per | {
            name: min(most, saved.max_per.get(name, most)) for name, most in self.max_per.items()
        }
        placed = self.replace(**values)
        placed._saved = (tuple(saved.category), saved.filter)
        return placed

    def _conditions(self) -> list[Condition]:
        own, saved = _conditions(self.category, self.filter), self._saved
        return _conditions(*saved) + own if saved else own

    def _all_conditions(self) -> list[Condition]:
        boosted = [boost.condition for boost in self.boosts]
        return [self.condition, *boosted] if self.condition else boosted


_ADDED_UP = ("exclude", "boosts", "pins", "without_event")
_digested = attrgetter(*(name for name in ListOptions.model_fields if name != "placement"))


def in_categories(names: Sequence[str]) -> Condition:
    return Comparison(CATEGORIES, "has", tuple(names))


def _conditions(category: Sequence[str], text: str | None) -> list[Condition]:
    parts = [in_categories(category)] if category else []
    return [*parts, filters.parse(text)] if text else parts
