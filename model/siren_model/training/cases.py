"""Held-out likes to be found, each after a history, and nDCG@10 on them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.fitted import Validation
from siren_model.data.edges import Edges
from siren_model.data.history import History
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import Popularity, present_in
from siren_model.data.replay import Replay
from siren_model.data.trend import Trend
from siren_model.evaluation import metrics
from siren_model.training.loop import rough_products

K = 10
SCORES_PER_CHUNK = 4_000_000
FEWEST_PER_CHUNK = 192  # cases, or reading a large catalogue's vectors would take most of the time
ITEMS_PER_READING = 2_000  # in a larger catalogue, several cases share one reading of the counts


@dataclass(frozen=True)
class Cases:
    """In a replay, a case is one moment of one user, and its history is all that came before.

    Otherwise it is a user, whose targets were hidden at random.
    """

    known: Interactions  # what training sees
    users: Ints  # [cases]
    histories: list[History]
    times: Floats  # [cases] ascending; NaN outside a replay
    owners: Ints  # [targets] ascending cases
    items: Ints  # [targets]
    kinds: Ints  # [targets]
    replay: Replay | None

    @property
    def by_time(self) -> bool:
        return self.replay is not None

    @cached_property
    def edges(self) -> Edges:
        """Of the histories, with a case for a user."""
        return Edges.of(self.histories, len(self.known.item_ids))

    @cached_property
    def presents(self) -> Floats:
        """[cases]: what ages are counted from."""
        if self.replay is None:
            return np.full(len(self.users), present_in(self.known.edges))
        return np.array([self.replay.present_at(time) for time in self.times.tolist()])

    @cached_property
    def people(self) -> Ints:
        """[cases]: the users, numbered from 0."""
        return np.unique(self.users, return_inverse=True)[1]

    @cached_property
    def weights(self) -> Floats:
        """[targets]: a user weighs as much as the square root of their number of targets."""
        people = self.people[self.owners]
        weights: Floats = np.bincount(people)[people] ** -0.5
        return weights

    def counts_reader(self) -> Callable[[int], Popularity]:
        """From a case to the live counts at its time. Ask for cases in ascending order."""
        if self.replay is None:
            popularity = Popularity.of(self.known.edges)
            return lambda case: popularity
        counter = self.replay.live_counts()
        return lambda case: counter.advance(self.times[case], self.presents[case])

    def readings(self, cases: slice) -> list[slice]:
        """These cases, in runs that share one reading of the counts."""
        size = math.ceil(len(self.known.item_ids) / ITEMS_PER_READING)
        return _cut(cases, size if self.by_time else len(self.users))

    def scores(self, vectors: Floats, item_vectors: Floats) -> Iterator[tuple[slice, torch.Tensor]]:
        """[some cases, items], with -∞ for their own items. `vectors` has a row for each case."""
        queries, items = torch.from_numpy(vectors), torch.from_numpy(item_vectors)
        size = max(SCORES_PER_CHUNK // len(items), FEWEST_PER_CHUNK)
        buffer = torch.empty(min(size, len(queries)), len(items))
        for chunk in _cut(slice(0, len(queries)), size):
            with rough_products():
                scores = torch.mm(queries[chunk], items.T, out=buffer[: chunk.stop - chunk.start])
            own = slice(*self.edges.offsets[[chunk.start, chunk.stop]])
            scores.numpy()[self.edges.users[own] - chunk.start, self.edges.items[own]] = -np.inf
            yield chunk, scores

    def lists(self, vectors: Floats, item_vectors: Floats) -> Ints:
        """[cases, K], by exact search."""
        k = min(K, len(item_vectors))
        return np.concatenate(
            [s.topk(k).indices.numpy() for _, s in self.scores(vectors, item_vectors)]
        )

    def trending_lists(self, trends: list[Trend]) -> Ints:
        """[trends, cases, K]: the trending lists at each case's time, less its own items."""
        size, counts_at = len(self.known.item_ids), self.counts_reader()
        lists = np.empty((len(trends), len(self.users), min(K, size)), np.int64)
        is_own, lengths = np.zeros(size, bool), np.diff(self.edges.offsets)
        for run in self.readings(slice(0, len(self.users))):
            counts = counts_at(run.start)
            scores = torch.from_numpy(np.array([trend.of(counts) for trend in trends]))
            tops = scores.topk(min(K + lengths[run].max(), size)).indices.numpy()
            for case in range(run.start, run.stop):
                own, top = self.histories[case].items, tops[:, : K + lengths[case]]
                is_own[own] = True
                first = is_own[top].argsort(axis=1, kind="stable")[:, :K]
                lists[:, case] = np.take_along_axis(top, first, axis=1)
                is_own[own] = False
        return lists

    def hits(self, lists: Ints) -> Mask:
        size = len(self.known.item_ids)
        wanted = self.owners.astype(np.int64) * size + self.items
        return np.isin(np.arange(len(lists))[:, None] * size + lists, wanted)

    def ndcg(self, lists: Ints) -> Floats:
        """[people], from [cases, K] items, best first. Their mean is the figure.

        In a replay each target counts as a list of its own, with that one item to find.
        """
        hits, targets = self.hits(lists), np.bincount(self.owners)
        if not self.by_time:
            return metrics.ndcg(hits, targets)
        gains = np.bincount(self.people, metrics.dcg(hits))
        scaled: Floats = gains * len(gains) / len(self.owners)
        return scaled

    def score(self, vectors: Floats, item_vectors: Floats) -> Floats:
        return self.ndcg(self.lists(vectors, item_vectors))

    def report(
        self, ndcg: Floats, trending: Floats, curve: list[tuple[float, float, float]]
    ) -> Validation:
        """From each person's nDCG, before the model has learnt from the held-out likes."""
        return Validation(
            users=len(ndcg),
            ndcg=float(ndcg.mean()),
            trending_ndcg=float(trending.mean()),
            standard_error=metrics.standard_error(ndcg - trending),
            by_time=self.by_time,
            curve=curve,
        )


def beats(ndcg: Floats, other: Floats, z_threshold: float = 1.0) -> bool:
    """By more than that many standard errors, so that noise leaves the defaults alone."""
    return bool((ndcg - other).mean() > z_threshold * metrics.standard_error(ndcg - other))


def _cut(whole: slice, size: int) -> list[slice]:
    return [slice(at, min(at + size, whole.stop)) for at in range(whole.start, whole.stop, size)]
