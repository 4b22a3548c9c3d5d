import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from siren_service.errors import FieldError
from siren_service.store import search
from siren_service.store.catalogue import Item, delete_items, put_items
from siren_service.store.words import words_of

TITLES = [
    "Matrix Reloaded, The (2003)",
    "Matrix, The (1999)",
    "Les Misérables (2012)",
    "İstanbul Hatırası",
    "Superman",
    "Stand Up",
    "Upside Down",
    "Up (2009)",
    "Schindler's List",
    "千と千尋の神隠し",
    "Брат",
    "Straße nach Łódź",
    "100% Wool",
    "दिलवाले दुल्हनिया",
]
# Each title's id is "id" and its place above.
FOUND = {
    "the matrix": [1, 0],
    "atrix relo": [0],
    "the matrix r": [0, 1],
    "MISERABLES": [2],
    "Mise\u0301rables": [2],
    "İstanbul Hatırası": [3],
    "HATIRASI istanbul": [3],
    "Up": [7, 5, 6, 4],
    "man": [4],
    "schindlers": [8],
    "Schindler’s": [8],
    "神隠し": [9],
    "БРАТ": [10],
    "lodz strasse": [11],
    "0% w": [12],
    "दुल्हनिया": [13],
    "id4": [4],
    "matrix wool": [],
    "%": [],
    "' & !(\"* OR \\": [],
}


def found(connection, text, limit=100):
    """Through every page."""
    ids, after = [], ""
    while page := search.search_items(connection, text, after, limit):
        ids, after = ids + [match.item_id for match in page], page[-1].cursor
    return ids


def test_titles_are_found_best_first(database):
    with database.write() as connection:
        put_items(connection, [Item(f"id{n}", title) for n, title in enumerate(TITLES)])
        results = {text: found(connection, text) for text in FOUND}
    assert results == {text: [f"id{n}" for n in places] for text, places in FOUND.items()}


def test_the_index_follows_edits(database):
    with database.write() as connection:
        put_items(connection, [Item("a", "Red coat"), Item("b", "Red hat"), Item("red", "Red")])
        put_items(connection, [Item("a", "Blue coat")])
        delete_items(connection, ["b"])
        assert [found(connection, text, 1) for text in ("red", "blue", "b")] == [
            ["red"],
            ["a"],
            ["a"],
        ]
        with pytest.raises(FieldError, match="next"):
            search.search_items(connection, "red", "a", 1)


texts = st.text("abÁ 1(ß)%語", max_size=12)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(texts, min_size=12, max_size=12), texts.map(lambda text: text[:4]))
def test_pages_hold_every_title_with_all_the_words_once(database, monkeypatch, titles, text):
    monkeypatch.setattr(search, "BLOCK", 3)
    wanted = words_of(text)
    expected = [
        f"id{n}"
        for n, title in enumerate(titles)
        if wanted and all(word in " ".join(words_of(title)) for word in wanted)
    ]
    with database.write() as connection:
        put_items(connection, [Item(f"id{n}", title) for n, title in enumerate(titles)])
        paged = found(connection, text, 2)
        assert paged == found(connection, text)
    assert sorted(paged) == sorted(expected)
