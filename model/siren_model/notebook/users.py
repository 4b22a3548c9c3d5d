"""The ratings and events of the fitted frame, which a saved model keeps beside its vectors."""

from dataclasses import dataclass
from typing import Self

from siren_model.arrays import Floats, Ints
from siren_model.bundle.files import Bundle
from siren_model.data.history import History
from siren_model.data.interactions import Interactions
from siren_model.data.kinds import Kinds
from siren_model.data.popularity import Popularity
from siren_model.data.scale import Scale

_ARRAYS = ("offsets", "items", "kinds", "values", "times", "popularity")
_SECTION = "frame"  # of the manifest, and the prefix of the arrays' names


@dataclass(frozen=True)
class Users:
    """The columns of `Interactions`, by the model's rows."""

    offsets: Ints
    items: Ints
    kinds: Ints
    values: Floats
    times: Floats
    popularity: Floats  # `Popularity.counts`
    present: float
    vocabulary: Kinds

    @classmethod
    def of(cls, rows: Interactions) -> Self:
        counted = Popularity.of(rows.edges)
        columns = (rows.offsets, rows.items, rows.kinds, rows.values, rows.times)
        return cls(*columns, counted.counts, counted.present, rows.vocabulary)

    @classmethod
    def read(cls, bundle: Bundle) -> Self | None:
        """None for a bundle that holds only the users' vectors."""
        if (section := bundle.manifest.get(_SECTION)) is None:
            return None
        arrays = {name: bundle.arrays[f"{_SECTION}.{name}"] for name in _ARRAYS}
        vocabulary = Kinds(tuple(section["event_kinds"].items()))
        return cls(**arrays, present=section["present"], vocabulary=vocabulary)

    def added_to(self, bundle: Bundle) -> Bundle:
        section = {"present": self.present, "event_kinds": dict(self.vocabulary.added)}
        arrays = {f"{_SECTION}.{name}": getattr(self, name) for name in _ARRAYS}
        return bundle._replace(
            manifest=bundle.manifest | {_SECTION: section}, arrays={**bundle.arrays, **arrays}
        )

    def history(self, user_row: int, scale: Scale) -> History:
        rows = slice(*self.offsets[user_row : user_row + 2])
        columns = (self.items[rows], self.values[rows], self.times[rows])
        return History.of(*columns, scale, self.kinds[rows], vocabulary=self.vocabulary)
