"""A trained model that answers with lists, through the same ranking function as the service."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from siren_model.arrays import Ints
from siren_model.bundle.files import write_bundle
from siren_model.bundle.fitted import Validation
from siren_model.bundle.model import Model
from siren_model.data.history import NO_HISTORY, History
from siren_model.data.kinds import RATING
from siren_model.data.popularity import Popularity
from siren_model.errors import InputError
from siren_model.notebook import frames
from siren_model.notebook.items import Items
from siren_model.notebook.users import PREFIX, Users
from siren_model.ranking.lists import USERS_PER_BATCH
from siren_model.ranking.options import ListOptions, OptionError
from siren_model.ranking.rank import rank
from siren_model.ranking.reasons import Reason
from siren_model.ranking.request import RankedList, Request, check
from siren_model.ranking.scorer import Query, Scorer

type Id = str | int

ITEMS = PREFIX + "catalogue"  # the name of the array that holds the items frame
INTERNAL_IDS = "internal_user_ids"  # the service's mark in a manifest
# The first format has no mark, so a service's bundle is known by the name of its folder.
_is_version = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}").fullmatch


class Scored(tuple[str, float]):
    """A pair of item id and score. `titles` and `explain` fill in its other attributes."""

    title: str | None = None
    categories: Sequence[str] = ()
    because: Sequence[Reason] = ()

    @property
    def item_id(self) -> str:
        return self[0]

    @property
    def score(self) -> float:
        return self[1]

    def __repr__(self) -> str:
        others = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"({self[0]!r}, {self[1]!r}{others})"


class Recommender:
    """Every list is best first, and takes the service's list options, such as `filter`."""

    def __init__(self, model: Model, users: Users | None, items: Items) -> None:
        self.model, self._users = model, users
        self._present: float = model.bundle.manifest.get("present", 0.0)
        self._scorer = scorer = Scorer(model) if users else _StoredVectors(model)
        self._items, self._catalogue = items, items.catalogue(scorer.positions)
        self._item_rows = {item_id: row for row, item_id in enumerate(items.ids)}
        if newer := scorer.positions.newer:
            texts = items.texts()
            scorer.describe(scorer.positions.find(newer), [texts[item_id] for item_id in newer])
        if users:
            scorer.set_popularity(Popularity(users.popularity, self._present))

    @property
    def validation(self) -> Validation | None:
        return self.model.validation

    def recommend(self, user_id: Id, k: int = 20, **options: Any) -> list[Scored]:
        """For a user of the fitted frame; any other gets the trending list."""
        return self._list(self._of_user(self._request(k, **options), user_id))

    def recommend_many(
        self, user_ids: Iterable[Id], k: int = 20, **options: Any
    ) -> dict[str, list[Scored]]:
        """As `recommend`, by user id, and quicker than a call for each."""
        asked, lists = self._request(k, **options), {}
        for some in batched(frames.id_texts(user_ids), USERS_PER_BATCH, strict=False):
            requests = [self._of_user(asked, user_id) for user_id in some]
            for user_id, ranked in zip(some, self._rank(requests), strict=True):
                lists[user_id] = self._scored(ranked, asked.options)
        return lists

    def recommend_for(
        self,
        ratings: Mapping[Id, float] | None = None,
        k: int = 20,
        *,
        events: Iterable[tuple[Id, str]] = (),
        **options: Any,
    ) -> list[Scored]:
        """For someone who gave these ratings, by item id.

        `events` are pairs of item id and kind, oldest first.
        """
        if isinstance(ratings, Sequence) and any(isinstance(each, str | int) for each in ratings):
            raise InputError('ratings map item ids to values, such as {"42": 5}')
        history = self._history({} if ratings is None else dict(ratings), list(events))
        return self._list(replace(self._request(k, **options), history=history))

    def rank(
        self, user_id: Id, item_ids: Iterable[Id], k: int | None = None, **options: Any
    ) -> list[Scored]:
        """The given items, less those that are unknown or that the user must not be shown."""
        candidates = self._find(item_ids)
        asked = self._request(max(len(candidates), 1) if k is None else k, **options)
        return self._list(replace(self._of_user(asked, user_id), candidates=candidates))

    def similar_items(
        self, item_id: Id, k: int = 20, *, user_id: Id | None = None, **options: Any
    ) -> list[Scored]:
        """With `user_id`, the list leaves out what that user rated, and leans to their taste."""
        if not len(found := self._find([item_id])):
            raise InputError(f"item {item_id!r} was not in the fitted ratings or the items")
        asked = replace(self._request(k, **options), similar_to=int(found[0]))
        return self._list(self._seen_by(asked, user_id))

    def trending(self, k: int = 20, *, user_id: Id | None = None, **options: Any) -> list[Scored]:
        """What was liked lately, as of the end of the fitted frame."""
        return self._list(
            self._seen_by(replace(self._request(k, **options), trending=True), user_id)
        )

    def with_items(self, items: Any, *, item: str = "item_id") -> Self:
        """The same model with another frame of items, such as today's prices and new arrivals."""
        return type(self)(self.model, self._users, Items.of(items, item))

    def save(self, folder: str | PathLike[str]) -> None:
        bundle, users = self.model.bundle, self._users.to_arrays() if self._users else {}
        arrays = {**bundle.arrays, **users, ITEMS: self._items.to_array()}
        write_bundle(Path(folder), bundle._replace(arrays=arrays))

    def _request(self, k: int, *, exclude: Iterable[Id] = (), **given: Any) -> Request:
        """The service's limits on `k` and `exclude` do not apply here."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError("k must be at least 1, and a whole number")
        if "placement" in given:
            raise OptionError("placement", "only the service has placements: give the options")
        for name in given.keys() & {"category", "interests", "with_event", "without_event"}:
            given[name] = frames.many(given[name])
        try:
            options = ListOptions(**given).replace(k=min(int(k), len(self._scorer.positions)))
        except ValidationError as error:
            first = error.errors()[0]
            is_unknown = first["type"] == "extra_forbidden"
            message = "there is no such option" if is_unknown else first["msg"]
            field = ".".join(map(str, first["loc"]))
            raise OptionError(field, message.removeprefix("Value error, ")) from None
        check(options, self._catalogue.types, self.model.vocabulary)
        return Request(options, excluded=self._find(exclude))

    def _of_user(self, request: Request, user_id: Id) -> Request:
        if self.model.bundle.manifest.get(INTERNAL_IDS):
            raise InputError(
                "this bundle is a service's, which knows users only by internal numbers: "
                "ask the service, or give the user's ratings to recommend_for"
            )
        user_id = frames.id_text(user_id)
        if (row := int(self.model.user_ids.rows([user_id])[0])) < 0:
            return request
        if self._users:
            history = self._users.history(row, self.model)
        else:
            history = replace(NO_HISTORY, blocked=self.model.rated_items(row))
        return replace(request, history=history, user_id=user_id)

    def _seen_by(self, request: Request, user_id: Id | None) -> Request:
        return request if user_id is None else replace(self._of_user(request, user_id), lean=True)

    def _history(self, ratings: Mapping[Id, float], events: list[tuple[Id, str]]) -> History:
        """As if given at the end of the fitted frame, with the events a second apart."""
        if not all(isinstance(event, tuple | list) and len(event) == 2 for event in events):
            raise InputError('events are pairs of item id and kind, such as ("42", "view")')
        ratings = {frames.id_text(item_id): rating for item_id, rating in ratings.items()}
        scale, present = self.model.scale, self._present
        values = frames.numbers({"rating": list(ratings.values())}, "rating")
        frames.check_ratings(values, scale.low, scale.high)
        item_ids = [*ratings, *(frames.id_text(item_id) for item_id, _ in events)]
        kinds = [RATING] * len(ratings) + [self.model.vocabulary.code(kind) for _, kind in events]
        times = present + np.append(np.zeros(len(values)), 1 + np.arange(len(events)))
        values = np.append(values, np.ones(len(events)))
        positions = self._find(item_ids)
        known = set(self._scorer.positions.names(positions))
        rows = np.array([item_id in known for item_id in item_ids], bool)
        return History.of(
            positions,
            values[rows],
            times[rows],
            scale,
            np.array(kinds, np.int8)[rows],
            vocabulary=self.model.vocabulary,
        )

    def _find(self, item_ids: Iterable[Id]) -> Ints:
        return self._scorer.positions.find(frames.id_texts(item_ids))

    def _rank(self, requests: Sequence[Request]) -> list[RankedList]:
        return rank(self._scorer, self._catalogue, requests)

    def _list(self, request: Request) -> list[Scored]:
        return self._scored(self._rank([request])[0], request.options)

    def _scored(self, ranked: RankedList, options: ListOptions) -> list[Scored]:
        entries = list(map(Scored, zip(ranked.item_ids, ranked.scores.tolist(), strict=True)))
        for entry in entries if options.titles else ():
            if (row := self._item_rows.get(entry.item_id)) is not None:
                entry.title = self._items.titles[row]
                entry.categories = self._items.categories[row].copy()
        for entry, because in zip(entries, ranked.reasons or (), strict=False):
            entry.because = because
        return entries


class _StoredVectors(Scorer):
    """For a bundle without its users' ratings: a known user has the vector from training."""

    def queries(self, user_ids: Sequence[str], histories: Sequence[History]) -> list[Query | None]:
        assert self.model
        rows, computed = self.model.user_ids.rows(user_ids), super().queries(user_ids, histories)
        return [
            Query(self.model.user_vectors[row]) if row >= 0 else query
            for row, query in zip(rows, computed, strict=True)
        ]


def load(folder: str | PathLike[str]) -> Recommender:
    model = Model.load(Path(folder))
    manifest, arrays = model.bundle.manifest, model.bundle.arrays
    users = Users.from_arrays(arrays)
    if users is None and _is_version(Path(folder).resolve().name):
        manifest[INTERNAL_IDS] = True
    return Recommender(
        model, users, Items.from_array(arrays[ITEMS]) if ITEMS in arrays else Items()
    )
