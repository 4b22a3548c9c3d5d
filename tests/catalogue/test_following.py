"""A worker's columns against the store that they follow."""

import asyncio

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from siren_model.data.ids import Ids, Positions
from siren_model.ranking.filters import parse
from siren_model.ranking.scorer import Scorer
from siren_model.ranking.steps import finish
from siren_service.errors import FieldError, NotFound
from siren_service.serving import catalogue as following
from siren_service.serving.catalogue import CatalogueReplaced, LiveCatalogue
from siren_service.serving.edits import ItemEditor
from siren_service.serving.pacing import Pacer
from siren_service.settings import load_settings
from siren_service.store import edits
from siren_service.store.async_database import AsyncDatabase
from siren_service.store.catalogue import delete_items, edit_items, get_items, page_of_items
from siren_service.store.placements import put_placement
from siren_service.store.schema.catalogue import catalogue_log

FILTERS = {
    "price < 2": lambda item: item.attributes.get("price", 2) < 2,
    'brand == "a"': lambda item: item.attributes.get("brand") == "a",
    'not "a" in regions': lambda item: "a" not in item.attributes.get("regions", ()),
    '"b" in categories': lambda item: "b" in item.categories,
}
FIRST = {"item_id": "0", "attributes": {"price": 1, "brand": "a", "regions": ["a"]}}


@pytest.fixture
def loop():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def served(database, loop):
    """The store as a worker reaches it."""

    async def connect():
        return AsyncDatabase(load_settings())

    opened = loop.run(connect())
    yield opened
    loop.run(opened.close())


@pytest.fixture
def write(database):
    def in_transaction(function, *args, **options):
        with database.write() as connection:
            return function(connection, *args, **options)

    in_transaction(edit_items, [FIRST])
    return in_transaction


def started(loop, served):
    live = LiveCatalogue(served, Scorer(None), Pacer())
    loop.run(live.catch_up())
    return live


def passing(live, text):
    mask = finish(live.columns.mask(parse(text)))
    return set(live.columns.positions.names(mask.nonzero()[0]))


ids, words = st.sampled_from("012345"), st.lists(st.sampled_from("ab"), max_size=2)
attributes = st.fixed_dictionaries(
    {},
    optional={
        "price": st.none() | st.integers(0, 3),
        "brand": st.sampled_from([None, "a", "b"]),
        "regions": st.none() | words,
    },
)
fields = {"available": st.booleans(), "categories": words, "attributes": attributes}
batches = st.lists(st.fixed_dictionaries({"item_id": ids}, optional=fields), max_size=4)
actions = st.sampled_from(["patch", "patch unseen", "put", "delete", "swap"])


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.tuples(actions, batches), min_size=3, max_size=8))
def test_columns_equal_the_store_after_any_edits_and_swaps(loop, served, write, monkeypatch, steps):
    monkeypatch.setattr(following, "EDITS_PER_STEP", 2)
    monkeypatch.setattr(following, "IDS_PER_STEP", 2)
    live = started(loop, served)
    for action, batch in steps:
        named = [edit["item_id"] for edit in batch]
        if action == "delete":
            write(delete_items, named)
        else:
            write(edit_items, batch, replace=action == "put")
        if action == "swap":
            scorer = Scorer(None)
            scorer.positions.add(named)  # in another order than the old one's
            live = loop.run(live.for_scorer(scorer))
        if action != "patch unseen":
            loop.run(live.catch_up())
            offered = [item for item in write(page_of_items, "", 99) if item.available]
            for text, passes in FILTERS.items():
                assert passing(live, text) == {item.item_id for item in filter(passes, offered)}


def test_an_item_put_while_a_worker_catches_up_is_never_half_known(
    loop, served, write, monkeypatch
):
    live, read = started(loop, served), edits.edits_after

    def put_first(*args):
        write(edit_items, [{"item_id": "1", "attributes": {"regions": ["a"]}}])
        return read(*args)

    write(edit_items, [{"item_id": "0", "attributes": {"price": 3}}])
    monkeypatch.setattr(edits, "edits_after", put_first)
    loop.run(live.catch_up())
    assert len(live.columns.positions) == 2
    assert passing(live, 'not "a" in regions') == set()


def test_a_new_price_changes_only_the_keys_of_lists_that_read_prices(loop, served, write):
    live = started(loop, served)
    lists = [(), ("brand", "title"), ("price",)]

    def keys_that_move(function, *args):
        before = list(map(live.revision_of, lists))
        write(function, *args)
        loop.run(live.catch_up())
        after = list(map(live.revision_of, lists))
        assert after == list(map(started(loop, served).revision_of, lists))  # another worker's
        return [old != new for old, new in zip(before, after, strict=True)]

    price, title, hide = ({"attributes": {"price": 2}}, {"title": "T"}, {"available": False})
    assert keys_that_move(edit_items, [{"item_id": "0", **price}]) == [False, False, True]
    assert keys_that_move(edit_items, [{"item_id": "0", **title}]) == [False, True, False]
    assert keys_that_move(put_placement, "home", {"k": 3}) == [False, False, False]
    assert keys_that_move(edit_items, [{"item_id": "0", **hide}]) == [True, True, True]
    assert live.placements.get("home").k == 3


def test_a_swap_reads_no_items_again(loop, served, write, monkeypatch):
    live = started(loop, served)
    monkeypatch.delattr(edits, "edits_after")
    swapped = loop.run(live.for_scorer(Scorer(None)))
    loop.run(swapped.catch_up())
    assert passing(swapped, "price == 1") == {"0"}


class RecordingScorer(Scorer):
    """Stands for a model of these items, and notes the titles that it is given."""

    def __init__(self, *modelled):
        super().__init__(None)
        self.positions, self.titles = Positions(Ids.of(modelled)), []

    def wants_text(self, positions):
        return positions >= len(self.positions.modelled)

    def describe(self, positions, texts):
        self.titles += zip(self.positions.names(positions), (t.title for t in texts), strict=True)


def test_a_model_gets_the_text_of_newer_items_whenever_it_changes(loop, served, write):
    scorer = RecordingScorer("0")
    live, keys = LiveCatalogue(served, scorer, Pacer()), []
    for change in ({"title": "A"}, {"attributes": {"price": 5}}, {"title": "B"}):
        write(edit_items, [{"item_id": item_id, **change} for item_id in "01"])
        loop.run(live.catch_up())
        keys.append(live.revision_of())
    assert scorer.titles == [("1", "A"), ("1", "B")]
    assert keys[0] == keys[1] != keys[2]
    next_model = RecordingScorer("1")
    assert loop.run(live.for_scorer(next_model)).revision_of() == keys[2]
    assert next_model.titles == [("0", "B")]


def test_lists_do_not_wait_for_the_texts_of_a_large_batch(loop, served, write, monkeypatch):
    monkeypatch.setattr(following, "TEXTS_PER_STEP", 2)
    scorer = RecordingScorer("0")
    live = LiveCatalogue(served, scorer, Pacer())
    write(edit_items, [{"item_id": item_id, "title": "Many"} for item_id in "12345"])
    loop.run(live.catch_up())
    write(edit_items, [{"item_id": "6", "title": "One"}])
    loop.run(live.catch_up())
    assert [item_id for item_id, _ in scorer.titles].count("6") == 1
    assert len(scorer.titles) == 4
    partly = live.revision_of()
    loop.run(live.describe_if_owed("5"))
    assert sorted(item_id for item_id, _ in scorer.titles) == list("123456")
    assert live.revision_of() != partly


def test_a_restored_database_is_noticed(loop, served, write):
    live = started(loop, served)
    write(lambda connection: connection.execute(update(catalogue_log).values(revision=7)))
    with pytest.raises(CatalogueReplaced):
        loop.run(live.catch_up())


def test_a_refused_edit_costs_those_that_share_its_commit_nothing(loop, served, write):
    async def together():
        editor = ItemEditor(served)
        return await asyncio.gather(
            editor.edit_one({"item_id": "1", "title": "One"}, replace=True),
            editor.edit_many(
                [{"item_id": "2"}, FIRST | {"attributes": {"price": "x"}}], replace=True
            ),
            editor.edit_one({"item_id": "3"}, replace=False),
            editor.edit_one({"item_id": "0", "attributes": {"price": 2}}, replace=False),
            return_exceptions=True,
        )

    first, mistyped, unknown, last = loop.run(together())
    assert (type(mistyped), type(unknown)) == (FieldError, NotFound)
    assert write(get_items, "0123") == [last, first]
    assert (first.title, last.attributes["price"], last.attributes["brand"]) == ("One", 2, "a")
