"""The filter language and the columnar catalogue, against plain Python on dicts."""

import json
import operator
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siren_model.data.ids import Ids, Positions
from siren_model.ranking import catalogue as catalogue_module
from siren_model.ranking import columns
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.conditions import FilterError, check_types
from siren_model.ranking.filters import parse
from siren_model.ranking.steps import finish

TODAY = date(2025, 1, 10)
NOW = datetime(2025, 1, 10, 0, 0, 59, tzinfo=UTC).timestamp()
TYPES = {"price": "number", "class": "text", "in stock": "boolean", "día": "date", "tags": "list"}
WORDS = st.sampled_from(["a", "A", "é😀", 'x" or "', "\\", "2025-01-01", " and ", "(", ""])
VALUES = {
    "price": st.sampled_from([-1.5, 0, 0.1, 20, 1e21]),
    "class": WORDS,
    "in stock": st.booleans(),
    "día": st.dates(TODAY - timedelta(3), TODAY).map(str),
}
ENTRIES = WORDS | st.sampled_from([-1, -2, 38, 38.0])
ITEMS = st.fixed_dictionaries(
    {"available": st.booleans(), "categories": st.lists(WORDS, max_size=3)},
    optional=VALUES | {"tags": st.lists(ENTRIES, max_size=3)},
)
EQUALITIES = {"==": operator.eq, "!=": operator.ne}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@st.composite
def comparisons(draw):
    """The text of a comparison, and a function that decides it for an item."""
    name = draw(st.sampled_from([*TYPES, "categories"]))
    written = f"`{name}`" if " " in name or draw(st.booleans()) else name
    word, is_wanted = draw(st.sampled_from([("in", True), ("not in", False)]))

    def decided(text, test):
        return text, lambda item: name in item and test(item[name])

    if name not in VALUES:
        entry = draw(ENTRIES)
        return decided(f"{json.dumps(entry)} {word} {written}", lambda v: (entry in v) == is_wanted)
    form = draw(st.sampled_from(["list", "plain", "mirrored", "special"]))
    if form == "list":
        some = draw(st.lists(VALUES[name], max_size=12))
        return decided(f"{written} {word} {json.dumps(some)}", lambda v: (v in some) == is_wanted)
    if form == "special" and name == "in stock":
        return decided(written, bool)
    if form == "special" and name == "price":
        return decided(f"0 < {written} <= 20", lambda value: 0 < value <= 20)
    signs = EQUALITIES | ORDERINGS if name in ("price", "día") else EQUALITIES
    sign, other = draw(st.sampled_from(list(signs))), draw(VALUES[name])
    literal = json.dumps(other, ensure_ascii=draw(st.booleans()))
    if form == "special" and name == "día":
        literal = f"days_ago({(TODAY - date.fromisoformat(other)).days})"
    if form == "mirrored":
        return decided(f"{literal}{sign}{written}", lambda value: signs[sign](other, value))
    return decided(f"{written} {sign} {literal}", lambda value: signs[sign](value, other))


def combined(parts):
    def joined(word, decide, some):
        text = f"\n{word} ".join(text for text, _ in some)
        return f"({text})", lambda item: decide(test(item) for _, test in some)

    several = st.lists(parts, min_size=2, max_size=3)
    return (
        parts.map(lambda part: (f"not {part[0]}", lambda item: not part[1](item)))
        | several.map(lambda some: joined("and", all, some))
        | several.map(lambda some: joined("or", any, some))
    )


FILTERS = st.recursive(comparisons(), combined, max_leaves=5)


def new_catalogue():
    catalogue = Catalogue(Positions(Ids.of([])))
    catalogue.declare(TYPES)
    return catalogue


def put(catalogue, items):
    rows = list(items.values())
    catalogue.update(
        catalogue.positions.add(list(map(str, items))),
        available=[row.get("available", True) for row in rows],
        categories=[row.get("categories", []) for row in rows],
        attributes=[{name: row[name] for name in TYPES if name in row} for row in rows],
    )


def passing(catalogue, text, now=NOW):
    mask = finish(catalogue.mask(parse(text), now))
    return set(map(int, catalogue.positions.names(np.flatnonzero(mask))))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(FILTERS, min_size=1, max_size=3),
    st.lists(st.dictionaries(st.integers(0, 9), ITEMS, max_size=8), min_size=1, max_size=4),
    st.booleans(),
)
def test_filters_agree_with_plain_python_as_items_change(filters, edits, is_cramped):
    with pytest.MonkeyPatch.context() as patch:
        if is_cramped:  # the paths that a large catalogue takes
            patch.setattr(columns, "MOST_NAMED", 2)
            patch.setattr(catalogue_module, "LOGGED_CHANGES", 2)
        catalogue, items = new_catalogue(), {}
        for number, edit in enumerate(edits):
            if number == 2:
                names = sorted(catalogue.positions.newer, reverse=True)
                old, new = catalogue.positions.find(names), np.arange(len(names))
                catalogue = finish(catalogue.moved_in_steps(Positions(Ids.of(names)), old, new))
            put(catalogue, edit)
            items |= edit
            for text, test in filters:
                expected = {
                    name for name, item in items.items() if item["available"] and test(item)
                }
                assert passing(catalogue, f" {text} ") == expected


def test_lists_stay_right_and_small_under_a_stream_of_changes(monkeypatch):
    monkeypatch.setattr(columns, "COMPACTED_AT_ONCE", 7)
    catalogue, chance, tags = new_catalogue(), np.random.default_rng(0), {}
    for item in chance.integers(50, size=1_500).tolist():
        tags[item] = chance.integers(9, size=chance.integers(9)).tolist()
        put(catalogue, {item: {"tags": tags[item]}})
        assert passing(catalogue, "3 in tags") == {n for n, each in tags.items() if 3 in each}
    assert passing(catalogue, "4 in tags") == {n for n, each in tags.items() if 4 in each}
    assert len(catalogue.column("tags")._entries) < 1_500


def test_a_change_between_the_steps_of_a_filter_counts_in_the_next_mask():
    catalogue, text = new_catalogue(), 'price < 5 and class == "a"'
    put(catalogue, {0: {"price": 1, "class": "a"}})
    steps = catalogue.mask(parse(text), NOW)
    next(steps)
    catalogue.set_attribute("price", np.array([0]), [9])
    finish(steps)
    assert passing(catalogue, text) == set()


def test_a_mask_follows_the_clock_and_a_change_of_type():
    catalogue = new_catalogue()
    put(catalogue, {0: {"día": "2025-01-09T02:00:00+02:00", "price": 1}})
    assert passing(catalogue, "día >= days_ago(1)") == passing(catalogue, "price == 1") == {0}
    assert passing(catalogue, "día >= days_ago(1)", NOW + 1) == set()
    catalogue.declare(TYPES | {"price": "text"})
    with pytest.raises(FilterError, match="is text"):
        passing(catalogue, "price == 1")


def test_the_commonest_values_and_the_span_are_of_available_items():
    catalogue = new_catalogue()
    first = {"price": 3, "class": "a", "día": "2025-01-09", "in stock": True, "tags": ["x", "x"]}
    second = {"price": 5, "class": "b", "día": "2025-01-09T10:00Z", "tags": ["x", 1]}
    put(catalogue, {0: first, 1: second, 2: second, 3: first | {"price": 9, "available": False}})
    assert catalogue.commonest("class", 5) == [("b", 2), ("a", 1)]
    assert catalogue.commonest("tags", 1) == [("x", 3)]
    assert catalogue.commonest("in stock", 5) == [(True, 1)]
    assert catalogue.span("price") == (3, 5)
    assert catalogue.span("día") == ("2025-01-09", "2025-01-09T10:00:00Z")


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("price <^", "ends too soon"),
        ("price ^= 3", "use =="),
        ("class == ^'a'", "double quotes"),
        ('class == "é😀" and ^prize < 3', "no attribute 'prize': did you mean 'price'"),
        ('  class == ^"a', "no closing quote"),
        ('class == "a^\\q"', "JSON escape"),
        ('class == ^"a" "b"', "expected a number"),
        ("class == ^Acme", "in quotes"),
        ("^(price < 3", "never closed"),
        ("price < 3 ^&& price > 1", "the word and"),
        ("price < 3 ^AND price > 1", "write AND in lower case"),
        ("price < ^1e999", "too large"),
        ("1 < ^2", "name of an attribute"),
        ('class in ^"abc"', "expected a list"),
        ('^price == "3"', "'price' is a number"),
        ("^price == true", "'price' is a number"),
        ("^price", "'price' is a number"),
        ('^class < "b"', "'class' is text"),
        ('"a" in ^class', "'class' is text"),
        ('^tags == "a"', "'tags' is a list"),
        ('^día > "yesterday"', "'día' is a date"),
        ('^__import__("os")', "expected a comparison"),
        ("price^.real > 1", "cannot read"),
        ("(" * 10 + "^(price < 3" + ")" * 11, "10 levels"),
        ("not " * 11 + "^" + "not " * 980 + "price < 3", "10 levels"),
        ("price < 3 or " * 50 + "^price < 3", "50 comparisons"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_an_error_points_at_its_place(marked, message):
    with pytest.raises(FilterError, match=message) as caught:
        check_types(parse(marked.replace("^", "")), TYPES)
    assert caught.value.position == marked.index("^")


PIECES = [*'()[],<>=!"`\\ \n-.1e', "price", "in", "not", "and", "days_ago", "true", "\ud800", "\0"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["", " "]), st.booleans())
def test_any_text_gives_a_mask_or_a_filter_error(pieces, separator, is_long):
    text = separator.join(pieces) * (300 if is_long else 1)
    try:
        assert passing(new_catalogue(), text) == set()
    except FilterError as error:
        assert 0 <= (error.position or 0) <= len(text)  # noqa: PT017
