"""The options that the service adds to those of a list, and options that are given as text."""

from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any, Literal, Self, get_origin

from pydantic import BaseModel, Field

from siren_model.ranking.options import NO_NUL, Id, K, ListOptions, Name
from siren_service.errors import FieldError

__all__ = ["NO_NUL", "Id", "K", "Name", "SavedOptions", "ServedOptions", "ViewerOptions"]

MOST_ROTATION_DAYS = 90


class SavedOptions(ListOptions):
    """All that a placement can hold."""

    source: Literal["personal", "trending"] = Field(
        default="personal",
        description="`trending` orders by trend alone, with the user's exclusions and every rule.",
    )
    rotate: float | None = Field(
        default=None,
        gt=0,
        le=MOST_ROTATION_DAYS,
        description="Leave out what the user was shown in this many days, and ignored.",
    )

    def on_top_of(self, saved: SavedOptions) -> Self:
        """As `within`, but not computed again: equal queries share one of these objects."""
        known = self.placed.get(id(saved))
        if known is None:
            placed = self.within(saved)
            vars(placed).pop("placed")
            self.placed.clear()
            known = self.placed[id(saved)] = (placed, saved)  # which keeps that id from reuse
        return known[0]

    @cached_property
    def placed(self) -> dict[int, tuple[Self, SavedOptions]]:
        return {}


class ServedOptions(SavedOptions):
    track: bool = Field(
        default=True,
        description="Log the list as shown, and apply experiments. Send false for a preview.",
    )


class ViewerOptions(ServedOptions):
    """For lists that are not a user's own: similar items and trending."""

    user_id: Id | None = Field(
        default=None, description="Applies this user's exclusions, and leans to their taste."
    )


@cache
def repeatable(model: type[BaseModel]) -> frozenset[str]:
    """The options that a query or a command line may give more than once."""
    fields = model.model_fields.items()
    return frozenset(name for name, field in fields if get_origin(field.annotation) is list)


def from_text[M: BaseModel](model: type[M], pairs: Iterable[tuple[str, str]]) -> M:
    """From the names and values of a query or a command line."""
    given: dict[str, Any] = {}
    lists = repeatable(model)
    for name, value in pairs:
        if name in lists:
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            raise FieldError(name, "give it once")
    return model.model_validate(given)
