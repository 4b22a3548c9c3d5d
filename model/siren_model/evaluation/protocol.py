"""One list for each user, made after training, against what they did in a test set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.bundle.model import Model
from siren_model.data.ids import Ids
from siren_model.data.interactions import Interactions
from siren_model.data.kinds import Level
from siren_model.data.replay import LAG, Replay
from siren_model.data.trend import Trend
from siren_model.errors import NotEnoughRatings
from siren_model.evaluation import outcomes
from siren_model.evaluation.scores import Judged, Score
from siren_model.ranking.lists import lists_from, scorer_for
from siren_model.ranking.scorer import Scorer

MOST_MOMENTS = 1_000  # at which the counts are read


class Lists(NamedTuple):
    """Best first, one for each user of the test set."""

    items: Ints  # [test users, K] codes of the training set; -1 fills a short list
    scores: Floats  # [test users, K]


class Protocol:
    """Every item that the service could list is ranked; the goals in `test` are relevant.

    Users and items that training never saw still count: the users get the trending list, and
    the items are misses.
    """

    def __init__(
        self,
        train: Interactions,
        test: Interactions,
        cutoffs: Sequence[int],
        dislike_below: float | None = None,
        goal: str | None = None,
    ) -> None:
        self.test, self.cutoffs = test, cutoffs
        # Each table has an entry at its end for code -1, the id that the other set lacks.
        self.test_codes = np.append(Ids.of(test.item_ids).rows(train.item_ids), -1)
        self.train_users = Ids.of(train.user_ids).rows(test.user_ids)
        self.history_lengths = np.append(np.diff(train.edges.offsets), 0)[self.train_users]
        users = self.train_users[test.users]
        edges = train.edges.find(users, Ids.of(train.item_ids).rows(test.item_ids)[test.items])

        self.goals = outcomes.goal_rows(test, goal)
        # Looking at the same thing again is no success.
        self.goals &= (outcomes.levels_of(test) > Level.WEAK) | (edges < 0)
        if not self.goals.any():
            what = f"a {goal}" if goal else f"a like (the scale is {test.scale})"
            raise NotEnoughRatings(f"none of the {len(test):,} test rows is {what}")
        self.disliked = outcomes.disliked_rows(test, dislike_below)
        wanted = test.select(self.goals).edges
        self.relevant = np.diff(wanted.offsets)
        # Those that no list can hold, since training has a rating of them, or a dislike.
        self.repeated_likes = len(
            test.select(self.goals & train.edges.blocks[edges] & (edges >= 0)).edges
        )

        newest = np.append(train.edges.newest_times(), np.nan)[users]
        self.is_in_the_past = bool((test.times < newest).mean() > 0.25)
        # There is no "next" to learn when the test is from the midst of the histories.
        self.train = replace(train, times=train.times * np.nan) if self.is_in_the_past else train

    def lists(self, model: Model | None, trend: Trend | None = None, **options: Any) -> Lists:
        """What the service would answer. Without a model, that is the trending list."""
        shape = len(self.test.user_ids), max(self.cutoffs)
        lists = Lists(np.full(shape, -1, np.int32), np.zeros(shape))
        codes = {item_id: code for code, item_id in enumerate(self.train.item_ids)}
        scorer = scorer_for(model, self.train, trend)
        for users in self._visits(scorer):
            user_ids = [self.test.user_ids[user] for user in users]
            listings = lists_from(
                scorer, self.train, user_ids, self.train_users[users], shape[1], **options
            )
            for user, listing in zip(users, listings, strict=True):
                lists.items[user, : len(listing.item_ids)] = [codes[i] for i in listing.item_ids]
                lists.scores[user, : len(listing.scores)] = listing.scores
        return lists

    def _visits(self, scorer: Scorer) -> Iterator[Ints]:
        """The test's users in groups. Before each, sets the scorer to the group's time.

        A user whose test begins before training ends, as when each user's last item is held out,
        gets the list of that moment. One made from later counts could never have been shown.
        """
        train, test = self.train, self.test
        moments = np.fmin.reduceat(test.times, test.offsets[:-1])
        is_early = moments < np.fmax.reduce(train.times)
        yield np.flatnonzero(~is_early)
        if not is_early.any():
            return
        users = np.flatnonzero(is_early)[moments[is_early].argsort(kind="stable")]
        replay = Replay(train, train.times >= moments[users[0]] - LAG)
        counts = replay.live_counts()
        for group in np.array_split(users, min(len(users), MOST_MOMENTS)):
            time = float(moments[group[0]])
            scorer.set_popularity(counts.advance(time, replay.present_at(time)))
            yield group

    def score(self, method: str, items: Ints) -> list[Score]:
        """`items` is as in `Lists`."""
        users = np.flatnonzero(self.relevant)
        listed = self.test_codes[items[users]]
        return Judged(
            users=users,
            history_lengths=self.history_lengths[users],
            relevant=self.relevant[users],
            items=items[users],
            hits=outcomes.among(self.test, self.goals, users, listed),
            disliked=outcomes.among(self.test, self.disliked, users, listed),
            catalogue_size=len(self.train.item_ids),
        ).scores(method, self.cutoffs)

    def score_baselines(self, trend: Trend, **options: Any) -> list[Score]:
        """The lists that need no model: the most liked ever, and the most liked lately."""
        popular = self.score("popular", self.lists(None, Trend(weight=0.0), **options).items)
        return popular + self.score("trending", self.lists(None, trend, **options).items)

    def rows(self, lists: Lists) -> Iterator[tuple[str, str, float]]:
        """User id, item id and score."""
        for user_id, items, scores in zip(self.test.user_ids, *lists, strict=True):
            for item, score in zip(items.tolist(), scores.tolist(), strict=True):
                if item >= 0:
                    yield user_id, self.train.item_ids[item], score
