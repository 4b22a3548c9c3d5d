import io
import os
import random
import signal
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from siren_service.store import bulk
from siren_service.store.accounts import erase_user
from siren_service.store.ratings import Rating, delete_rating, post_ratings
from siren_service.store.statistics import read_activity
from support.service import SIREN

HEADER = "user_id,item_id,rating,timestamp\n"
GRID = "".join(f"u{user},i{item},{1 + item % 5}\n" for user in range(20) for item in range(15))


def activity(database):
    with database.read() as connection:
        return read_activity(connection)


@pytest.mark.usefixtures("small_batches")
def test_imports_agree_with_a_plain_reading_of_newest_wins(store, siren, file, stored):
    draw, expected = random.Random(0), {}
    for _ in range(3):
        rows = [
            (f"u{draw.randrange(12)}", f"i{draw.randrange(12)}", draw.randint(1, 5), time)
            for time in draw.choices(
                ["", "", "2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"], k=150
            )
        ]
        for row in rows:
            if row[3] >= expected.get(row[:2], row)[3]:
                expected[row[:2]] = row
        siren("import", file(HEADER + "".join("{},{},{},{}\n".format(*row) for row in rows)))
        assert stored() == ["{},{},{},{}".format(*row) for row in sorted(expected.values())]


def test_repeats_that_fill_whole_batches_leave_the_last_of_each_pair(store, siren, file, stored):
    rows = [(n % 3, n % 1001 * (n % 3), 1 + n % 5) for n in range(300_000)]
    random.Random(0).shuffle(rows)
    last = {(user, item): rating for user, item, rating in rows}
    said = siren("import", file("".join(f"u{u},i{i},{rating}\n" for u, i, rating in rows)))
    assert "Stored 2,003 ratings; 0 were there already" in said
    assert stored() == sorted(f"u{u},i{i},{rating}," for (u, i), rating in last.items())


def test_importing_again_changes_nothing_and_a_change_replaces_the_revision(database, siren, file):
    path = file(GRID + "u0,i0,4\n")
    assert "Stored 300 ratings" in siren("import", path)
    before = activity(database)
    assert before.writes == 300
    assert "Stored 0 ratings" in siren("import", path)
    assert activity(database) == before
    siren("import", file("u0,i0,5\n"))
    assert activity(database).writes == 301
    assert activity(database).checksum != before.checksum


def test_an_old_file_never_overwrites_a_posted_rating(database, siren, file, stored):
    with database.write() as connection:
        post_ratings(connection, [Rating("a", "b", 5, None), Rating("a", "c", 5, None)])
    siren("import", file(HEADER + "a,b,1,2020-01-01\na,c,1,\n"))
    assert [line[:5] for line in stored()] == ["a,b,5", "a,c,5"]


def test_a_small_lead_on_the_clock_is_clamped_and_a_large_one_refused(database, siren, file):
    assert "future" in siren("import", file(f"a,b,4,{time.time() + 400}\n"), fails=True)
    siren("import", file(f"a,b,4,{time.time() + 200}\n"))
    with database.read() as connection:
        rated_at = connection.exec_driver_sql("SELECT rated_at FROM ratings").scalar_one()
    assert time.time() - 60 < rated_at / 1e6 <= time.time()


def test_a_bad_row_in_any_file_stores_nothing_unless_skipped(store, siren, file, stored):
    good, bad = file("a,b,4\n"), file("c,d,2\n\nc,e,oops\n")
    assert f"{bad}, line 3" in siren("import", good, bad, fails=True)
    assert "line 2" in siren("import", good, "--items", file("id,title\n,Heat\n"), fails=True)
    assert stored() == stored("--items") == []
    assert "No scale yet" in siren("scale")
    assert "Skipped 1 bad row" in siren("import", good, bad, "--skip-bad-rows")
    assert stored() == ["a,b,4,", "c,d,2,"]


def test_a_dry_run_shows_what_was_understood_and_stores_nothing(siren, file, stored):
    said = siren("import", "--dry-run", file("Stars;Film;Member;Note\n4;x;a;ok\n2;y;a;\n"))
    assert "user = Member, item = Film, rating = Stars; not used: Note" in said
    assert "1 to 5, a like above 3.5" in said
    assert "2 ratings of 2 items by 1 user: 1 like, 1 dislike" in said
    assert stored() == []
    assert "No scale yet" in siren("scale")


def test_a_dash_reads_standard_input(siren, stored, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,b,4\n")))
    siren("import", "-")
    assert stored() == ["a,b,4,"]


@pytest.mark.usefixtures("small_batches")
def test_running_it_again_completes_an_interrupted_import(store, siren, file, stored, monkeypatch):
    touch, turns = bulk.touch_users, iter(range(100))

    def interrupt_from_the_third(connection, changes):
        touch(connection, changes)
        if next(turns) >= 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(bulk, "touch_users", interrupt_from_the_third)
    siren("import", file(GRID), fails=True)
    assert len(stored()) == 80
    monkeypatch.setattr(bulk, "touch_users", touch)
    assert "Stored 220 ratings" in siren("import", file(GRID))
    assert sorted(stored()) == sorted(f"{line}," for line in GRID.splitlines())


@pytest.mark.usefixtures("small_batches")
def test_posts_for_the_same_users_and_items_go_on_during_an_import(database, siren, file, stored):
    done = Event()

    def post(seed):
        draw, pairs = random.Random(seed), set()
        while not done.wait(0.005):
            batch = [(f"u{draw.randrange(20)}", f"i{draw.randrange(30)}") for _ in range(3)]
            with database.write() as connection:
                post_ratings(connection, [Rating(*pair, 4.5, None) for pair in batch])
            pairs.update(batch)
        return pairs

    siren("scale", "1:5")
    with ThreadPoolExecutor() as pool:
        posters = [pool.submit(post, seed) for seed in range(2)]
        try:
            siren("import", file(GRID))
        finally:
            done.set()
    posted = set().union(*(poster.result() for poster in posters))
    rows = [tuple(line.split(",")) for line in stored()]
    assert {row[:2] for row in rows if row[2] == "4.5"} == posted != set()
    assert {row[:2] for row in rows} == posted | {tuple(x.split(",")[:2]) for x in GRID.split()}


def test_an_erased_user_can_be_imported_again(database, siren, file, stored):
    siren("import", file("a,b,4\n"))
    with database.write() as connection:
        erase_user(connection, "a")
    siren("import", file("a,c,2\n"))
    assert stored() == ["a,c,2,"]


def test_a_movielens_zip_brings_its_titles(siren, stored, tmp_path):
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        archive.writestr("ml/users.dat", "1::F::1::10::48067\n")
        archive.writestr("ml/ratings.dat", "1::73::5::978300760\n")
        archive.writestr("ml/movies.dat", "73::Misérables, Les::Drama|Musical\n".encode("cp1252"))
    siren("import", str(tmp_path / "ml.zip"))
    assert stored() == ["1,73,5,2000-12-31T22:12:40Z"]
    assert stored("--items") == ['73,"Misérables, Les",Drama|Musical,true']


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("time", ["", "2020-01-01"])
def test_importing_again_does_not_bring_a_deleted_rating_back(database, siren, file, stored, time):
    path = file(HEADER + f"a,b,4,{time}\nc,b,2,{time}\n")
    siren("import", path)
    with database.write() as connection:
        delete_rating(connection, "a", "b")
    assert "Stored 0 ratings" in siren("import", path)
    assert [line[:5] for line in stored()] == ["c,b,2"]
    siren("import", file(HEADER + "a,b,5,2021-01-01\n"))
    assert stored()[0] == "a,b,5,2021-01-01T00:00:00Z"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_import_leaves_no_copy_of_the_ratings(tmp_path, number):
    (folder := tmp_path / "tmp").mkdir()
    options = {"env": os.environ | {"TMPDIR": str(folder)}, "stdout": subprocess.DEVNULL}

    def with_default_hangup():  # the tests may run under nohup
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with subprocess.Popen(
        [*SIREN, "import", "-"], stdin=subprocess.PIPE, preexec_fn=with_default_hangup, **options
    ) as command:
        command.stdin.write(b"a,b,4\n" * 500_000)  # returns once most of it has been read
        command.stdin.flush()
        subprocess.run([*SIREN, "keys", "--help"], check=True, **options)
        assert any(path.stat().st_size for path in folder.glob("*/*")), "one in use was removed"
        command.send_signal(number)
    if number == signal.SIGKILL:
        subprocess.run([*SIREN, "scale"], check=True, **options)
    assert list(folder.iterdir()) == []
