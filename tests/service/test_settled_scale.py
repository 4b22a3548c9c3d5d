import pytest

from siren_model.data.scale import Scale
from siren_service.cli import main
from siren_service.settings import load_settings
from siren_service.store.ratings import Rating, post_ratings
from siren_service.store.scale import settle_scale
from siren_service.store.snapshot import read_snapshot
from siren_service.store.state import read_state, store_scale
from support.camps import ITEMS, SMALL, camp_ratings, share_of
from support.servers import wait_until
from support.service import Api, ids, retrain

STARS = Scale(1, 5, 3.5)


def post(database, users, values, each=20):
    rows = [
        Rating(user, f"i{n}", values[(n + at) % len(values)], None)
        for at, user in enumerate(users)
        for n in range(each)
    ]
    with database.write() as connection:
        post_ratings(connection, rows)


def crowd(size):
    return [f"u{n}" for n in range(size)]


def settled(database, **settings):
    """The scale that is stored, and the one that a training would use."""
    settle_scale(database, load_settings(**settings))
    with database.read() as connection:
        trained = read_snapshot(connection, load_settings(**settings)).ratings.scale
        return read_state(connection).scale, trained


@pytest.mark.parametrize("strays", [[], [10], [6, 7, 8, 9, 10], [1000], [-10, -1], [0.001, 1e9]])
def test_one_account_cannot_move_the_scale_however_much_it_rates(database, strays):
    post(database, crowd(15), [1, 2, 3, 4, 5])
    post(database, ["stray"] if strays else [], strays, each=400)
    stored, trained = settled(database)
    assert stored == trained
    assert (stored.high, stored.like_above) == (5, 3.5)
    assert stored.low >= 0


def test_a_settled_scale_stays_whatever_is_stored_later(database):
    post(database, crowd(15), [1, 2, 3, 4, 5])
    assert settled(database) == (STARS, STARS)
    post(database, crowd(30), [10], each=40)
    assert settled(database) == (STARS, STARS)


def test_rare_zeros_are_part_of_the_scale(database):
    post(database, crowd(30), range(1, 11))
    post(database, ["strict"], [0], each=1)
    assert settled(database)[0] == Scale(0, 10, 6.5)


@pytest.mark.parametrize(
    ("users", "values", "each"),
    [(3, [1, 3, 5], 200), (12, [1, 3, 5], 3), (30, [1], 20), (30, [1, 2, 4], 20)],
)
def test_a_scale_is_not_stored_while_later_ratings_could_well_change_it(
    database, users, values, each
):
    post(database, crowd(users), values, each)
    assert settled(database)[0] is None


def test_a_scale_in_the_variables_is_not_stored(database):
    post(database, crowd(15), [1, 2, 3, 4, 5])
    assert settled(database, scale="0:10") == (None, Scale(0, 10, 6.5))


def test_strays_never_stop_a_correction(database, capsys):
    post(database, crowd(4), [1, 2, 3, 4, 5])
    post(database, ["stray"], [10], each=300)
    with database.write() as connection:
        store_scale(connection, Scale(1, 10, 6.5))
    assert not main(["scale", "1:5"])
    assert "Outside the scale: 300." in capsys.readouterr().out
    assert settled(database) == (STARS, STARS)


def test_a_model_of_events_alone_reads_ratings_by_the_scale_that_holds_now():
    likes = [each for each in camp_ratings() if each.pop("rating") == 5]
    with Api() as api:
        api.client.send_events(like | {"event": "purchase"} for like in likes)
        api.wait_for_model(retrain(options=SMALL).version)
        for user, stars in (("fan", 5), ("critic", 1)):
            api.client.rate_many(
                {"user_id": user, "item_id": i, "rating": stars} for i in ITEMS["a"][:5]
            )

        def share(user):
            return share_of("a", ids(api.client.recommend(user, k=10)))

        assert wait_until(lambda: share("critic") < 0.2 and share("fan") > 0.8)
        assert main(["scale", "1:10"]) == 0
        assert wait_until(lambda: share("fan") < 0.2)
