"""Names for the array types that signatures use, and a look-up in a sorted array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def matches(wanted: Ints, ascending: Ints) -> tuple[Ints, Ints]:
    """Where in `wanted` the values are that `ascending` has too, and where it has them."""
    if not len(ascending):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    places = ascending.searchsorted(wanted)
    rows = (ascending.take(places, mode="clip") == wanted).nonzero()[0]
    return rows, places[rows]


def is_among(wanted: Ints, ascending: Ints) -> Mask:
    """As `np.isin`, which takes ten times as long on the few values of a list."""
    found = np.zeros(len(wanted), bool)
    found[matches(wanted, ascending)[0]] = True
    return found
