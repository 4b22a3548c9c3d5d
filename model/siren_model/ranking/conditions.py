"""What a filter is once it has been parsed, and the check of its types against a catalogue's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from siren_model.errors import InputError
from siren_model.ranking.attributes import AttributeType, Scalar, type_of

# "in" and "not in" ask whether the attribute is among the values; "has" and "lacks" ask whether
# a list attribute holds any of them.
type Operator = Literal["<", "<=", ">", ">=", "in", "not in", "has", "lacks"]


class FilterError(InputError):
    def __init__(self, message: str, place: int | None = None) -> None:
        super().__init__(message if place is None else f"at character {place + 1}: {message}")
        self.position = place  # characters before the fault


@dataclass(frozen=True, slots=True)
class DaysAgo:
    days: float


@dataclass(frozen=True, slots=True)
class Comparison:
    attribute: str
    operator: Operator
    values: tuple[Scalar | DaysAgo, ...]
    place: int | None = None  # of the attribute's name in the filter's text

    @property
    def is_on_list(self) -> bool:
        return self.operator in ("has", "lacks")


@dataclass(frozen=True, slots=True)
class Not:
    part: Condition


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple[Condition, ...]


type Condition = Comparison | Not | And | Or

_EXAMPLES: dict[AttributeType, str] = {
    "number": "a number: compare it with one, as in {} < 20",
    "text": 'text: use ==, != or in, as in {} == "Acme"',
    "boolean": "true or false: use it as in {} == true",
    "date": 'a date: compare it with one, such as "2025-12-31", as in {} > days_ago(30)',
    "list": 'a list: use it as in "DE" in {}',
}


def comparisons(condition: Condition) -> Iterator[Comparison]:
    match condition:
        case Comparison():
            yield condition
        case Not(part):
            yield from comparisons(part)
        case And(parts) | Or(parts):
            for part in parts:
                yield from comparisons(part)


def reads_clock(condition: Condition) -> bool:
    return any(isinstance(v, DaysAgo) for each in comparisons(condition) for v in each.values)


def check_known(name: str, types: Mapping[str, AttributeType], place: int | None = None) -> None:
    if name not in types:
        near = "".join(f": did you mean {each!r}?" for each in get_close_matches(name, types, 1))
        raise FilterError(f"there is no attribute {name!r}{near}", place)


def check_types(condition: Condition, types: Mapping[str, AttributeType]) -> None:
    for comparison in comparisons(condition):
        name = comparison.attribute
        check_known(name, types, comparison.place)
        if not _fits(comparison, types[name]):
            raise FilterError(
                f"{name!r} is {_EXAMPLES[types[name]].format(name)}", comparison.place
            )


def _fits(comparison: Comparison, wanted: AttributeType) -> bool:
    if comparison.is_on_list != (wanted == "list"):
        return False
    if wanted == "list":
        return not any(isinstance(value, bool | DaysAgo) for value in comparison.values)
    if wanted in ("text", "boolean") and comparison.operator not in ("in", "not in"):
        return False
    if wanted == "text":
        return all(isinstance(value, str) for value in comparison.values)
    given = ("date" if isinstance(v, DaysAgo) else type_of(v) for v in comparison.values)
    return all(each == wanted for each in given)
