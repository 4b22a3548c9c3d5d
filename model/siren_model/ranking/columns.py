"""One attribute of every item, in arrays. Writing one item costs the same whatever their number."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.edges import spans
from siren_model.errors import InputError
from siren_model.ranking.attributes import AttributeType, Scalar, Value, seconds_of
from siren_model.ranking.conditions import Operator

type Rows = Ints | slice

MOST_NAMED = 32_767  # distinct values that a column keeps the text of
MOST_ENTRIES = 65_535  # in one item's list
COMPACTED_AT_ONCE = 65_536  # entries
FEW_VALUES = 8  # up to here, comparing with each is quicker than a look-up
_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class Codes:
    """Numbers a column's distinct values from 1.

    An attribute such as a URL differs for every item, and its texts would take more memory than
    all else. So the values after the first `MOST_NAMED` are known only by a 62-bit hash.
    """

    def __init__(self) -> None:
        self.named: dict[Scalar, int] = {}

    def copy(self) -> Codes:
        codes = Codes()
        codes.named = self.named.copy()
        return codes

    def add(self, values: Sequence[Scalar]) -> list[int]:
        known = self.named.get
        return [known(value) or self._new(value) for value in values]

    def find(self, value: Scalar) -> int:
        if code := self.named.get(value):
            return code
        return hash(value if isinstance(value, str) else (value + 0.0).hex()) % 2**62 + 2**62

    def _new(self, value: Scalar) -> int:
        if len(self.named) < MOST_NAMED:
            return self.named.setdefault(value, len(self.named) + 1)
        return self.find(value)

    def commonest(self, codes: Ints, count: int) -> list[tuple[Scalar, int]]:
        totals = np.bincount(codes[codes <= MOST_NAMED], minlength=len(self.named) + 1)[1:]
        return _commonest(self.named, totals.tolist(), count)


class NumberColumn:
    """Numbers, dates as seconds, or booleans as 0 and 1. NaN where an item has none."""

    def __init__(self, type_: AttributeType, size: int) -> None:
        self._type = type_
        precision = np.float32 if type_ == "boolean" else np.float64
        self._values: Floats = np.full(size, np.nan, precision)

    def resize(self, size: int) -> None:
        self._values = padded(self._values, size, np.nan)

    def moved(self, old: Ints, new: Ints, size: int) -> Self:
        column = copy(self)
        column._values = moved(self._values, old, new, size, np.nan)
        return column

    def write(self, positions: Ints, values: Sequence[Value | None]) -> None:
        if self._type == "date":
            dates = {text: seconds_of(text) for text in {v for v in values if type(v) is str}}
            numbers: list[Any] = [dates[v] if type(v) is str else None for v in values]
        else:
            wanted = (bool,) if self._type == "boolean" else (int, float)
            numbers = [value if type(value) in wanted else None for value in values]
        self._values[positions] = np.array(numbers, np.float64)  # None becomes NaN

    def test(self, operator: Operator, values: Sequence[Scalar], rows: Rows) -> Mask:
        stored = self._values[rows]
        wanted = [(seconds_of(v) or 0.0) if isinstance(v, str) else float(v) for v in values]
        if operator in _ORDERINGS:
            passed: Mask = _ORDERINGS[operator](stored, wanted[0])
            return passed
        found = _among(stored, wanted)
        return found if operator == "in" else ~found & ~np.isnan(stored)

    def keys(self, positions: Ints) -> list[list[Any]]:
        """For each item, what stands for its values: equal values have equal keys."""
        return [[] if np.isnan(each) else [each] for each in self._values[positions].tolist()]

    def holding(self, keys: Sequence[Any]) -> Mask:
        return _among(self._values, keys)

    def commonest(self, among: Mask, count: int) -> list[tuple[Scalar, int]]:
        if self._type != "boolean":
            return []
        totals = [int(np.count_nonzero(among & (self._values == each))) for each in (1, 0)]
        return _commonest((True, False), totals, count)

    def span(self, among: Mask) -> tuple[Scalar, Scalar] | None:
        values = self._values[among & ~np.isnan(self._values)]
        if self._type == "boolean" or not len(values):
            return None
        least, most = float(values.min()), float(values.max())
        return (least, most) if self._type == "number" else (_iso(least), _iso(most))


class TextColumn:
    def __init__(self, size: int) -> None:
        self._codes = Codes()
        self._values: Ints = np.zeros(size, np.int16)  # 0 where an item has none

    def resize(self, size: int) -> None:
        self._values = padded(self._values, size, 0)

    def moved(self, old: Ints, new: Ints, size: int) -> Self:
        column = copy(self)
        column._codes, column._values = self._codes.copy(), moved(self._values, old, new, size, 0)
        return column

    def write(self, positions: Ints, values: Sequence[Value | None]) -> None:
        found = iter(self._codes.add([value for value in values if type(value) is str]))
        codes = [next(found) if type(value) is str else 0 for value in values]
        self._values = _wide_enough(self._values, codes)
        self._values[positions] = codes

    def test(self, operator: Operator, values: Sequence[Scalar], rows: Rows) -> Mask:
        stored = self._values[rows]
        found = _among(stored, list(map(self._codes.find, values)))
        return found if operator == "in" else ~found & (stored != 0)

    def keys(self, positions: Ints) -> list[list[Any]]:
        return [[code] if code else [] for code in self._values[positions].tolist()]

    def holding(self, keys: Sequence[Any]) -> Mask:
        return _among(self._values, keys)

    def commonest(self, among: Mask, count: int) -> list[tuple[Scalar, int]]:
        return self._codes.commonest(self._values[among], count)


class ListColumn:
    """All the lists lie end to end. A changed one is appended, and its old entries become 0."""

    def __init__(self, size: int, *, is_optional: bool = True) -> None:
        self._codes, self._is_optional = Codes(), is_optional
        self._starts = np.zeros(size, np.int32)
        self._lengths = np.zeros(size, np.uint16)
        self._present = np.full(size, not is_optional)
        self._entries: Ints = np.zeros(0, np.int16)
        self._owners = np.zeros(0, np.int32)  # each entry's item
        self._used = 0  # entries

    def resize(self, size: int) -> None:
        self._starts, self._lengths = padded(self._starts, size, 0), padded(self._lengths, size, 0)
        self._present = padded(self._present, size, not self._is_optional)

    def moved(self, old: Ints, new: Ints, size: int) -> Self:
        column, lengths = copy(self), self._lengths[old].astype(np.int32)
        column._codes, column._used = self._codes.copy(), int(lengths.sum())
        column._entries = self._entries[self._places(old)[1]]
        column._owners = new.astype(np.int32).repeat(lengths)
        column._lengths = moved(self._lengths, old, new, size, 0)
        column._present = moved(self._present, old, new, size, not self._is_optional)
        column._starts = np.zeros(size, np.int32)
        column._starts[new] = lengths.cumsum() - lengths
        return column

    def write(self, positions: Ints, values: Sequence[Value | None]) -> None:
        lists = [value if isinstance(value, (list, tuple)) else None for value in values]
        distinct = [dict.fromkeys(each or ()) for each in lists]
        codes = self._codes.add(list(chain.from_iterable(distinct)))
        lengths = np.array(list(map(len, distinct)), np.int32)
        if lengths.max(initial=0) > MOST_ENTRIES:
            raise InputError(f"a list attribute has at most {MOST_ENTRIES} values")
        self._entries[self._places(positions)[1]] = 0
        self._lengths[positions] = 0
        if self._used + len(codes) > len(self._entries):
            self._compact(len(codes))
        added = slice(self._used, self._used + len(codes))
        self._entries = _wide_enough(self._entries, codes)
        self._entries[added], self._owners[added] = codes, positions.repeat(lengths)
        self._starts[positions] = self._used + lengths.cumsum() - lengths
        self._lengths[positions], self._used = lengths, added.stop
        if self._is_optional:
            self._present[positions] = [each is not None for each in lists]

    def test(self, operator: Operator, values: Sequence[Scalar], rows: Rows) -> Mask:
        codes = list(map(self._codes.find, values))
        if isinstance(rows, slice):
            found = self.holding(codes)[rows]
        else:
            owners, places = self._places(rows)
            found = np.zeros(len(rows), bool)
            found[owners[_among(self._entries[places], codes)]] = True
        return found if operator == "has" else ~found & self._present[rows]

    def keys(self, positions: Ints) -> list[list[Any]]:
        starts, lengths = self._starts[positions].tolist(), self._lengths[positions].tolist()
        return [self._entries[a : a + n].tolist() for a, n in zip(starts, lengths, strict=True)]

    def holding(self, keys: Sequence[Any]) -> Mask:
        found = np.zeros(len(self._starts), bool)
        found[self._owners.take(np.flatnonzero(_among(self._entries, keys)))] = True
        return found

    def commonest(self, among: Mask, count: int) -> list[tuple[Scalar, int]]:
        return self._codes.commonest(self._entries[among[self._owners]], count)

    def _places(self, positions: Ints) -> tuple[Ints, Ints]:
        starts = self._starts[positions]
        return spans(starts, starts + self._lengths[positions])

    def _compact(self, needed: int) -> None:
        """Drops the old entries, and leaves room for a quarter more."""
        is_kept = self._entries != 0
        self._used = int(np.count_nonzero(is_kept))
        size = (self._used + needed) * 5 // 4 + 1_024
        entries, owners = np.zeros(size, self._entries.dtype), np.zeros(size, np.int32)
        end = 0
        # A part at a time, since the memory of large temporary arrays is seldom given back.
        for start in range(0, len(is_kept), COMPACTED_AT_ONCE):
            kept = start + np.flatnonzero(is_kept[start : start + COMPACTED_AT_ONCE])
            places, items = end + np.arange(len(kept)), self._owners[kept]
            end += len(kept)
            entries[places], owners[places] = self._entries[kept], items
            is_first = self._starts[items] == kept
            self._starts[items[is_first]] = places[is_first]
        self._entries, self._owners = entries, owners


type Column = NumberColumn | TextColumn | ListColumn


def new_column(type_: AttributeType, size: int) -> Column:
    if type_ == "list":
        return ListColumn(size)
    return TextColumn(size) if type_ == "text" else NumberColumn(type_, size)


def padded[T: np.generic](array: NDArray[T], size: int, filler: float) -> NDArray[T]:
    """Cut or filled up to that size."""
    if len(array) >= size:
        return array[:size]
    return np.concatenate([array, np.full(size - len(array), filler, array.dtype)])


def moved[T: np.generic](
    array: NDArray[T], old: Ints, new: Ints, size: int, filler: float
) -> NDArray[T]:
    result = np.full(size, filler, array.dtype)
    result[new] = array[old]
    return result


def _commonest(values: Iterable[Scalar], totals: list[int], count: int) -> list[tuple[Scalar, int]]:
    pairs = [pair for pair in zip(values, totals, strict=True) if pair[1]]
    return sorted(pairs, key=lambda pair: (-pair[1], str(pair[0])))[:count]


def _iso(seconds: float) -> str:
    moment = np.datetime_as_string(np.datetime64(round(seconds), "s"), timezone="UTC")
    return str(moment).removesuffix("T00:00:00Z")


def _wide_enough(stored: Ints, codes: list[int]) -> Ints:
    return stored.astype(np.int64, copy=False) if max(codes, default=0) > MOST_NAMED else stored


def _among(stored: NDArray[Any], wanted: Sequence[Any]) -> Mask:
    """As `np.isin`, which would sort the whole column."""
    found: Mask = np.zeros(len(stored), bool)
    if len(wanted) <= FEW_VALUES:
        for value in wanted:
            found |= stored == value
    elif stored.dtype == np.int16:
        found = np.isin(np.arange(MOST_NAMED + 1), wanted).take(stored)
    else:
        ordered = np.sort(wanted)
        found = ordered.take(ordered.searchsorted(stored), mode="clip") == stored
    return found
