"""What a caller may ask of any list of items."""

import hashlib
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from siren_model.ranking import options
from siren_service import limits
from siren_service.errors import FieldError

NO_NUL = r"^[^\x00]*$"  # Postgres text cannot hold one


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


Name = Annotated[str, StringConstraints(min_length=1, max_length=limits.ID_LENGTH, pattern=NO_NUL)]
Id = Annotated[
    Name,
    BeforeValidator(_digits, json_schema_input_type=Name | int),
    Field(description="Text. A JSON integer means its digits."),
]
K = Annotated[int, Field(ge=1, le=limits.K, description="How many to return.")]


class ListOptions(BaseModel):
    k: K = 20
    exclude: list[Id] = Field(
        default_factory=list,
        max_length=limits.EXCLUDE,
        description="Items to leave out. For the next page, send the ids already shown.",
    )
    category: list[Name] = Field(
        default_factory=list,
        max_length=limits.CATEGORIES,
        description="Only items in any of these.",
    )
    diversity: float = Field(
        default=0, ge=0, le=1, description="0 ranks by score alone, 1 by variety alone."
    )
    explain: bool = Field(default=False, description="Add the likes that contributed most.")
    titles: bool = Field(default=False, description="Add each item's title and categories.")

    @cached_property
    def digest(self) -> bytes:
        asked = (self.k, self.exclude, self.category, self.diversity, self.explain, self.titles)
        return hashlib.blake2b(repr(asked).encode(), digest_size=16).digest()


_OPTIONS = frozenset(ListOptions.model_fields)
_MEANT = {name: name for name in _OPTIONS} | {"limit": "k", "offset": "exclude", "page": "exclude"}


def refuse_misspelt(names: Iterable[str]) -> None:
    """Of a query. Other unknown names, such as a cache buster's, do no harm and are passed over."""
    for name in sorted(set(names) - _OPTIONS)[:20]:
        for near in get_close_matches(name[:40].lower().partition("[")[0], _MEANT, 1, cutoff=0.75):
            raise FieldError(name[:40], f"there is no such option: use {_MEANT[near]}")


class SavedOptions(options.ListOptions):
    """All that a placement can hold."""

    source: Literal["personal", "trending"] = "personal"
    rotate: float | None = Field(default=None, gt=0, le=90)
