"""Reads the columns of a pandas or Polars frame, or of a dict, without importing either."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.data.kinds import RATING, Kinds
from siren_model.errors import InputError

MOST_SECONDS = 1e11  # a larger time is in milliseconds


def column(frame: Any, name: str) -> Any:
    if isinstance(frame, str | os.PathLike):
        raise InputError("give a frame and not a file's name, as in fit(pandas.read_csv(name))")
    if name not in frame:
        raise InputError(f"there is no column {name!r}: name yours with user=, item= and rating=")
    return frame[name]


def is_missing(value: object) -> bool:
    """None, NaN, and pandas' NaT and NA."""
    if isinstance(value, float | np.floating | datetime | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def id_text(id_: object, place: str = "an id is") -> str:
    if not isinstance(id_, str | int | np.integer) or id_ == "":
        raise InputError(f"{place} {id_!r}: ids are text or whole numbers")
    return str(id_)


def id_texts(ids: Iterable[object]) -> list[str]:
    return list(map(id_text, many(ids)))


def many[T](values: Iterable[T]) -> Iterable[T | str]:
    """A lone text is one value, not its characters."""
    return [values] if isinstance(values, str) else values


def coded_ids(frame: Any, name: str) -> tuple[list[str], Ints]:
    """The distinct ids, and each row's index among them."""
    values, codes = _distinct(column(frame, name))
    texts = [id_text(value, f"column {name!r} holds") for value in values]
    ids, merged = np.unique(np.array(texts, object), return_inverse=True)
    return ids.tolist(), merged[codes]


def kind_codes(frame: Any, name: str, vocabulary: Kinds) -> Ints:
    """A row with no event, or with the event "rating", is a rating."""
    values, codes = _distinct(column(frame, name))
    try:
        kinds = [
            RATING if is_missing(value) or value in ("", "rating") else vocabulary.code(value)
            for value in values
        ]
    except InputError as error:
        advice = 'Give its meaning, as in event_kinds={"follow": "bookmark"}'
        raise InputError(f"column {name!r}: {error}. {advice}") from None
    return np.array(kinds, np.int8)[codes]


def numbers(frame: Any, name: str) -> Floats:
    values = column(frame, name)
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name!r} cannot be read as numbers: {error}") from None


def seconds(frame: Any, name: str) -> Floats:
    values = column(frame, name)
    if str(getattr(values, "dtype", "")).lower().startswith("date"):
        moments = np.asarray(values, "datetime64[us]")
        elapsed: Floats = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        return elapsed
    if np.asarray(values).dtype.kind in "OU":
        frame = {name: list(map(_since_1970, values))}
    if ((times := numbers(frame, name)) > MOST_SECONDS).any():
        raise InputError(f"column {name!r} must hold datetimes or seconds, not milliseconds")
    return times


def counts(frame: Any, name: str) -> Floats:
    """Of events. A missing count is 1."""
    values = numbers(frame, name)
    values = np.where(np.isnan(values), 1.0, values)
    if len(wrong := values[~(np.isfinite(values) & (values > 0))]):
        raise InputError(f"column {name!r} holds {wrong[0]:g}: an event's count is above 0")
    return values


def check_ratings(values: Floats, low: float, high: float) -> None:
    wrong = values[~(np.isfinite(values) & (low <= values) & (values <= high))]
    if len(wrong):
        raise InputError(f"the rating {wrong[0]:g} is missing or outside the scale")


def _distinct(values: Any) -> tuple[list[Any], Ints]:
    codes: dict[Any, int] = {}
    rows = np.asarray(values, object).tolist()
    coded = np.array([codes.setdefault(value, len(codes)) for value in rows], np.int32)
    return list(codes), coded


def _since_1970(value: object) -> object:
    """For a datetime or its ISO text, which is UTC unless it has a zone. Others are left alone."""
    try:
        moment = datetime.fromisoformat(str(value)) if "-" in str(value) else None
    except ValueError:
        return value
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else value
