"""From a frame of ratings and events to a trained `Recommender`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.data.interactions import NO_RATINGS, Interactions
from siren_model.data.kinds import RATING, Kinds
from siren_model.data.scale import infer_scale
from siren_model.errors import InputError
from siren_model.fitting import fit_ratings
from siren_model.notebook import frames
from siren_model.notebook.items import Items
from siren_model.notebook.recommender import Recommender
from siren_model.notebook.users import Users
from siren_model.settings import Settings


def fit(
    frame: Any,
    *,
    user: str = "user_id",
    item: str = "item_id",
    rating: str | None = "rating",
    timestamp: str | None = None,
    event: str | Literal[False] | None = None,
    count: str | None = None,
    event_kinds: Mapping[str, str] | None = None,
    items: Any = None,
    scale: tuple[float, float] | None = None,
    like_above: float | None = None,
    recipe: str = "live",
    options: Iterable[str] = (),
    progress: bool = True,
) -> Recommender:
    """Train on a pandas or Polars frame, or a dict of columns.

    A row is a rating, an event, or both. With `rating=None` and no events, every row is a like.
    Columns called "timestamp", "event" and "count" are used without being named, except that
    "event" is passed over when every row has a rating, or with `event=False`. `event_kinds` gives
    your own kinds a meaning, as in `{"follow": "bookmark"}`. `items` is a frame of the items' text
    and attributes.
    """
    settings = Settings().with_options([f"recipe={recipe}", *frames.many(options)])
    catalogue = Items() if items is None else Items.of(items, item)
    vocabulary = Kinds(tuple((event_kinds or {}).items()))
    user_ids, users = frames.coded_ids(frame, user)
    item_ids, item_codes = frames.coded_ids(frame, item)
    timestamp = timestamp or _if_present(frame, "timestamp")
    times = frames.seconds(frame, timestamp) if timestamp else np.full(len(users), np.nan)
    _check_lengths(users, item_codes, times)
    rows, kinds, values = _ratings_and_events(frame, len(users), rating, event, count, vocabulary)

    ratings = values[kinds == RATING]
    frames.check_ratings(ratings, *(scale or (-np.inf, np.inf)))
    has_scale = len(ratings) or scale or like_above is not None
    interactions = Interactions.from_codes(
        user_ids=user_ids,
        item_ids=item_ids,
        users=users[rows],
        items=item_codes[rows],
        values=values,
        times=times[rows],
        scale=infer_scale(Counter(ratings.tolist()), scale, like_above)
        if has_scale
        else NO_RATINGS,
        kinds=kinds,
        vocabulary=vocabulary,
    ).with_catalogue(catalogue.texts())
    model = fit_ratings(interactions, settings, progress=progress)
    return Recommender(model, Users.of(interactions), catalogue)


def _ratings_and_events(
    frame: Any,
    size: int,
    rating: str | None,
    event: str | Literal[False] | None,
    count: str | None,
    known: Kinds,
) -> tuple[Ints, Ints, Floats]:
    """For each rating and each event: its row in the frame, its kind, and its value or count."""
    rows = np.arange(size)
    found = _if_present(frame, "event") if event is None else event
    is_optional = rating == "rating" and found and found in frame and rating not in frame
    given = frames.numbers(frame, rating) if rating and not is_optional else None
    if given is None or np.isnan(given).any():
        event = found
    kinds = frames.kind_codes(frame, event, known) if event else np.full(size, RATING, np.int8)
    ratings = np.full(size, np.nan if event else 1.0) if given is None else given
    _check_lengths(rows, kinds, ratings)
    events = np.flatnonzero(kinds != RATING)
    if given is None and event and len(events) < size:
        raise InputError(f"column {event!r} has a row with no event, and there is no rating")

    amounts: Floats = np.ones(len(events))
    if len(events) and (count := count or _if_present(frame, "count")):
        column = frames.numbers(frame, count)
        _check_lengths(rows, column)
        amounts = frames.counts({count: column[events]}, count)
    rated = np.flatnonzero((kinds == RATING) | ~np.isnan(ratings))
    return (
        np.concatenate([rated, events]),
        np.concatenate([np.full(len(rated), RATING, np.int8), kinds[events]]),
        np.concatenate([ratings[rated], amounts]),
    )


def _if_present(frame: Any, name: str) -> str | None:
    return name if name in frame else None


def _check_lengths(*columns: Floats | Ints) -> None:
    if len(set(map(len, columns))) > 1 or not len(columns[0]):
        raise InputError("the columns must have the same length, and at least one row")
