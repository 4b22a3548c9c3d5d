import pytest
from hypothesis import given
from hypothesis import strategies as st

from siren_model.data.scale import Scale, infer_scale
from siren_model.errors import InputError
from siren_service.store.ratings import Rating, post_ratings

MASS_OF_ZEROS = {0: 60, 1: 1, 5: 10, 8: 20, 10: 9}


def table(counts):
    ratings = [rating for rating, count in counts.items() for _ in range(count)]
    return "".join(f"u,{item},{rating}\n" for item, rating in enumerate(ratings))


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({1: 500}, (0, 1, 0.5)),
        ({0: 900, 1: 100}, (0, 1, 0.5)),
        ({-1: 1, 1: 900}, (-1, 1, 0)),
        ({4: 1, 5: 2}, (1, 5, 3.5)),
        ({1: 100, 4: 300, 5: 300, 6: 1}, (1, 5, 3.5)),
        ({2.5: 1, 4: 1}, (0.5, 5, 3.5)),
        ({3: 1, 8: 1}, (1, 10, 6.5)),
        ({0: 1, 1: 100, 7: 900, 10: 500}, (0, 10, 6.5)),
        ({-9.5: 1, 2.25: 1}, (-10, 10, 0)),
    ],
)
def test_usual_scales_are_inferred(counts, expected):
    assert infer_scale(counts) == Scale(*expected)


@pytest.mark.parametrize(
    "counts", [MASS_OF_ZEROS, {-1: 30, 6: 30, 10: 30}, {1: 50, 2: 50, 3: 50}, {20: 1, 85: 1}]
)
def test_ambiguous_ratings_name_the_option(counts):
    with pytest.raises(InputError, match="--scale"):
        infer_scale(counts)


COUNTS = st.dictionaries(st.integers(-40, 40).map(lambda n: n / 2), st.integers(1, 500))


@given(COUNTS, st.integers(-30, 30))
def test_a_given_threshold_or_scale_is_always_kept(counts, number):
    assert infer_scale(counts, like_above=number).like_above == number
    scale = infer_scale(counts, bounds=(number, 31))
    assert (scale.low, scale.high) == (number, 31)


def test_each_option_named_for_a_mass_of_zeros_settles_it(siren, file):
    path = file(table(MASS_OF_ZEROS))
    refusal = siren("import", path, fails=True)
    assert "--unrated 0" in refusal
    assert "--scale 0:10" in refusal
    assert "Read 100 ratings" in siren("import", path, "--scale", "0:10", "--dry-run")
    assert "Read 40 ratings" in siren("import", path, "--unrated", "0")
    assert "1 to 10, a like above 6.5" in siren("scale")


def test_a_later_rating_outside_the_scale_is_refused_until_it_is_corrected(store, siren, file):
    siren("import", file("a,b,4\n"))
    later = file("a,c,9\n")
    assert "line 1: the rating 9 is outside the scale" in siren("import", later, fails=True)
    assert "siren scale" in siren("import", later, "--scale", "1:10", fails=True)
    assert "1 to 10, a like above 6.5" in siren("scale", "1:10")
    siren("import", later)
    assert "Likes: 2." in siren("scale", "--like-above", "3")
    assert "would leave out 1" in siren("scale", "1:5", fails=True)


@pytest.mark.parametrize("later", [{0: 3, 1: 3}, {1: 30}, {2: 10, 4: 10, 5: 10}])
def test_a_later_file_that_means_another_scale_needs_confirming(siren, file, later):
    siren("scale", "0:10")
    path = file(table(later))
    assert "confirm it with --scale 0:10" in siren("import", path, fails=True)
    siren("import", path, "--scale", "0:10")


def test_words_and_bare_likes_take_the_ends_of_the_stored_scale(siren, file, stored):
    siren("scale", "-10:10")
    siren("import", file("a,b,dislike\n"), file("user,item\na,c\n"))
    assert stored() == ["a,b,-10,", "a,c,10,"]


def test_the_variables_set_the_scale_of_an_import(siren, file, monkeypatch):
    monkeypatch.setenv("SIREN_SCALE", "0:100")
    monkeypatch.setenv("SIREN_LIKE_ABOVE", "70")
    assert "0 to 100, a like above 70" in siren("import", file("a,b,4\n"))


def test_a_first_import_minds_the_ratings_already_posted(database, siren, file):
    with database.write() as connection:
        post_ratings(connection, [Rating("a", "b", 9, None)])
    assert "not enforced" in siren("scale")
    assert "1 to 10" in siren("import", file("a,c,4\n"))


def test_a_chosen_threshold_stays_while_the_top_of_the_scale_does(siren):
    siren("scale", "1:5", "--like-above", "2.5")
    assert "0 to 5, a like above 2.5" in siren("scale", "0:5")
    assert "0 to 10, a like above 6.5" in siren("scale", "0:10")
