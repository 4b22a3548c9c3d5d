"""What a caller may ask of any list of items."""

import hashlib
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from siren_service import limits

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
