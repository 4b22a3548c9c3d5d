"""Chooses on validation how the blocks, popularity and live counts add up.

The weights are fitted on each case's shortlist, so they are tuned for the top of a list. They are
scaled as those of a softmax, so that a score is a log-odds.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from siren_model.arrays import Floats, Ints
from siren_model.data.edges import Edges
from siren_model.data.popularity import ALL_TIME
from siren_model.data.trend import Trend
from siren_model.encoding.bias import FixedTerms, live_terms
from siren_model.encoding.blocks import PerBlock
from siren_model.encoding.encoder import HANDOVER, TYPICAL_EDGES, absence
from siren_model.evaluation.metrics import standard_error
from siren_model.training.cases import Cases, K, beats
from siren_model.training.live.parts import (
    FIRM,
    GENTLE,
    NO_COUNTS,
    USUAL,
    Blend,
    Parts,
    Steering,
    encode_all,
)
from siren_model.training.live.taste.model import POPULARITY
from siren_model.training.validation import HoldOut

SHORTLIST = 50
SOFTNESS = 0.2  # of the step by which a rival outranks a target, in log-odds
GAIN_WORTH = 10.0  # of a target in first place, beside the prior
SCALES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4)
ROUNDS = 2  # each makes its shortlists by the weights of the last
PRIOR_STRENGTH = 20.0  # how many targets' worth the starting weights have
LEAST_WEIGHT = 0.01  # of a block, so that a dislike always steers and ties are broken by taste
ORDER_GAIN = 1.4
SURE_LEAD = 2.0  # standard errors
ORDER_WORTH = 0.05  # the share of nDCG for which large data is trained two or three times as long
MANY_PEOPLE = 2_000
USUAL_COST, FIRM_COST = 0.025, 0.05  # the shares of nDCG that firmer steering may cost

# Too little to validate on: learned vectors overfit, and a dislike is taken at its word.
UNVALIDATED = Blend(
    PerBlock(taste=0.25, text=0.3, filter=1.0), FixedTerms(POPULARITY, 0.3), steering=FIRM
)


def untuned(edges: Edges, *, by_time: bool) -> Blend:
    # The filter is worth more the longer the histories are.
    filtered = min(0.07 * math.sqrt(np.count_nonzero(edges.liked) / edges.shape[0]), 0.75)
    if not by_time:
        blocks = PerBlock(taste=1.0, text=0.2, order=LEAST_WEIGHT, filter=filtered)
        return Blend(blocks, FixedTerms(popularity=0.2), length_exponent=0.2)
    blocks = PerBlock(taste=0.2, text=0.3, order=0.7, filter=0.2 * filtered)
    return Blend(blocks, FixedTerms(), counts=(0.1, 0.1, 0.1, 0.1, 0.1, 0.0))


def choose_blend(parts: Parts, split: HoldOut, start: Blend) -> tuple[Blend, Floats]:
    """The blend, and its nDCG for each person in the cases."""
    cases = split.cases
    assert cases is not None
    blend = prior = _steered(parts, split, start)
    for _ in range(ROUNDS):
        shortlists = Shortlists.of(parts, cases, blend)
        fitted = _fit(shortlists, blend, prior)
        # Outside a replay the start is seldom far off, and a fit gains a little by chance alone.
        luck = 0.0 if cases.by_time else 1.0
        sureness = _sureness(shortlists.ndcg(fitted), shortlists.ndcg(blend), luck)
        blend = _between(blend, fitted, sureness)
        ndcg = shortlists.ndcg(blend)
        if sureness < 1:
            break
    if (sureness := _sureness(ndcg, split.trending_ndcg)) < 1:
        plain = _impersonal(blend, split.trend if cases.by_time else Trend())
        blend = _between(plain, blend, sureness)
        ndcg = ndcg_of(parts, cases, blend)
    return blend, ndcg


def gains_by_order(parts: Parts, cases: Cases, blend: Blend, ndcg: Floats) -> bool:
    """Whether the blend's `ndcg` is clearly above what it would be without that block."""
    without = blend._replace(blocks=blend.blocks._replace(order=LEAST_WEIGHT))
    other = ndcg_of(parts, cases, without)
    return beats(ndcg, other, SURE_LEAD) and bool(ndcg.mean() > (1 + ORDER_WORTH) * other.mean())


def for_final_weights(blend: Blend) -> Blend:
    """Validation underrates `order`, which by then has had half its epochs and no new items."""
    if not is_personal(blend):
        return blend
    return blend._replace(blocks=blend.blocks._replace(order=ORDER_GAIN * blend.blocks.order))


def _sureness(ndcg: Floats, other: Floats, luck: float = 0.0) -> float:
    """From 0 where the first leads by `luck` standard errors at most, to 1 beyond noise."""
    lead = ndcg - other
    errors = float(lead.mean()) / max(standard_error(lead), 1e-12)
    return min(max((errors - luck) / SURE_LEAD, 0), 1)


def _between(start: Blend, end: Blend, share: float) -> Blend:
    return _with_weights(start, _flat(start).lerp(_flat(end), share)) if share else start


def is_personal(blend: Blend) -> bool:
    return max(blend.blocks) > LEAST_WEIGHT


def ndcg_of(parts: Parts, cases: Cases, blend: Blend) -> Floats:
    """[people], with the live counts as they stood at each case's time."""
    return Shortlists.of(parts, cases, blend).ndcg(blend)


def live_scores(
    parts: Parts, cases: Cases, blend: Blend, vectors: Floats
) -> Iterator[tuple[slice, Tensor, Floats]]:
    """Runs of cases, their scores [cases, items] of new items, and their `live_terms`."""
    counts_at, weights = cases.counts_reader(), np.array(blend.counts, np.float32)
    items, in_training = parts.encoder(blend).items.modelled, parts.live_bias(blend)
    for chunk, scores in cases.scores(vectors, items):
        for run in cases.readings(chunk):
            terms = live_terms(counts_at(run.start))
            own = scores[run.start - chunk.start : run.stop - chunk.start]
            yield run, own.add_(torch.from_numpy(weights @ terms - in_training)), terms


class Shortlists(NamedTuple):
    """Each case's best items under some blend, with the unweighted terms of their scores."""

    cases: Cases
    items: Ints  # [cases, n]
    personal: Tensor  # [cases, n, blocks]
    shared: Tensor  # [cases, n, fixed and live terms]
    away: Tensor  # [cases]: see `absence`
    padding: Tensor  # [cases, n]: very low where a case has fewer new items than n

    @classmethod
    def of(cls, parts: Parts, cases: Cases, blend: Blend) -> Shortlists:
        encoder = parts.encoder(blend)
        vectors, table = encode_all(encoder, cases.edges), encoder.items.modelled
        shape = len(vectors), min(SHORTLIST, len(table))
        items, padding = np.empty(shape, np.int64), torch.empty(shape)
        live = np.empty((*shape, len(NO_COUNTS)), np.float32)
        for run, scores, terms in live_scores(parts, cases, blend, vectors):
            top = scores.topk(shape[1])
            items[run], padding[run] = top.indices.numpy(), -1e4 * top.values.isinf()
            live[run] = terms.T[items[run]]

        # A column for each block, so that one product gives all four terms.
        columns = np.zeros((table.shape[1], len(PerBlock._fields)), np.float32)
        for column, block in enumerate(parts.blocks.all):
            columns[block, column] = 1
        personal = np.array(
            [table[own] @ (v[:, None] * columns) for own, v in zip(items, vectors, strict=True)]
        )
        away = torch.from_numpy(absence(cases.edges, parts.popularity.present)).float()
        away *= bool(parts.blocks.widths["order"])
        unweighted = torch.from_numpy(personal) / _block_weights(_flat(blend), cases, away)[:, None]
        shared = torch.from_numpy(np.concatenate([parts.fixed_terms[items], live], axis=2))
        return cls(cases, items, unweighted, shared, away, padding)

    def scores(self, weights: Tensor) -> Tensor:
        """[cases, n], from a blend as `_flat` gives it."""
        personal = self.personal @ _block_weights(weights, self.cases, self.away)[:, :, None]
        return personal[:, :, 0] + self.shared @ weights[_SHARED] + self.padding

    def ndcg(self, blend: Blend) -> Floats:
        top = self.scores(_flat(blend)).topk(min(K, self.items.shape[1])).indices.numpy()
        return self.cases.ndcg(np.take_along_axis(self.items, top, axis=1))


# Where a blend's weights are, once it is flat.
_BLOCKS, _FIXED, _COUNTS, _LENGTH = slice(0, 4), slice(4, 7), slice(7, 13), 13
_SHARED = slice(_FIXED.start, _COUNTS.stop)


def _flat(blend: Blend) -> Tensor:
    return torch.tensor([*blend.blocks, *blend.fixed, *blend.counts, blend.length_exponent])


def _with_weights(blend: Blend, flat: Tensor) -> Blend:
    weights = flat.tolist()
    return blend._replace(
        blocks=PerBlock(*weights[_BLOCKS]),
        fixed=FixedTerms(*weights[_FIXED]),
        counts=tuple(weights[_COUNTS]),
        length_exponent=weights[_LENGTH],
    )


def _block_weights(weights: Tensor, cases: Cases, away: Tensor) -> Tensor:
    """[cases, blocks], as the encoder applies them."""
    lengths = torch.from_numpy(np.diff(cases.edges.offsets).clip(1) / TYPICAL_EDGES).float()
    is_taste = torch.tensor(PerBlock(taste=1))
    moved = weights[PerBlock._fields.index("order")] * away.outer(torch.tensor(HANDOVER))
    return (weights[_BLOCKS] + moved) * lengths[:, None] ** (-weights[_LENGTH] * is_taste)


def _fit(shortlists: Shortlists, start: Blend, prior: Blend) -> Blend:
    """By likelihood, then by a smooth nDCG, and last the overall scale by likelihood again."""
    cases = shortlists.cases
    targets, places = np.nonzero(shortlists.items[cases.owners] == cases.items[:, None])
    owners, slots = torch.from_numpy(cases.owners[targets]), torch.from_numpy(places)
    worth = torch.tensor(cases.weights[targets], dtype=torch.float32)

    def misfit(weights: Tensor) -> Tensor:
        return -shortlists.scores(weights).log_softmax(1)[owners, slots] @ worth

    def lost_gain(weights: Tensor) -> Tensor:
        scores = shortlists.scores(weights).index_select(0, owners)
        leads = scores - scores.gather(1, slots[:, None])
        ranks = torch.sigmoid(leads / SOFTNESS).sum(1) + 0.5  # from 1: its own lead counts a half
        return -GAIN_WORTH * (1 / torch.log2(ranks + 1)) @ worth

    low, high = np.zeros(len(_flat(prior))), np.full(len(_flat(prior)), 10.0)
    low[_BLOCKS], high[_LENGTH] = LEAST_WEIGHT, 0.5
    low[_FIXED] = FixedTerms(popularity=-2, approval=0, novelty=-5)
    if not cases.by_time:  # which says nothing of time, nor of new items
        high[_COUNTS] = 0
        low[_FIXED.stop - 1] = high[_FIXED.stop - 1] = 0

    def minimised(loss: Callable[[Tensor], Tensor], first: Tensor, centre: Tensor) -> Tensor:
        def with_gradient(flat: Floats) -> tuple[float, Floats]:
            weights = torch.tensor(flat, dtype=torch.float32, requires_grad=True)
            value = loss(weights) + PRIOR_STRENGTH / 2 * (weights - centre).square().sum()
            value = value / (worth.sum() + PRIOR_STRENGTH)
            return value.item(), torch.autograd.grad(value, weights)[0].double().numpy()

        bounds = list(zip(low, high, strict=True))
        found = minimize(with_gradient, first.double().numpy(), jac=True, bounds=bounds, tol=1e-5)
        return torch.tensor(found.x, dtype=torch.float32)

    likeliest = minimised(misfit, _flat(start), _flat(prior))
    sharpest = minimised(lost_gain, likeliest, likeliest)
    is_scaled = torch.arange(len(sharpest)) != _LENGTH
    scaled = (sharpest * torch.where(is_scaled, factor, 1) for factor in SCALES)
    best = min(scaled, key=lambda weights: float(misfit(weights)))
    return _with_weights(start, best.clamp(min=torch.tensor(low)))


def _impersonal(blend: Blend, trend: Trend) -> Blend:
    """The trending list, for data on which nothing personal beats it."""
    counts, least = list(NO_COUNTS), PerBlock(*[LEAST_WEIGHT] * 4)
    counts[ALL_TIME] = 0.05 if trend.weight else 2.0
    counts[trend.row] = 2.0 if trend.weight else 0.0
    return Blend(least, FixedTerms(), tuple(counts), steering=blend.steering)


def _steered(parts: Parts, split: HoldOut, start: Blend) -> Blend:
    """Firm only where held-out dislikes show a clear gain, since it mostly costs accuracy."""
    cases, held = split.cases, split.held
    assert cases is not None

    def outcome(steering: Steering) -> tuple[Blend, Floats, Floats]:
        blend = start._replace(steering=steering)
        encoder = parts.encoder(blend)
        lists = cases.lists(encode_all(encoder, cases.edges), encoder.items.modelled)
        aversions = np.pad(held.aversions, (0, 1))[held.find(cases.users[:, None], lists)]
        return blend, cases.ndcg(lists), np.bincount(cases.people, aversions.sum(axis=1))

    # A replay has one target in a list, which is too few to tell such small costs.
    if cases.by_time or not (parts.hears_dislikes and cases.edges.aversions.any()):
        return start
    gentle, gentle_ndcg, _ = outcome(GENTLE)
    usual, usual_ndcg, usual_dislikes = outcome(USUAL)
    if usual_ndcg.mean() < (1 - USUAL_COST) * gentle_ndcg.mean():
        return gentle
    firm, firm_ndcg, firm_dislikes = outcome(FIRM)
    # With few people its cost is unsure too, so its gain must be clearer.
    z_threshold = 2 if len(firm_ndcg) >= MANY_PEOPLE else 3
    pays = beats(usual_dislikes, firm_dislikes, z_threshold) or beats(firm_ndcg, usual_ndcg, 2)
    return firm if pays and firm_ndcg.mean() >= (1 - FIRM_COST) * usual_ndcg.mean() else usual
