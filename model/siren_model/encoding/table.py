"""Rows by item position: the model's, which workers share, and then those of newer items."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from siren_model.arrays import Ints


class Table:
    def __init__(self, modelled: NDArray[Any], blank: Any = 0) -> None:
        """`blank` is the row of a newer item until it is given one."""
        self.modelled = modelled
        # The last row stays blank, and stands for every position beyond.
        self._newer = np.zeros((1, *modelled.shape[1:]), modelled.dtype)
        self._newer[0] = blank

    def __getitem__(self, positions: Ints) -> NDArray[Any]:
        try:
            rows: NDArray[Any] = self.modelled.take(positions, axis=0)
        except IndexError:  # quicker than looking for a newer item first
            rows = self.modelled.take(positions, axis=0, mode="clip")
            is_newer = positions >= len(self.modelled)
            places = positions[is_newer] - len(self.modelled)
            rows[is_newer] = self._newer.take(places, axis=0, mode="clip")
        return rows

    def __setitem__(self, positions: Ints, rows: NDArray[Any]) -> None:
        """For newer items only."""
        places = positions - len(self.modelled)
        if (needed := int(places.max(initial=-1)) + 2) > len(self._newer):
            more = self._newer[-1:].repeat(needed + needed // 4 - len(self._newer), axis=0)
            self._newer = np.concatenate([self._newer, more])
        self._newer[places] = rows
