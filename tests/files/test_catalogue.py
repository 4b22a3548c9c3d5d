"""Catalogue files: titles, categories, availability and attributes."""

import argparse

import pytest

from siren_model.data.text import ItemText
from siren_service.files.items import ItemTable
from siren_service.files.loading import load_texts
from siren_service.files.options import FileOptions
from siren_service.files.workspace import open_workspace
from siren_service.settings import load_settings
from siren_service.store.catalogue import Item, attribute_types, put_items
from siren_service.store.database import open_database
from siren_service.store.export import all_items


@pytest.fixture
def catalogue(siren, file):
    """Imports a file, and returns all the items."""

    def items(content, *options):
        siren("import", "--items", file(content), *options)
        with open_database(load_settings()) as database, database.read() as connection:
            return list(all_items(connection))

    return items


def test_a_column_in_another_letter_case_is_the_stored_attribute_unless_both_come(catalogue):
    catalogue("item_id,title,price\n1,Mug,5\n")
    assert catalogue("ITEM_ID,TITLE,PRICE\n1,Mug,7\n")[0].attributes == {"price": 7}
    both = catalogue("item_id,title,price,Price\n1,Mug,8,9\n")
    assert both[0].attributes == {"price": 8, "Price": 9}


def test_a_catalogue_changes_only_the_columns_it_has(database, siren, file, stored):
    with database.write() as connection:
        put_items(connection, [Item("1", "Old", ["Drama"], False)])
    path = file("SKU;Name\n1;Older\n1;New\n02;Other\n")
    assert "Stored 2 items" in siren("import", path, "--items")
    assert stored("--items") == ["02,Other,,true", "1,New,Drama,false"]
    assert "Stored 0 items" in siren("import", "--items", path)


@pytest.mark.parametrize(
    "content",
    [
        "movieId,title,genres\n1,Heat, Crime | Drama|(no genres listed)\n",
        "id,name,tags,in stock\n1,Heat,\"['Crime', 'Drama']\",yes\n",
        'id,title,tags\n1,Heat,"{Crime,""Drama""}"\n',
        "id,title,tags\n1,Heat,Crime|Drama\nid,title,tags\n1,,\n",
        '{"id": 1, "title": "Heat", "categories": ["Crime", "Drama"], "available": true}\n',
    ],
)
def test_categories_are_read_as_separated_names_or_lists(siren, file, stored, content):
    siren("import", "--items", file(content))
    assert stored("--items") == ["1,Heat,Crime|Drama,true"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,Heat,Crime,perhaps", "not true or false"),
        (f"2,{'x' * 1001},,", "title is longer"),
        (f"2,Heat,{'x' * 257},", "category is longer"),
        ("End of report", "one value of 4"),
    ],
)
def test_a_bad_catalogue_row_is_reported(siren, file, row, cause):
    path = file(f"id,title,categories,available\n1,Up,,\n{row}\n")
    assert cause in siren("import", "--items", path, fails=True).partition("line 3")[2]


def test_a_comma_in_a_title_is_not_taken_for_the_separator(siren, file, stored):
    siren("import", "--items", file("1|Up|2009||0\n2|Fly, The|1986||1\n"))
    assert stored("--items") == ["1,Up,,true", '2,"Fly, The",,true']


@pytest.mark.parametrize("header", ["", "user,item,rating\n"])
def test_ratings_are_not_taken_for_a_catalogue(siren, file, header):
    assert "--title-column" in siren("import", "--items", file(header + "1,2,3\n"), fails=True)


def test_a_json_record_changes_only_the_fields_it_has(siren, file, stored):
    siren("import", "--items", file("id,title,tags\nA,Foo,x\nB,Bar,y\n"))
    edits = '{"id": "A", "title": "", "tags": []}\n{"id": "B", "available": false}\n'
    siren("import", "--items", file(edits))
    assert stored("--items") == ["A,,,true", "B,Bar,y,false"]


def test_categories_with_commas_are_not_guessed_at(siren, file, catalogue):
    content = 'item_id,title,genres\n1,One,"Comedy, Drama"\n2,Two,Drama\n'
    assert "--category-separator comma" in siren("import", "--items", file(content), fails=True)
    assert catalogue(content, "--category-separator", "comma")[0].categories == ["Comedy", "Drama"]
    assert catalogue(content, "--category-separator", "bar")[0].categories == ["Comedy, Drama"]


def test_a_category_separator_is_named_as_any_separator_is(catalogue):
    options = ("--categories-column", "class", "--category-separator", "space")
    [item] = catalogue("item_id\ttitle\tclass\n1\tOne\tComedy Drama\n", *options)
    assert item.categories == ["Comedy", "Drama"]


@pytest.mark.parametrize(
    "content",
    [
        '{"business_id":"b1","name":"A","open":false}\n{"business_id":"b2","name":"B","open":true}',
        "id,title,a,b,c,d,e,f,g,h,i,j,is_open\n" + "".join(f"{n},A{',x' * 10},{n}\n" for n in "01"),
        "id,title,discontinued\n1,A,yes\n2,B,no\n",
    ],
)
def test_closed_items_do_not_go_on_sale(catalogue, content):
    assert [item.available for item in catalogue(content)] == [False, True]


def test_a_column_that_may_be_the_availability_stops_the_import(siren, file, catalogue):
    content = "id,title,status\n1,A,active\n2,B,discontinued\n"
    assert "--available-column 'status'" in siren("import", "--items", file(content), fails=True)
    assert catalogue(content, "--available-column", "none")[1].attributes["status"]
    assert not catalogue(content, "--available-column", "status")[1].available


def test_python_literals_are_named_as_the_cause(siren, file):
    path = file("{'asin': 'B01', 'title': 'Blue mug'}\n")
    assert "Python literals" in siren("import", "--items", path, fails=True)


SHOP = """sku,name,description,brand,Unit Price,zip,organic,added,regions,customer_id
1,Mug,Holds tea,Acme,"$1,234.50",007,yes,2024-05-01,DE|FR,17
2,Pot,,3M,9,12,no,2024-05-02 10:00,DE,18
3,Pan,,,N/A,,,,,
"""


def test_other_columns_become_typed_attributes(database, catalogue):
    mug, pot, pan = catalogue(SHOP)
    assert mug == Item(
        *("1", "Mug", [], True, "Holds tea"),
        {"brand": "Acme", "Unit Price": 1234.5, "zip": "007", "organic": True}
        | {"added": "2024-05-01", "regions": ["DE", "FR"]},
    )
    assert (pot.attributes["zip"], pot.attributes["regions"], pan.attributes) == ("12", ["DE"], {})
    with database.read() as connection:
        assert attribute_types(connection)["added"] == "date"


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2026-04-14", "2026-04-14"),
        ("1 Jan 1970", "1970-01-01"),
        ("14/03/2021", "2021-03-14"),
        ("14 Mar 2021 18:00", "2021-03-14T18:00:00+00:00"),
        ("March 2021", "March 2021"),
        ("1.2.3", "1.2.3"),
        ("1.234,5 €", 1234.5),
        ("1 234 567", 1_234_567),
        ("-$6.50", -6.5),
        ("1,234", "1,234"),
    ],
)
def test_dates_and_amounts_are_read_as_people_write_them(file, cell, value):
    with open_workspace(FileOptions.from_args(argparse.Namespace()), print) as workspace:
        items = ItemTable(workspace)
        items.read([file(f"id;title;x\n1;Mug;{cell}\n")], {})
        assert [edit["attributes"] for edit in items.edits()] == [{"x": value}]


def test_a_later_file_follows_the_stored_types_and_an_empty_cell_removes(siren, file, catalogue):
    catalogue("id,title,price,size\n1,Mug,5,XL\n2,Pot,6,S\n")
    mug, pot = catalogue("id,price,size\n1,,42\n")
    assert (mug.title, mug.attributes) == ("Mug", {"size": "42"})
    assert pot.attributes == {"price": 6, "size": "S"}
    assert catalogue("id,price\n1,7\n2,ask\n")[1] == pot


def test_one_stray_value_does_not_turn_numbers_into_text(siren, file, catalogue):
    content = "id,price\n" + "".join(f"{n},{n}.5\n" for n in range(20)) + "x,ask\n"
    for _ in range(2):  # the second time, the type is a stored one
        said = siren("import", "--items", file(content))
        assert "Left out 1 value of price, first on line 22: price is 'ask'" in said
    first, *_, stray = catalogue(content)
    assert (first.attributes, stray.item_id, stray.attributes) == ({"price": 0.5}, "x", {})


def test_a_type_that_the_user_chose_is_enforced(siren, file, catalogue):
    content = "id,price\n1,0.5\n2,ask\n"
    refusal = siren("import", "--items", file(content), "--attribute", "price=number", fails=True)
    assert "line 3: price is 'ask', which is no number" in refusal
    assert catalogue(content, "--attribute", "price=none")[0].attributes == {}
    assert catalogue(content, "--attribute", "price=text")[0].attributes == {"price": "0.5"}


def test_what_is_past_an_items_limits_is_left_out_and_the_item_is_stored(siren, file, catalogue):
    names = [f"note{n}" for n in range(17)]
    notes = ["x" * 1000] + ["x" * 990] * 16
    content = f"id,title,description,{','.join(names)}\n1,Up,{'x' * 10_001},{','.join(notes)}\n"
    said = siren("import", "--items", file(content))
    assert "Left out 1 value of description" in said
    assert "Left out 1 value of note0" in said
    [item] = catalogue(content)
    assert (item.title, item.description, {*item.attributes}) == ("Up", None, {*names[1:]})


def test_under_the_header_of_an_export_a_comma_is_part_of_a_category(catalogue, stored):
    row = '1,One,"Food, Drink",true'
    assert catalogue(f"item_id,title,categories,available\n{row}\n")[0].categories == [
        "Food, Drink"
    ]
    assert stored("--items") == [row]


def test_a_column_that_cannot_be_an_attribute_is_named_and_left_out(siren, file):
    said = siren("import", "--items", file(f"id,title,plot,#\n1,Up,{'x' * 1001},1\n2,It,y,2\n"))
    assert "plot is not used" in said
    assert "# is not used" in said


def test_a_log_that_is_given_as_a_catalogue_gives_titles_and_no_attributes(catalogue):
    [item] = catalogue("sku,name,quantity,customer_id\n1,Mug,2,a\n1,Mug,5,b\n")
    assert (item.title, item.attributes) == ("Mug", {})


def test_the_model_reads_text_but_not_dates_or_numbers(file):
    texts = load_texts([file(SHOP)], argparse.Namespace())
    tags = ("brand=Acme", "regions=DE", "regions=FR", "zip=007")
    assert texts["1"] == ItemText("Mug", "Holds tea", tags)
