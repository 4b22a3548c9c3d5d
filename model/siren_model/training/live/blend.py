"""How the learned vectors, the filter, popularity and recency add up, chosen on validation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from siren_model.arrays import Floats, Ints
from siren_model.data.interactions import Interactions
from siren_model.data.trend import Trend
from siren_model.encoding.encoder import Encoder, EncoderParams, aversion, restrained
from siren_model.evaluation import metrics
from siren_model.training.live.filter import Filter
from siren_model.training.live.model import FRESH_POPULARITY, POPULARITY, log_likes
from siren_model.training.validation import HoldOut, ValidationSet, beats

PROBES = 256  # the likeliest items, whose best score stands for a user's best
USERS_PER_BATCH = 64
SHORTLIST = 40
DEPTH = 15  # of the nDCG that picks a blend; a deeper one is steadier
# Push and reach. Even the first makes a dislike steer, whatever that costs.
GENTLE, USUAL, FIRM = (2.2, 0.45), (2.6, 1.5), (3.2, 4.0)
USUAL_COST, FIRM_COST = 0.025, 0.05  # the shares of nDCG that they may cost
MEMORIES = (0.15, 0.3)


class Blend(NamedTuple):
    """The first four weigh the terms of a score. See `EncoderParams` for the others."""

    learned: float = 1.0
    filtered: float = 0.5
    popularity: float = POPULARITY  # of log(likes + 1)
    recency: float = 0.0  # of log(trending / likes)
    push: float = GENTLE[0]
    reach: float = GENTLE[1]
    memory: float = 0.0
    length_exponent: float = 0.0

    @classmethod
    def untuned(cls, ratings: Interactions, *, by_time: bool) -> Blend:
        """The filter is worth more the longer the histories are."""
        likes_per_user = np.count_nonzero(ratings.liked) / len(ratings.user_ids)
        filtered = min(0.07 * math.sqrt(likes_per_user), 0.75)
        if by_time:
            return cls(
                filtered=filtered, popularity=FRESH_POPULARITY, recency=0.75, length_exponent=0.2
            )
        return cls(filtered=filtered)


# Too few ratings to validate on: learned vectors overfit, and a dislike is taken at its word.
UNVALIDATED = Blend(learned=0.25, filtered=1.0, push=FIRM[0], reach=FIRM[1])
CHOICES = {
    "filtered": (0.0, 0.06, 0.12, 0.2, 0.35, 0.5, 0.75, 1.0),
    "popularity": (0.0, 0.15, 0.3, POPULARITY, 0.6, 0.8, 1.0),
    "learned": (0.1, 0.25, 0.5, 1.0, 1.3),
    "recency": (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5),
    "length_exponent": (0.0, 0.1, 0.2, 0.3, 0.4),
}


@dataclass(frozen=True)
class Parts:
    """Everything that a blend weighs."""

    table: Floats  # [items, d]
    dense: dict[str, Floats]
    filter: Filter
    priors: Floats  # [items, 2]: popularity and recency
    ratings: Interactions
    hears_dislikes: bool

    def item_vectors(self, blend: Blend) -> Floats:
        bias = self.priors @ np.array([blend.popularity, blend.recency], np.float32)
        return np.hstack([self.table, self.filter.outputs, (bias - bias.mean())[:, None]])

    def weights(self, blend: Blend, item_vectors: Floats) -> dict[str, Floats]:
        likeliest = np.argsort(-self.priors.sum(axis=1), kind="stable")[:PROBES]
        dials = EncoderParams(
            blend.learned,
            blend.filtered,
            blend.push * self.hears_dislikes,
            blend.reach * (blend.learned + blend.filtered),  # it is a difference of scores
            blend.memory,
            blend.length_exponent,
        )
        return self.dense | {
            "filter": self.filter.inputs,
            "probes": np.sort(likeliest).astype(np.float64),
            "dials": np.array(dials),
        }

    def vectors(self, blend: Blend, users: Ints) -> tuple[Floats, Floats]:
        """[users, width] by the serving encoder, and [items, width]."""
        items = self.item_vectors(blend)
        encoder = Encoder(self.weights(blend, items), items, self.ratings.scale)
        vectors = np.zeros((len(users), items.shape[1]), np.float32)
        vectors[:, -1] = 1
        places = np.flatnonzero(np.diff(self.ratings.offsets)[users])
        for start in range(0, len(places), USERS_PER_BATCH):
            batch = places[start : start + USERS_PER_BATCH]
            vectors[batch] = encoder.encode([self.ratings.history(user) for user in users[batch]])
        return vectors, items

    def score(self, blend: Blend, exam: ValidationSet) -> Floats:
        """[exam's users]: nDCG."""
        return exam.score(*self.vectors(blend, exam.users))


def priors_of(ratings: Interactions, trend: Trend) -> Floats:
    """[items, 2] float32: log(likes + 1), and what the trending list adds to it."""
    popularity = log_likes(ratings)
    trending = np.log1p(trend.of(ratings) * np.count_nonzero(ratings.liked))
    return np.stack([popularity, trending - popularity], axis=1).astype(np.float32)


def choose_blend(parts: Parts, split: HoldOut, start: Blend) -> tuple[Blend, Floats]:
    """The blend, and its nDCG for each of the exam's users."""
    exam, future = split.exam, split.future
    assert exam is not None
    names = ["length_exponent", "recency", "learned"] * exam.by_time + ["filtered", "popularity"]
    blend = _search(parts, exam.widened(), _steered(parts, exam, start), names)
    ndcg = parts.score(blend, exam)
    if exam.by_time:
        for memory in MEMORIES:
            other = parts.score(blend._replace(memory=memory), exam)
            if not beats(other, ndcg):
                break
            blend, ndcg = blend._replace(memory=memory), other
    if future is not None and not exam.by_time:
        blend = _search(parts, future, blend, ["recency"], z_threshold=3)
    return blend, ndcg


def _steered(parts: Parts, exam: ValidationSet, start: Blend) -> Blend:
    """Firm only where held-out ratings show a clear gain, since it mostly costs accuracy."""

    def outcome(steering: tuple[float, float]) -> tuple[Blend, Floats, Floats]:
        blend = start._replace(push=steering[0], reach=steering[1])
        lists = exam.lists(*parts.vectors(blend, exam.users))
        values = metrics.held_out_values(exam.held, exam.users, lists)
        return blend, exam.ndcg(lists), np.nansum(aversion(values, exam.held.scale), axis=1)

    if not parts.hears_dislikes:
        return start
    gentle, gentle_ndcg, _ = outcome(GENTLE)
    usual, usual_ndcg, usual_dislikes = outcome(USUAL)
    if usual_ndcg.mean() < (1 - USUAL_COST) * gentle_ndcg.mean():
        return gentle
    firm, firm_ndcg, firm_dislikes = outcome(FIRM)
    pays = beats(usual_dislikes, firm_dislikes, z_threshold=3) or beats(
        firm_ndcg, usual_ndcg, z_threshold=2
    )
    return firm if pays and firm_ndcg.mean() >= (1 - FIRM_COST) * usual_ndcg.mean() else usual


def _search(
    parts: Parts, exam: ValidationSet, start: Blend, names: list[str], z_threshold: float = 2.0
) -> Blend:
    """Try every mix of the named weights, re-ranking a shortlist for each user."""
    terms, hits = _shortlist(parts, exam, start)
    counts = np.diff(parts.ratings.offsets)[exam.users].clip(1)

    def ndcg(blend: Blend) -> Floats:
        learned = torch.tensor(blend.learned * restrained(counts, blend.length_exponent)).float()
        scores = (torch.tensor([*blend[1:4], 1.0]) @ terms[1:].flatten(1)).view(hits.shape)
        top = scores.addcmul_(learned[:, None], terms[0]).topk(min(DEPTH, hits.shape[1])).indices
        return metrics.ndcg(hits.gather(1, top).numpy(), exam.relevant)

    best, highest = start, ndcg(start).mean()
    for name in names * 3:
        for value in CHOICES[name]:
            if (score := ndcg(blend := best._replace(**{name: value})).mean()) > highest:
                best, highest = blend, score
    return best if beats(ndcg(best), ndcg(start), z_threshold) else start


def _shortlist(
    parts: Parts, exam: ValidationSet, start: Blend
) -> tuple[torch.Tensor, torch.Tensor]:
    """Items that some blend ranks high: their terms [5, users, n], and hits [users, n].

    The fifth term is very low for an item that is on a user's shortlist already.
    """
    # The terms are unweighted: `filtered` is divided out again, and `_search` restrains.
    start = start._replace(filtered=start.filtered or 1e-3, length_exponent=0.0)
    users, items = parts.vectors(start, exam.users)
    d = parts.table.shape[1]
    users[:, :d] /= start.learned
    users[:, d:-1] /= start.filtered
    corners = [Blend(1, 0.1, 0.2, 0), Blend(0.5, 1, 0.3, 0.3), Blend(0.3, 0.1, 1, 1)]
    corners += [Blend(1, 0.1, FRESH_POPULARITY, 1.25)] * exam.by_time
    lists = np.hstack(
        [
            exam.lists(
                users * np.repeat([*corner[:2], 1], [d, items.shape[1] - d - 1, 1]).astype("f4"),
                parts.item_vectors(corner),
                SHORTLIST,
            )
            for corner in corners
        ]
    )
    lists.sort(axis=1)
    terms = np.empty((5, *lists.shape), np.float32)
    for user, (vector, listed) in enumerate(zip(users, lists, strict=True)):
        vectors = items[listed]
        terms[0, user], terms[1, user] = (
            vectors[:, :d] @ vector[:d],
            vectors[:, d:-1] @ vector[d:-1],
        )
    terms[2:4] = parts.priors.T[:, lists]
    terms[4] = -1e6 * ((np.diff(lists, axis=1, prepend=-1) == 0) | exam.rated(lists))
    return torch.from_numpy(terms), torch.from_numpy(exam.hits(lists))
