"""The items' availability, categories and attributes, as columns that yield masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from cachetools import LRUCache

from siren_model.arrays import Ints, Mask
from siren_model.data.ids import Positions
from siren_model.data.popularity import DAY
from siren_model.ranking.attributes import CATEGORIES, AttributeType, Scalar, Value, type_of
from siren_model.ranking.columns import (
    Column,
    ListColumn,
    NumberColumn,
    Rows,
    moved,
    new_column,
    padded,
)
from siren_model.ranking.conditions import (
    And,
    Comparison,
    Condition,
    DaysAgo,
    Not,
    Or,
    check_known,
    check_types,
    reads_clock,
)
from siren_model.ranking.steps import Steps, finish

MASK_BYTES = 24 * 2**20  # for the masks of recent filters
MASK_OVERHEAD = 50_000  # bytes counted for a mask's filter, so that small masks are limited too
LOGGED_CHANGES = 10_000  # a mask that is further behind is computed afresh


@dataclass(slots=True)
class _CachedMask:
    mask: Mask
    changes: int  # how many of the catalogue's changes it has seen
    minute: float | None  # what `days_ago` counted from, if the condition uses it


class Catalogue:
    """An item that has a position but was never updated is available, and has no attributes."""

    def __init__(self, positions: Positions) -> None:
        """Give it the scorer's `positions`. It follows them as they grow."""
        self.positions = positions
        self.types: Mapping[str, AttributeType] = {CATEGORIES: "list"}
        self._available = np.ones(len(positions), bool)  # has room to spare, as the columns do
        self._columns: dict[str, Column] = {
            CATEGORIES: ListColumn(len(positions), is_optional=False)
        }
        self._masks: LRUCache[Condition, _CachedMask] = LRUCache(
            MASK_BYTES, lambda cached: min(len(cached.mask) + MASK_OVERHEAD, MASK_BYTES)
        )
        self._changed: list[int] = []  # the positions of the latest changes
        self._changes = 0

    def declare(self, types: Mapping[str, AttributeType]) -> None:
        """Sets the attributes that exist. One that goes, or changes type, loses its values."""
        types = {**types, CATEGORIES: "list"}
        if types == self.types:
            return
        kept = {name for name in types if types[name] == self.types.get(name)}
        self._columns = {
            name: self._columns[name] if name in kept else new_column(type_, len(self._available))
            for name, type_ in types.items()
        }
        self.types = types
        # With a gap in the log, no mask from before can be caught up.
        self._changed, self._changes = [], self._changes + 1

    def update(
        self,
        positions: Ints,
        *,
        available: Sequence[bool] | None = None,
        categories: Sequence[Sequence[str]] | None = None,
        attributes: Sequence[Mapping[str, Value]] | None = None,
    ) -> None:
        """Each argument has an entry for each of the distinct positions, or is left as it was.

        An entry of `attributes` replaces all of the item's. An attribute that was not declared
        takes the type of its first value. Values are plain, as JSON gives them, and one of another
        type counts as missing.
        """
        self._make_room()
        if available is not None:
            self._available[positions] = available
        if categories is not None:
            self._columns[CATEGORIES].write(positions, categories)
        if attributes is not None:
            self._write_attributes(positions, attributes)
        self._log(positions)

    def set_attribute(self, name: str, positions: Ints, values: Sequence[Value | None]) -> None:
        """Changes one declared attribute of the distinct positions. None takes a value away."""
        self._make_room()
        self.column(name).write(positions, values)
        self._log(positions)

    def moved_in_steps(self, positions: Positions, old: Ints, new: Ints) -> Steps[Catalogue]:
        """A copy for another model's `positions`, in which the items at `old` are at `new`.

        It may lack updates that were made between the steps.
        """
        self._make_room()
        copy, size = Catalogue(positions), len(positions)
        copy.types, copy._available = self.types, moved(self._available, old, new, size, True)
        for name, column in self._columns.items():
            yield
            copy._columns[name] = column.moved(old, new, size)
        return copy

    def mask(self, condition: Condition | None = None, now: float = 0.0) -> Steps[Mask]:
        """[positions]: the available items that pass.

        `days_ago` counts back from the start of the minute that `now` is in.
        """
        size = self._make_room()
        if condition is None:
            return self._available[:size].copy()
        passed = yield from self._cached(condition, now // 60 * 60)
        return passed[:size] & self._available[:size]

    def column(self, name: str) -> Column:
        check_known(name, self.types)
        return self._columns[name]

    def commonest(self, name: str, count: int) -> list[tuple[Scalar, int]]:
        """Values of a text, list or boolean attribute, each with its number of available items."""
        return self.column(name).commonest(self._available, count)

    def span(self, name: str) -> tuple[Scalar, Scalar] | None:
        """The least and the greatest value of a number or a date, among the available items."""
        column = self.column(name)
        return column.span(self._available) if isinstance(column, NumberColumn) else None

    def _log(self, positions: Ints) -> None:
        self._changes += len(positions)
        self._changed += positions[-LOGGED_CHANGES:].tolist()
        if len(self._changed) > 2 * LOGGED_CHANGES or len(positions) > LOGGED_CHANGES:
            del self._changed[:-LOGGED_CHANGES]

    def _write_attributes(self, positions: Ints, rows: Sequence[Mapping[str, Value]]) -> None:
        if names := {name for row in rows for name in row} - self.types.keys():
            firsts = {name: row[name] for row in reversed(rows) for name in names & row.keys()}
            self.declare({**self.types, **{name: type_of(v) for name, v in firsts.items()}})
        for name, column in self._columns.items():
            if name != CATEGORIES:
                column.write(positions, [row.get(name) for row in rows])

    def _make_room(self) -> int:
        """For every position. Returns their number."""
        size = len(self.positions)
        if size > len(self._available):
            room = size + size // 8 + 64
            self._available = padded(self._available, room, True)
            for column in self._columns.values():
                column.resize(room)
            self._masks.clear()
        return size

    def _cached(self, condition: Condition, minute: float) -> Steps[Mask]:
        """[positions, or more]: the items that pass, available or not."""
        cached = self._masks.get(condition)
        if cached and cached.minute in (None, minute) and self._catch_up(cached, condition):
            return cached.mask
        check_types(condition, self.types)
        room, changes = len(self._available), self._changes
        mask = yield from self._test(condition, slice(room), minute)
        # What changed between the steps is caught up with on the mask's next use.
        if room == len(self._available):
            clock = minute if reads_clock(condition) else None
            self._masks[condition] = _CachedMask(mask, changes, clock)
        return mask

    def _catch_up(self, cached: _CachedMask, condition: Condition) -> bool:
        """Tests only the items that have changed. False if the log does not go back that far."""
        behind = self._changes - cached.changes
        if behind > len(self._changed):
            return False
        if behind:
            rows = np.array(self._changed[-behind:])
            cached.mask[rows] = finish(self._test(condition, rows, cached.minute or 0.0))
            cached.changes = self._changes
        return True

    def _test(self, condition: Condition, rows: Rows, minute: float) -> Steps[Mask]:
        match condition:
            case Comparison(attribute, operator, values):
                check_types(condition, self.types)  # they may have changed since the last step
                plain = [minute - v.days * DAY if isinstance(v, DaysAgo) else v for v in values]
                passed = self._columns[attribute].test(operator, plain, rows)
                yield
            case Not(part):
                passed = ~(yield from self._test_part(part, rows, minute))
            case And((first, *others)) | Or((first, *others)):
                combine = np.logical_and if isinstance(condition, And) else np.logical_or
                passed = yield from self._test_part(first, rows, minute)
                passed = passed.copy() if _is_shared(first) else passed
                for part in others:
                    combine(passed, (yield from self._test_part(part, rows, minute)), out=passed)
        return passed

    def _test_part(self, part: Condition, rows: Rows, minute: float) -> Steps[Mask]:
        if isinstance(rows, slice) and _is_shared(part):
            return (yield from self._cached(_anywhere(part), minute))[rows]
        return (yield from self._test(part, rows, minute))


def _is_shared(part: Condition) -> bool:
    """Lists are slow to look through, so filters that differ elsewhere share those masks."""
    if isinstance(part, Not):
        return _is_shared(part.part)
    return isinstance(part, Comparison) and part.is_on_list


def _anywhere(part: Condition) -> Condition:
    """Without its place in the filter's text."""
    if isinstance(part, Not):
        return Not(_anywhere(part.part))
    return replace(part, place=None) if isinstance(part, Comparison) else part
