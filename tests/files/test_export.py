import csv
import io

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from siren_service.files.writing import write_csv
from siren_service.store import bulk
from siren_service.store.catalogue import Item, available_ids, delete_items, get_items, put_items
from siren_service.store.ratings import Rating, post_ratings
from siren_service.store.sql import execute

IDS = ["nan", "NA", "null", "007", "7", "AC/DC", "a b", "100%", "é", "\\N", "\\.", "user", "-5"]
IDS += ["=1+1", "'=1+1", "'71", "@a", "-a", " a", "a ", " ", "a\rb", "a\r\n\r\nb", '"', "{", "a::b"]
IDS += ["{a}", "{a,b}"]
AWKWARD = st.text("'\"=+-@ \t\r\n\xa0,;|[]\\1a", min_size=1, max_size=5)
ANY = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
TEXTS = AWKWARD | ANY
TIMES = st.integers(-(10**15), 17 * 10**14)
RATINGS = st.builds(Rating, TEXTS, TEXTS, st.floats(-10, 10), TIMES)
ITEMS = st.builds(Item, TEXTS, st.none() | TEXTS, st.lists(TEXTS, max_size=3), st.booleans())

# Each example empties the store that the fixture made.
few = settings(max_examples=6, suppress_health_check=list(HealthCheck))


def empty(database):
    with database.write() as connection:
        for table in ("ratings", "users", "items"):
            execute(connection, f"DELETE FROM {table}")


def contents(database, read):
    with database.read() as connection:
        return [tuple(row) for row in read(connection)]


@few
@given(st.lists(RATINGS, min_size=40, max_size=60))
@example([Rating(user, item, -0.1, 1) for user in IDS for item in IDS])
def test_ratings_come_back_exactly(database, siren, file, ratings):
    empty(database)
    with database.write() as connection:
        post_ratings(connection, ratings)
    before, exported = contents(database, bulk.all_ratings), siren("export")
    assert len(before) == len({rating[:2] for rating in ratings})
    empty(database)
    siren("import", file(exported), "--scale", "-10:10")
    assert contents(database, bulk.all_ratings) == before


@few
@given(st.lists(ITEMS, min_size=40, max_size=60))
@example([Item(id_, id_, [id_, "(no genres listed)"][: 1 + len(id_) % 2], True) for id_ in IDS])
def test_the_catalogue_comes_back_exactly(database, siren, file, items):
    empty(database)
    with database.write() as connection:
        put_items(connection, items)
    before, exported = contents(database, bulk.all_items), siren("export", "--items")
    empty(database)
    siren("import", "--items", file(exported))
    assert contents(database, bulk.all_items) == before


def test_a_deleted_item_stays_off_sale_here_and_in_another_store(database, siren, file):
    siren("import", file("a,gone,5\na,kept,5\n"))
    with database.write() as connection:
        delete_items(connection, ["gone"])
    files = file(siren("export")), "--items", file(siren("export", "--items"))
    siren("import", *files)
    assert contents(database, lambda connection: get_items(connection, ["gone"])) == []
    empty(database)
    siren("import", *files)
    with database.read() as connection:
        assert available_ids(connection, 10) == ["kept"]


def test_plain_ids_and_negative_ratings_come_out_unchanged(store, siren, file, stored):
    lines = [f"{id_},{id_},-1," for id_ in sorted(IDS[:13])]
    siren("import", file("user,item,rating,time\n" + "\n".join(lines)))
    assert stored() == lines


@given(TEXTS)
def test_no_cell_is_a_formula(text):
    write_csv(stream := io.StringIO(newline=""), ["id", "score"], [[text, -1.5]])
    stream.seek(0)
    _, (cell, score) = csv.reader(stream)
    assert score == "-1.5"
    assert cell in (text, "'" + text)
    assert cell[0] not in "=+@\t\r"
    assert cell[0] != "-" or cell == "-" or cell[1:].isdigit()
