import pytest

from siren_model.data.text import ItemText
from siren_service.attributes import MOST_ATTRIBUTES
from siren_service.errors import FieldError, NotFound
from siren_service.store import catalogue
from siren_service.store.catalogue import Item
from siren_service.store.revisions import read_head

COAT = {
    "item_id": "a",
    "title": "Coat",
    "description": "Warm",
    "categories": ["Wool"],
    "attributes": {"price": 9.5, "brand": "Acme", "sizes": [38, "M"], "since": "2024-05-01"},
}


@pytest.fixture
def connection(database):
    with database.write() as opened:
        catalogue.edit_items(opened, [COAT])
        yield opened


def edit(connection, item_id="a", *, replace=False, **fields):
    """The names of the fields whose revision moved."""
    before = read_head(connection).fields
    catalogue.edit_items(connection, [{"item_id": item_id, **fields}], replace=replace)
    return {name for name, now in read_head(connection).fields.items() if now != before.get(name)}


def test_an_edit_changes_only_what_it_names(connection):
    edit(connection, attributes={"price": 7, "brand": None})
    attributes = {"price": 7, "sizes": [38, "M"], "since": "2024-05-01"}
    assert catalogue.get_items(connection, ["a"]) == [
        Item("a", "Coat", ["Wool"], True, "Warm", attributes)
    ]


def test_replacing_an_item_never_puts_it_back_on_sale_unasked(connection):
    edit(connection, available=False)
    edit(connection, replace=True, title="Cape")
    assert catalogue.get_items(connection, ["a"]) == [Item("a", "Cape", [], False)]


def test_only_the_fields_that_changed_get_a_new_revision(connection):
    assert edit(connection, **COAT) == set()
    assert edit(connection, attributes={"price": 8, "brand": "Acme"}) == {"price"}
    assert edit(connection, attributes={"brand": "Zed"}) == {"brand", "(text)"}
    assert edit(connection, title="Cape") == {"title", "(text)"}
    assert edit(connection, available=False) == {"available"}
    assert edit(connection, "b") == {"available"}


def test_the_model_reads_text_and_not_prices_or_dates(connection):
    tags = ("=Wool", "brand=Acme", "sizes=M")
    edit(connection, "b", attributes={"price": 1})
    assert catalogue.read_texts(connection) == {"a": ItemText("Coat", "Warm", tags)}
    edit(connection, available=False, attributes={"price": 1, "since": "2020-01-01"})
    assert catalogue.count_text_changes(connection) == 1
    edit(connection, description="Thin")
    catalogue.delete_items(connection, ["a"])
    assert catalogue.count_text_changes(connection) == 3
    assert catalogue.read_texts(connection) == {}


@pytest.mark.parametrize(
    ("name", "value"),
    [("price", "9.5"), ("price", True), ("brand", 1), ("sizes", "M"), ("since", "May")],
)
def test_a_value_of_another_type_is_refused_until_no_item_has_the_attribute(
    connection, name, value
):
    with pytest.raises(FieldError, match=f"^{name} is .* item 'b'"):
        edit(connection, "b", attributes={name: value})
    edit(connection, attributes={name: None})
    edit(connection, "b", attributes={name: value})
    assert catalogue.require_item(connection, "b").attributes == {name: value}


def test_text_may_look_like_a_date(connection):
    edit(connection, "b", attributes={"brand": "2024-05-01"})
    codes = [{"item_id": c, "attributes": {"code": c}} for c in ("2024-05-01", "X")]
    catalogue.edit_items(connection, codes)
    types = catalogue.attribute_types(connection)
    assert (types["brand"], types["code"], types["since"]) == ("text", "text", "date")


def test_unused_attributes_make_room_at_the_limit(connection):
    edit(connection, "b", attributes={f"x{n}": 1 for n in range(MOST_ATTRIBUTES - 4)})
    with pytest.raises(FieldError, match="at most 100 attributes"):
        edit(connection, attributes={"more": 1})
    edit(connection, attributes={"more": 1, "price": None})
    assert len(read_head(connection).types) == MOST_ATTRIBUTES


def test_a_deleted_item_comes_back_only_when_that_is_meant(connection):
    catalogue.delete_items(connection, ["a"])
    with pytest.raises(NotFound):
        catalogue.edit_items(connection, [{"item_id": "a", "title": "Cape"}], create=False)
    catalogue.edit_items(connection, [{"item_id": "a", "available": False}], revive=False)
    assert catalogue.get_items(connection, ["a"]) == []
    edit(connection, replace=True)
    assert catalogue.get_items(connection, ["a"]) == [Item("a", categories=[])]
