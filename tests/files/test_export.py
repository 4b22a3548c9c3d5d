import csv
import io

from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from siren_service.cli import main
from siren_service.csv_writer import write_csv
from siren_service.store import export
from siren_service.store.catalogue import Item, available_ids, delete_items, get_items, put_items
from siren_service.store.events import Event, delete_events, post_events
from siren_service.store.ratings import Rating, post_ratings
from siren_service.store.schema.feedback import events, ratings, users

IDS = ["nan", "NA", "null", "007", "7", "AC/DC", "a b", "100%", "é", "\\N", "\\.", "user", "-5"]
IDS += ["=1+1", "'=1+1", "'71", "@a", "-a", " a", "a ", " ", "a\rb", "a\r\n\r\nb", '"', "{", "a::b"]
IDS += ["{a}", "{a,b}"]
AWKWARD = st.text("'\"=+-@ \t\r\n\xa0,;|[]\\1a", min_size=1, max_size=5)
ANY = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
TEXTS = AWKWARD | ANY
TIMES = st.integers(-(10**15), 17 * 10**14)
RATINGS = st.builds(Rating, TEXTS, TEXTS, st.floats(-10, 10), TIMES)
NUMBERS = st.floats(-1e15, 1e15) | st.integers(-100, 100)
KINDS = st.sampled_from(["view", "purchase", "return", "hide"])
EVENTS = st.builds(
    Event,
    *(TEXTS, TEXTS, KINDS, TIMES, st.floats(0.001, 1e9), st.none() | NUMBERS),
    event_id=st.none() | TEXTS,
    list_id=st.none(),
)
ATTRIBUTES = {
    "brand": TEXTS,
    "size": st.sampled_from(["42", "007", "true", "n/a", "2024-05-01", "a|b"]),
    "user_id": st.just("x"),
    "closed": st.booleans(),
    "price": NUMBERS,
    "added": st.dates().map(str),
    "regions": st.lists(TEXTS | st.integers(0, 9), max_size=2),
}
ITEMS = st.builds(
    Item,
    *(TEXTS, st.none() | TEXTS, st.lists(TEXTS, max_size=3), st.booleans(), st.none() | TEXTS),
    st.fixed_dictionaries({}, optional=ATTRIBUTES),
)

# Each example empties the store that the fixture made.
few = settings(
    max_examples=4, suppress_health_check=list(HealthCheck), phases=[Phase.explicit, Phase.generate]
)


def empty(database):
    with database.write() as connection:
        for table in ("ratings", "events", "event_totals", "users", "items", "catalogue_fields"):
            connection.exec_driver_sql(f"DELETE FROM {table}")


def all_ratings(connection):
    query = select(users.c.id, *ratings.c["item_id", "rating", "rated_at"])
    return sorted(connection.execute(query.join(ratings, ratings.c.user_key == users.c.key)))


def all_events(connection):
    query = select(users.c.id, *events.c[1:]).join(events, events.c.user_key == users.c.key)
    return sorted(connection.execute(query.where(~events.c.deleted)))


def contents(database, read):
    with database.read() as connection:
        return [tuple(row) for row in read(connection)]


@few
@given(st.lists(RATINGS, min_size=40, max_size=60))
@example([Rating(user, item, -0.1, 1) for user in IDS for item in IDS])
def test_ratings_come_back_exactly(database, siren, file, posted):
    empty(database)
    with database.write() as connection:
        post_ratings(connection, posted)
    before, exported = contents(database, all_ratings), siren("export")
    assert len(before) == len({rating[:2] for rating in posted})
    empty(database)
    siren("import", file(exported), "--scale", "-10:10")
    assert contents(database, all_ratings) == before


@few
@given(st.lists(ITEMS, min_size=40, max_size=60))
@example([Item(id_, id_, [id_, "(no genres listed)"][: 1 + len(id_) % 2], True) for id_ in IDS])
def test_the_catalogue_comes_back_exactly(database, siren, file, items):
    empty(database)
    with database.write() as connection:
        put_items(connection, items)
    before, exported = contents(database, export.all_items), siren("export", "--items")
    empty(database)
    siren("import", "--items", file(exported))
    assert contents(database, export.all_items) == before


@few
@given(st.lists(EVENTS, min_size=40, max_size=60))
@example([Event(id_, id_, "view", 1, 1, None, id_) for id_ in IDS])
def test_events_come_back_exactly(database, siren, file, posted):
    empty(database)
    with database.write() as connection:
        post_events(connection, [*posted, Event("gone", "x", "hide")])
        delete_events(connection, "gone", None, None)
    siren("import", file("user,item,event\nundated,x,view\nundated,x,view\n"))
    before, exported = contents(database, all_events), siren("export", "--events")
    assert "gone" not in {row[0] for row in before}
    assert "Stored 0 events" in siren("import", file(exported))
    empty(database)
    siren("import", file(exported))
    assert contents(database, all_events) == before


def test_an_export_says_how_to_restore_its_meaning(siren, file, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("SIREN_EVENTS", "follow=bookmark")
    siren("import", file("a,b,3\n"), file("user,item,event\na,c,follow\n"), "--like-above", "2.5")
    assert main(["export", "--events"]) == 0
    assert 'SIREN_EVENTS="follow=bookmark"' in capsys.readouterr().err
    assert main(["export"]) == 0
    exported, note = capsys.readouterr()
    monkeypatch.setenv("SIREN_HOME", str(tmp_path / "another"))
    siren("import", file(exported), *note.partition("import with ")[2].split())
    assert "1 to 5, a like above 2.5" in siren("scale")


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


def test_pages_follow_the_order_of_ids_whatever_the_order_of_arrival(
    database, siren, file, stored, monkeypatch
):
    monkeypatch.setattr(export, "PAGE", 7)
    monkeypatch.setattr(export, "ROWS_PER_QUERY", 5)
    lines = [f"u{user},i{item},4," for user in range(20) for item in range(user % 6)]
    for part in (lines[30:], lines[:30]):
        siren("import", file("\n".join(part)))
    with database.write() as connection:
        post_events(connection, [Event(f"u1{n}x", "i", "view") for n in range(9)])
    assert stored() == sorted(lines)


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
