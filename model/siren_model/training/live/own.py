"""Learns whether people go further with an item that they have had events with, or repeat it."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from siren_model.arrays import Floats
from siren_model.data.edges import spans
from siren_model.data.kinds import Level
from siren_model.encoding.own import OwnScorer, item_facts, prior_weights
from siren_model.training.cases import Cases
from siren_model.training.live.blend import live_scores
from siren_model.training.live.parts import Blend, Parts, encode_all

FEWEST_CASES = 50
RIVALS = 20  # the best new items, which are what an own item must beat for a place in a list
HIDDEN = 64
LEAST_SPREAD = 0.3  # so that a rare feature is not blown up
EPOCHS, CASES_PER_STEP = 60, 128
FEWEST_STEPS, MOST_STEPS = 200, 1_500
RATE, LINEAR_RATE = 0.01, 0.05
PENALTY = 3.0  # on the network's squared weights, in targets' worth
WORTH = {Level.WEAK: 1.0, Level.POSITIVE: 3.0, Level.STRONG: 10.0}  # of a success


class _Examples(NamedTuple):
    """Each case chooses among its own items and its rivals, taken together."""

    offsets: np.ndarray  # [cases + 1] of the own items
    features: Tensor  # [own items, features]
    base: Tensor  # [own items]: the rest of the score, less that of the rivals
    chosen: Tensor  # [own items]: their weight as targets
    totals: Tensor  # [cases]: the weight of the targets among its own items and rivals


def fit_own(
    parts: Parts, cases: Cases | None, blend: Blend, prior: dict[str, Floats]
) -> dict[str, Floats]:
    """The weights of an `OwnScorer`, starting from `prior`."""
    if cases is None or len(cases.users) < FEWEST_CASES:
        return prior
    examples = _examples(parts, cases, blend)
    used = examples.features.any(dim=0).nonzero()[:, 0]  # most kinds are absent
    if not len(used):
        return prior
    start, offsets = torch.tensor(prior["own.linear"]), examples.offsets
    standardise = _standardising(examples.features[:, used])
    features = examples.features[:, used] @ standardise
    base = examples.base + examples.features @ start
    linear = torch.zeros(len(used), requires_grad=True)
    hidden = (torch.randn(len(used), HIDDEN) / math.sqrt(len(used))).requires_grad_()
    output = torch.zeros(HIDDEN, requires_grad=True)
    groups = [{"params": [linear], "lr": LINEAR_RATE}, {"params": [hidden, output], "lr": RATE}]
    optimiser = torch.optim.Adam(groups)
    steps = max(EPOCHS * len(examples.totals) // CASES_PER_STEP, FEWEST_STEPS)
    steps = min(steps, MOST_STEPS)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.01, steps)
    for _ in range(steps):
        some = torch.randint(len(examples.totals), (CASES_PER_STEP,)).numpy()
        owners, rows = map(torch.from_numpy, spans(offsets[some], offsets[some + 1]))
        x = features[rows]
        scores = base[rows] + x @ linear + (x @ hidden).relu() @ output
        odds = torch.ones(len(some)).index_add(0, owners, scores.clamp(max=30).exp())
        misfit = odds.log() @ examples.totals[some] - scores @ examples.chosen[rows]
        size = hidden.square().sum() + output.square().sum()
        loss = misfit / CASES_PER_STEP + PENALTY / 2 * size / len(examples.totals)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    start[used] += standardise @ linear.detach()
    wide = torch.zeros(len(start), HIDDEN).index_copy(0, used, standardise @ hidden.detach())
    return {
        "own.linear": start.numpy(),
        "own.hidden": wide.numpy(),
        "own.output": output.detach().numpy(),
    }


def _standardising(features: Tensor) -> Tensor:
    """[features, features]: centres them, through one that is always 1, and evens their sizes."""
    is_constant = (features == 1).all(dim=0)
    matrix = torch.eye(features.shape[1])
    matrix[int(is_constant.int().argmax())] -= features.mean(dim=0) * ~is_constant
    return matrix / torch.where(is_constant, 1, features.std(dim=0).clamp(min=LEAST_SPREAD))


def _examples(parts: Parts, cases: Cases, blend: Blend) -> _Examples:
    vocabulary, encoder = cases.known.vocabulary, parts.encoder(blend)
    weights = prior_weights(vocabulary) | {"own.item_facts": item_facts(cases.known)}
    scorer, in_training = OwnScorer(weights, encoder, vocabulary), parts.live_bias(blend)
    vectors = encode_all(encoder, cases.edges)
    owns, base = [], []
    rivals = np.empty((len(vectors), min(RIVALS, len(in_training))), np.int64)
    for run, scores, terms in live_scores(parts, cases, blend, vectors):
        encoding = encoder.encode(cases.edges.of_users(run.start, run.stop))
        live = np.array(blend.counts) @ terms - in_training
        best = scores.topk(min(RIVALS, scores.shape[1]))
        of_new, rivals[run] = best.values.logsumexp(1).clamp(min=-30).numpy(), best.indices.numpy()
        for place, case in enumerate(range(run.start, run.stop)):
            own = scorer.describe(
                cases.histories[case], encoding, place, cases.presents[case], live
            )
            products = encoder.items[own.items] @ vectors[case]
            base.append(products - own.echoes + live[own.items] - of_new[place])
            owns.append(own)

    offsets = np.cumsum([0, *(len(own.items) for own in owns)])
    size = len(cases.known.item_ids)
    pairs = np.concatenate(
        [case * size + own.items.astype(np.int64) for case, own in enumerate(owns)]
    )
    worth = cases.weights * [WORTH[Level(level)] for level in vocabulary.levels[cases.kinds]]
    wanted = cases.owners.astype(np.int64) * size + cases.items
    is_own = np.isin(wanted, pairs)
    worth *= is_own | (rivals[cases.owners] == cases.items[:, None]).any(axis=1)
    worth *= len(owns) / max(float(worth.sum()), 1e-9)
    chosen = np.bincount(pairs.searchsorted(wanted[is_own]), worth[is_own], len(pairs))
    columns = np.concatenate([own.features for own in owns]), np.concatenate(base), chosen
    totals = np.bincount(cases.owners, worth)
    return _Examples(
        offsets, *(torch.as_tensor(c, dtype=torch.float32) for c in (*columns, totals))
    )
