"""The small Python API: fit a data frame, recommend, save and load."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.bundle.fitted import Validation
from siren_model.bundle.model import Model
from siren_model.data.interactions import Interactions
from siren_model.data.scale import infer_scale
from siren_model.errors import InputError
from siren_model.fitting import fit_ratings
from siren_model.ranking import lists
from siren_model.settings import Settings

T = TypeVar("T")
Id = str | int
Scored = list[tuple[str, float]]


class Recommender:
    """Lists are pairs of item id and score, best first."""

    def __init__(self, model: Model) -> None:
        self.model = model
        scores = model.bundle.arrays["trending"]
        self._trending = lists.Ranked.by_score(np.arange(len(scores)), scores)

    @property
    def validation(self) -> Validation | None:
        return self.model.validation

    def recommend(self, user_id: Id, k: int = 20, *, exclude: Iterable[Id] = ()) -> Scored:
        """For a user of the fitted frame; any other gets the trending list."""
        row = int(self.model.user_ids.rows([_text(user_id)])[0])
        if row < 0:
            return self._list("items", None, k, self._rows(exclude))
        query, rated = self.model.user_vectors[row], self.model.rated_items(row)
        return self._list("items", query, k, rated, self._rows(exclude))

    def recommend_for(
        self, ratings: Mapping[Id, float], k: int = 20, *, exclude: Iterable[Id] = ()
    ) -> Scored:
        """For someone who gave these ratings, by item id."""
        ratings = dict(ratings)  # a pandas Series too
        values = _numbers({"rating": list(ratings.values())}, "rating")
        _check_values(values, self.model.scale.low, self.model.scale.high)
        history = self.model.history(list(map(_text, ratings)), values, values * np.nan)
        (query,) = self.model.queries([""], [history])
        return self._list("items", query, k, history.items, self._rows(exclude))

    def similar_items(self, item_id: Id, k: int = 20) -> Scored:
        rows = self._rows([item_id])
        if not len(rows):
            raise InputError(f"item {item_id!r} was not in the fitted ratings")
        return self._list("similar_items", self.model.item_vectors[rows[0]], k, rows)

    def save(self, folder: str | PathLike[str]) -> None:
        self.model.save(Path(folder))

    def _rows(self, item_ids: Iterable[Id]) -> Ints:
        rows = self.model.item_ids.rows(list(map(_text, _many(item_ids))))
        return rows[rows >= 0]

    def _list(self, index: str, query: Floats | None, k: int, *blocked: Ints) -> Scored:
        if k < 1:
            raise InputError("k must be at least 1")
        allowed = lists.eligible(np.ones(len(self.model.item_ids), bool), *blocked)
        k, searched = min(k, len(allowed)), self.model.indexes[index]
        found = None if query is None else lists.search(searched, query, k, allowed)
        positions, scores = lists.fill(found, k, allowed, self._trending)
        return list(zip(self.model.item_ids.names(positions), scores.tolist(), strict=True))


def fit(
    frame: Any,
    *,
    user: str = "user_id",
    item: str = "item_id",
    rating: str | None = "rating",
    timestamp: str | None = None,
    scale: tuple[float, float] | None = None,
    like_above: float | None = None,
    recipe: str = "live",
    options: Iterable[str] = (),
    progress: bool = True,
) -> Recommender:
    """Train on a pandas or Polars frame, or a dict of columns.

    With `rating=None` every row is a like. `timestamp` names a column of datetimes or of seconds
    since 1970; a column called "timestamp" is used without being named.
    """
    user_ids, users = _coded(frame, user)
    item_ids, items = _coded(frame, item)
    values = _numbers(frame, rating) if rating else np.ones(len(users))
    timestamp = timestamp or ("timestamp" if "timestamp" in frame else None)
    times = _seconds(frame, timestamp) if timestamp else np.full(len(users), np.nan)
    if not len(users) == len(items) == len(values) == len(times) > 0:
        raise InputError("the columns must have the same length, and at least one row")
    if (times > 1e11).any():
        raise InputError(f"column {timestamp!r} must hold datetimes or seconds, not milliseconds")
    _check_values(values, *(scale or (-np.inf, np.inf)))
    ratings = Interactions.from_codes(
        user_ids=user_ids,
        item_ids=item_ids,
        users=users,
        items=items,
        values=values,
        times=times,
        scale=infer_scale(Counter(values.tolist()), scale, like_above),
    )
    settings = Settings().with_options([f"recipe={recipe}", *_many(options)])
    return Recommender(fit_ratings(ratings, settings, progress=progress))


def load(folder: str | PathLike[str]) -> Recommender:
    return Recommender(Model.load(Path(folder)))


def _column(frame: Any, name: str) -> Any:
    if name not in frame:
        raise InputError(f"there is no column {name!r}: name yours with user=, item= and rating=")
    return frame[name]


def _text(id_: object, place: str = "an id is") -> str:
    if not isinstance(id_, str | int | np.integer) or id_ == "":
        raise InputError(f"{place} {id_!r}: ids are text or whole numbers")
    return str(id_)


def _coded(frame: Any, name: str) -> tuple[list[str], Ints]:
    codes: dict[Any, int] = {}
    column = np.asarray(_column(frame, name), object).tolist()
    coded = np.array([codes.setdefault(value, len(codes)) for value in column], np.int32)
    texts = [_text(value, f"column {name!r} holds") for value in codes]
    ids, merged = np.unique(np.array(texts, object), return_inverse=True)
    return ids.tolist(), merged[coded]


def _numbers(frame: Any, name: str) -> Floats:
    column = _column(frame, name)
    try:
        return np.asarray(column, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name!r} cannot be read as numbers: {error}") from None


def _seconds(frame: Any, name: str) -> Floats:
    column = _column(frame, name)
    if str(getattr(column, "dtype", "")).lower().startswith("date"):
        moments = np.asarray(column, "datetime64[us]")
        seconds: Floats = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        return seconds
    if np.asarray(column).dtype.kind in "OU":
        frame = {name: list(map(_since_1970, column))}
    return _numbers(frame, name)


def _since_1970(value: object) -> object:
    """For a datetime or its ISO text, which is UTC unless it has a zone. Others are left alone."""
    try:
        moment = datetime.fromisoformat(str(value)) if "-" in str(value) else None
    except ValueError:
        return value
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else value


def _many[T](values: Iterable[T]) -> Iterable[T | str]:
    return [values] if isinstance(values, str) else values


def _check_values(values: Floats, low: float, high: float) -> None:
    wrong = values[~(np.isfinite(values) & (low <= values) & (values <= high))]
    if len(wrong):
        raise InputError(f"the rating {wrong[0]:g} is missing or outside the scale")
