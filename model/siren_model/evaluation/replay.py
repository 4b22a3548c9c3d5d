"""What the service would have answered, event by event, beside a live trending list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.bundle.model import Model
from siren_model.data import splitting
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import ALL_TIME, DAY, HALF_LIVES, Popularity
from siren_model.data.replay import SHARE, Counter, Replay, Steps
from siren_model.evaluation import metrics, outcomes
from siren_model.evaluation.scores import Judged, Score, error_by_user
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.rank import rank
from siren_model.ranking.request import Request
from siren_model.ranking.scorer import Scorer

MOST_CASES = 5_000
TRENDING_DAYS = (1, 7, 30)  # the half-lives, of which the baseline takes its best


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The model's nDCG at the first cut-off, and another's on the same cases."""

    cases: int
    ndcg: float
    other_ndcg: float
    difference_error: float  # the standard error of the first less the second


@dataclass(frozen=True, kw_only=True)
class ReplayReport:
    scores: list[Score]
    trending_half_life_days: int
    against_trending: Comparison
    new_items_against_chance: Comparison | None  # ranking only items that training never saw


class ReplayProtocol:
    """Train once on the oldest rows, and walk the rest in order of time.

    A case is a like of an item that is new to the user, who has an earlier row. Its list leaves
    out the user's own items, and has that one item to find. With a `goal`, the cases are the
    successes of that kind, and the user's own items may be listed.
    """

    def __init__(
        self, data: Interactions, seed: int, goal: str | None = None, most_cases: int = MOST_CASES
    ) -> None:
        self.data, self.goal = data, goal
        self.held = splitting.newest(data.times, SHARE, seed)
        replay = Replay(data, self.held)
        rows = replay.successes if self.held.any() else np.empty(0, np.int64)
        rows = rows[outcomes.goal_rows(data, goal)[rows] if goal else replay.is_new(rows)]
        self.cases = rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:most_cases])]
        self.train = replay.known.compact()

    def run(
        self,
        model: Model,
        method: str,
        cutoffs: Sequence[int],
        dislike_below: float | None = None,
        new_item_share: float = 0.0,
    ) -> ReplayReport:
        scorer, k = Scorer(model), max(cutoffs)
        positions = scorer.positions.add(self.data.item_ids).astype(np.int32)
        data = replace(self.data, items=positions[self.data.items])
        replay, catalogue = Replay(data, self.held), Catalogue(scorer.positions)
        counts, plain_counts = replay.live_counts(), _plain_counts(data)
        options = ListOptions(k=k, without_event=[] if self.goal else ["any"])
        is_untrained = np.bincount(replay.known.items, minlength=len(positions)) == 0
        untrained = np.flatnonzero(is_untrained)
        rows = {"popular": ALL_TIME} | {
            f"{days}": int(HALF_LIVES.searchsorted(days * DAY)) for days in TRENDING_DAYS
        }
        lists = {name: np.full((len(self.cases), k), -1) for name in (method, "untrained", *rows)}
        lengths = np.empty(len(self.cases), np.int64)

        for case, row in enumerate(self.cases.tolist()):
            time, history = float(data.times[row]), replay.history_before(row)
            scorer.set_popularity(counts.advance(time, replay.present_at(time)))
            request = Request(options, history, data.user_ids[data.users[row]])
            requests = {method: request}
            if is_untrained[data.items[row]]:
                requests["untrained"] = replace(request, candidates=untrained)
            answers = rank(
                scorer, catalogue, list(requests.values()), new_item_share=new_item_share
            )
            for name, answer in zip(requests, answers, strict=True):
                lists[name][case, : len(answer.positions)] = answer.positions
            plain = plain_counts.advance(time, time).counts
            for name, half_life in rows.items():
                best = _best(plain[half_life], history.blocked if self.goal else history.items, k)
                lists[name][case, : len(best)] = best
            lengths[case] = len(history.items)

        users, wanted = data.users[self.cases], data.items[self.cases, None]
        disliked = self.held & outcomes.disliked_rows(data, dislike_below)

        def gains(name: str) -> Floats:
            return metrics.dcg(lists[name][:, : cutoffs[0]] == wanted)

        def scores(name: str, label: str) -> list[Score]:
            items = lists[name]
            bad = outcomes.among(data, disliked, users, items)
            ones = np.ones(len(users), np.int64)
            judged = Judged(users, lengths, ones, items, items == wanted, bad, len(positions))
            return judged.scores(label, cutoffs)

        days = max(TRENDING_DAYS, key=lambda days: gains(f"{days}").mean())
        new = is_untrained[wanted[:, 0]]
        chance = metrics.dcg(np.ones((1, min(cutoffs[0], len(untrained))), bool)) / max(
            len(untrained), 1
        )
        return ReplayReport(
            scores=scores(method, method)
            + scores("popular", "popular")
            + scores(f"{days}", "trending"),
            trending_half_life_days=days,
            against_trending=_compare(gains(method), gains(f"{days}"), users),
            new_items_against_chance=(
                _compare(gains("untrained")[new], chance, users[new]) if new.any() else None
            ),
        )


def _plain_counts(data: Interactions) -> Counter:
    """Every positive row counts 1, as in a trending list that knows nothing of accounts."""
    rows = np.flatnonzero(data.liked)
    moments = np.nan_to_num(data.times[rows], nan=-np.inf)
    order = moments.argsort(kind="stable")
    popularity = Popularity(present=float(np.nanmin(data.times)))
    popularity.resize(len(data.item_ids))
    steps = Steps(
        moments[order], data.items[rows[order]], data.times[rows[order]], np.ones(len(rows))
    )
    return Counter(popularity, steps)


def _best(counts: Floats, excluded: Ints, k: int) -> Ints:
    scores = counts.copy()
    scores[excluded] = -np.inf
    top = scores.argpartition(-min(k, len(scores)))[-k:]
    top = top[np.isfinite(scores[top])]
    return top[np.argsort(-scores[top], kind="stable")]


def _compare(ours: Floats, others: Floats, users: Ints) -> Comparison:
    return Comparison(
        cases=len(ours),
        ndcg=float(ours.mean()),
        other_ndcg=float(others.mean()),
        difference_error=error_by_user(ours - others, users),
    )
