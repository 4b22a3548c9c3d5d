"""Logs of events."""

import argparse
import random
import time
from collections import Counter

import pytest
from sqlalchemy import select

from siren_model.data.interactions import NO_RATINGS
from siren_service.files.loading import load_ratings
from siren_service.store.catalogue import Item, put_items
from siren_service.store.events import delete_events
from siren_service.store.schema.feedback import event_totals, users
from siren_service.store.schema.results import results_queue

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country
1,85123A,WHITE HEART,6,1291191960,2.55,17850,United Kingdom
1,85123A,WHITE HEART,2,1291191960,2.55,17850,United Kingdom
2,71053,LANTERN,1,1291191960,3,,France
C3,85123A,damaged,-1,1291192020,2.55,17850,United Kingdom
4,22752,BOXES,1,1291192080,7.65,13047,United Kingdom
"""


@pytest.fixture
def events(siren, file, stored):
    """Imports a file, and returns all the stored events."""

    def lines(content, *options):
        siren("import", file(content), *options)
        return stored("--events")

    return lines


@pytest.mark.parametrize(
    "content",
    [
        "timestamp,visitorid,event,itemid,transactionid\n,a,addtocart,x,\n,a,transaction,z,7\n",
        "personId;contentId;eventType\na;x;ADD TO CART\na;z;Purchased\n",
        '{"user": "a", "sku": "x", "type": "cart"}\n{"user": "a", "sku": "z", "type": "buy"}\n',
        "a,x,add_to_cart\na,z,order\n",
    ],
)
def test_usual_names_for_columns_and_kinds_are_understood(events, siren, stored, content):
    assert events(content) == ["a,x,cart,,1,,", "a,z,purchase,,1,,"]
    assert stored() == []
    assert "No scale yet" in siren("scale")


def test_skips_and_returns_never_replace_ratings(events, stored):
    events("a,x,2\n")
    assert events("user,item,event\na,x,skip\na,y,refund\n") == ["a,x,skip,,1,,", "a,y,return,,1,,"]
    assert stored() == ["a,x,2,"]


def test_an_unknown_kind_stops_the_import_until_it_has_a_meaning(
    siren, file, events, stored, monkeypatch
):
    log = "user,item,event\na,x,VIEW\na,y,FOLLOW\na,z,COMMENT CREATED\na,z,-1\na,z,1\n"
    refusal = siren("import", file(log), "--skip-bad-rows", "--event", "1=none", fails=True)
    assert "line 3: unknown kinds of event: 'FOLLOW', 'COMMENT CREATED', '-1'" in refusal
    assert "--event 'FOLLOW=like'" in refusal
    assert stored("--events") == []
    assert "not a kind of event" in siren("import", file(log), "--event", "follow=x", fails=True)
    monkeypatch.setenv("SIREN_EVENTS", "follow=bookmark")
    meanings = ["--event=comment created=like", "--event=-1=none", "--event=1=none"]
    assert events(log, *meanings) == ["a,x,view,,1,,", "a,y,follow,,1,,", "a,z,like,,1,,"]


def test_a_shops_orders_load_with_their_returns_money_and_names(database, siren, file, stored):
    with database.write() as connection:
        put_items(connection, [Item("22752", "Nesting boxes")])
    assert "--event purchase" in siren("import", file(ORDERS), fails=True)
    said = siren("import", file(ORDERS), "--event", "purchase")
    assert "Left out 1 row with no user" in said
    assert stored("--events") == [
        "13047,22752,purchase,2010-12-01T08:28:00Z,1,7.65,",
        "17850,85123A,purchase,2010-12-01T08:26:00Z,8,20.4,",
        "17850,85123A,return,2010-12-01T08:27:00Z,1,-2.55,",
    ]
    assert stored("--items") == ["22752,Nesting boxes,,true", "85123A,WHITE HEART,,true"]


@pytest.mark.parametrize("options", [("--rating-column", "none"), ("--event", "play")])
def test_a_negative_count_is_never_a_like(siren, file, options):
    refusal = siren("import", file("user,item,qty\na,x,2\na,y,-1\n"), *options, fails=True)
    assert "negative count" in refusal.partition("line 3")[2]


def test_play_counts_and_values_are_kept_and_a_price_counts_only_when_paid(events):
    events("user,artist,plays\na,x,1200\na,y,0\n", "--event", "play")
    log = "user,item,event,price,value\nb,x,view,9,NaN\nb,y,purchase,9,\nb,z,purchase,9,€7.50\n"
    assert events(log) == [
        "a,x,play,,1200,,",
        "b,x,view,,1,,",
        "b,y,purchase,,1,9,",
        "b,z,purchase,,1,7.5,",
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,x,,1,", "the event is empty"),
        ("a,x,view,many,", 'the count "many" is not a number'),
        ('a,x,view,"1,000",', 'the count "1,000" is not a number'),
        ("a,x,view,1,7\na,y,view,1,7", "other events have its id too"),
    ],
)
def test_a_bad_event_is_reported(siren, file, rows, cause):
    path = file(f"user,item,event,count,event_id\nz,z,view,1,\n{rows}\n")
    assert f"line 3: {cause}" in siren("import", path, fails=True)


def test_one_file_may_hold_ratings_and_events(events, stored):
    assert events("user,item,event,rating\na,x,rate,4\na,y,view,\n") == ["a,y,view,,1,,"]
    assert stored() == ["a,x,4,"]


@pytest.mark.parametrize(
    ("content", "rating"),
    [
        ("user,item,type,value\na,x,stars,4\n", 4),
        ("user,item,action,rating\na,x,review,4\n", 4),
        ("user,item,kind,rating\na,x,movie,4\n", 4),
        ("user,item,type\na,x,movie\n", 1),
    ],
)
def test_a_generic_name_alone_does_not_make_events(read, content, rating):
    assert read(content) == [("a", "x", rating, None)]


@pytest.mark.parametrize("options", [(), ("--rating-column", "none")])
def test_unknown_kinds_under_a_generic_name_never_become_likes(siren, file, options):
    path = file("user,item,type\na,x,unfollow\n")
    assert "unknown kinds of event" in siren("import", path, *options, fails=True)


def test_a_generic_name_makes_events_of_kinds_that_are_known_or_explained(events):
    events("user,item,type,value\na,x,buy,4\n")
    found = events("user,item,type,value\na,y,rent,3\n", "--event", "rent=purchase")
    assert found == ["a,x,purchase,,1,4,", "a,y,purchase,,1,3,"]


def test_a_column_that_may_be_ratings_is_asked_about_beside_events_too(siren, file, events, stored):
    log = "user,item,event,count,grade\na,x,watch,1,2\na,y,watch,1,\n"
    assert "--rating-column 'grade'" in siren("import", file(log), fails=True)
    assert events(log, "--rating-column", "grade") == ["a,y,play,,1,,"]
    assert stored() == ["a,x,2,"]


def test_files_that_overlap_count_an_event_once(siren, file, stored):
    path = file("user,item,event\na,x,view\na,x,view\n")
    siren("import", path, path)
    assert stored("--events") == ["a,x,view,,2,,"]


@pytest.mark.parametrize("is_large", [False, True])
def test_importing_again_changes_nothing_and_totals_agree(database, siren, file, request, is_large):
    if is_large:
        request.getfixturevalue("small_batches")
    draw = random.Random(0)
    rows = [
        (f"u{draw.randrange(9)}", f"i{draw.randrange(5)}", draw.choice(["view", "cart"]), when)
        for when in draw.choices(["", *(f"2020-01-0{day}" for day in range(1, 9))], k=300)
    ]
    path = file("user,item,event,time\n" + "".join(",".join(row) + "\n" for row in rows))
    assert f"Stored {len(set(rows))} events" in siren("import", path)
    with database.write() as connection:
        delete_events(connection, "u0", "i0", None)
        revisions = set(connection.execute(select(users)))
    assert "Stored 0 events" in siren("import", path)
    kept = [row for row in rows if row[:2] != ("u0", "i0")]
    query = select(users.c.id, *event_totals.c["item_id", "kind", "count", "occurrences"])
    with database.read() as connection:
        totals = connection.execute(query.join(users, users.c.key == event_totals.c.user_key)).all()
        assert set(connection.execute(select(users))) == revisions
    assert {row[:3]: row[3] for row in totals} == Counter(row[:3] for row in kept)
    assert {row[:3]: row[4] for row in totals} == Counter(row[:3] for row in set(kept))


@pytest.mark.usefixtures("small_batches")
def test_recent_rows_are_queued_to_be_credited_to_lists(database, siren, file, monkeypatch):
    now = int(time.time())
    monkeypatch.setattr("siren_service.store.bulk.horizon", lambda _: (now - 100) * 10**6)
    log = (
        f"user,item,event,rating,time\na,x,buy,,{now - 9}\nb,x,,4,{now - 9}\nc,x,buy,,{now - 999}\n"
    )
    for _ in range(2):
        siren("import", file(log))
    with database.read() as connection:
        queued = connection.execute(select(*results_queue.c["user_id", "kind"])).all()
    assert sorted(queued) == [("a", "purchase"), ("b", "rating")]


def test_evaluation_reads_a_log_as_an_import_does(file):
    [found] = load_ratings([[file(ORDERS)]], argparse.Namespace(event=["purchase"]))
    kinds = [found.vocabulary.names[code] for code in found.kinds]
    assert list(zip(kinds, found.values, strict=True)) == [
        ("purchase", 1),
        ("purchase", 8),
        ("return", 1),
    ]
    assert (list(found.user_ids), found.scale) == (["13047", "17850"], NO_RATINGS)
