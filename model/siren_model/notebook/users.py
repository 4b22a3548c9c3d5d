"""The ratings and events of the fitted frame, which a saved model keeps beside its vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from numpy.typing import NDArray

from siren_model.arrays import Floats, Ints
from siren_model.bundle.model import Model
from siren_model.data.history import History
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import Popularity

PREFIX = "frame."  # of the names of a notebook's own arrays in a bundle


@dataclass(frozen=True)
class Users:
    """The columns of `Interactions`, by the model's rows."""

    offsets: Ints
    items: Ints
    kinds: Ints
    values: Floats
    times: Floats
    popularity: Floats  # `Popularity.counts`

    @classmethod
    def of(cls, rows: Interactions) -> Self:
        columns = (rows.offsets, rows.items, rows.kinds, rows.values, rows.times)
        return cls(*columns, Popularity.of(rows.edges).counts)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        """None for a bundle that holds only the users' vectors."""
        if PREFIX + "offsets" not in arrays:
            return None
        return cls(*(arrays[PREFIX + field.name] for field in fields(cls)))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {PREFIX + name: array for name, array in vars(self).items()}

    def history(self, user_row: int, model: Model) -> History:
        rows = slice(*self.offsets[user_row : user_row + 2])
        columns = (self.items[rows], self.values[rows], self.times[rows])
        return History.of(*columns, model.scale, self.kinds[rows], vocabulary=model.vocabulary)
