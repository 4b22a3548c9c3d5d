"""The `live` recipe: learn without the held-out rows, choose on them, then learn from all."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.fitted import Fitted, Live, Parent, Validation
from siren_model.data.edges import Edges
from siren_model.data.interactions import Interactions
from siren_model.data.popularity import Popularity
from siren_model.data.trend import Trend
from siren_model.encoding.bias import fixed_terms
from siren_model.encoding.own import item_facts, prior_weights
from siren_model.settings import Settings
from siren_model.training import ranks
from siren_model.training.cases import Cases, beats
from siren_model.training.live import blend as blending
from siren_model.training.live.filter import Filter, fit_filter
from siren_model.training.live.order.batches import newest_of_each
from siren_model.training.live.order.trainer import (
    OrderTrainer,
    has_order_to_learn,
)
from siren_model.training.live.own import fit_own
from siren_model.training.live.parts import Blend, Learnt, Parts, encode_all
from siren_model.training.live.taste.trainer import TasteTrainer, spectral_start, with_new_items
from siren_model.training.live.words import Words
from siren_model.training.loop import Schedule, constant, hold_then_decay
from siren_model.training.validation import SHARE, hold_out

LEAST_GAIN, PATIENCE = 0.012, 2  # learning stops when that many checks have not gained that share
USUAL_EDGES = 600_000  # at which that is the share. The more an epoch costs, the more it must gain
FEWEST_CHECKS = 4  # unless it gets clearly worse: on small data, a flat start is noise
# Of `taste`, at a pace of 1.
EPOCHS_PER_CHECK = 4
UNCHECKED_EPOCHS = 16
FINISH_EPOCHS, SHORT_FINISH = 8, 2

FIRST_ITERATIONS, FINAL_ITERATIONS, WARM_ITERATIONS = 3, 2, 1  # of `filter`

USELESS_SHARE = 0.15  # of the highest weight of a block

WARM_PACE = 0.3  # times the root of the pace
WARM_DECAY = 1.7
WARM_CASES = 2_000
WARM_ORDER_EPOCHS, WARM_ORDER_PACE = 0.2, 0.05  # for each of its epochs from scratch
WARM_EDGES = 16  # of a changed user, on average, that `order` learns from

type Curve = list[tuple[float, float, float]]


class _Chosen(NamedTuple):
    blend: Blend
    trend: Trend
    validation: Validation | None
    epochs: int  # of `taste`, on all the data


def train_live(
    data: Interactions, settings: Settings, *, parent: Parent | None, progress: bool
) -> Fitted:
    training = _Training(data, settings, progress)
    return (parent and training.from_parent(parent)) or training.from_scratch()


class _Training:
    def __init__(self, data: Interactions, settings: Settings, progress: bool) -> None:
        self.data, self.settings, self.progress = data, settings, progress
        self.started = time.perf_counter()
        self.dislikes = settings.negative_branch != "none"
        self.random = np.random.default_rng(settings.seed)
        self.taste = TasteTrainer(len(data.user_ids), settings, data.vocabulary, self.random)
        self.order: OrderTrainer | None = None
        self.own = prior_weights(data.vocabulary)
        self.by_time = False
        self.counted: tuple[Edges, Popularity, Floats] | None = None  # for the last edges used

    def from_scratch(self) -> Fitted:
        self.words = Words.fit(self.data)
        chosen = self._validate()  # whose held-out copy of the data is freed on return
        self._learn_taste(self.data.edges, chosen.epochs)
        self._learn_order(self.data.edges)
        return self._fitted(chosen.blend, chosen.trend, chosen.validation)

    def _validate(self) -> _Chosen:
        """Learns without the held-out rows, and leaves the blocks ready to go on with all."""
        data, live, taste = self.data, self.settings.live, self.taste
        split = hold_out(data, self.settings.seed, may_replay=True)
        known, cases = split.known.edges, split.cases
        start = spectral_start(self._fit_filter(known, FIRST_ITERATIONS), live.dimension)
        taste.begin(start, taste.pace)
        if cases is None:
            epochs = taste.paced(min(live.epochs, UNCHECKED_EPOCHS))
            return _Chosen(blending.UNVALIDATED, split.trend, None, epochs)

        self.by_time = cases.by_time
        best, best_epoch, curve = self._learn_until_stale(cases)
        if self.by_time and live.order_dimension and has_order_to_learn(known):
            self._begin_order(known)
        self._learn_order(known)
        parts = self._parts(known, best)
        untuned = blending.untuned(data.edges, by_time=self.by_time)
        blend, ndcg = ranks.agreed(blending.choose_blend(parts, split, untuned))
        is_costly = self.order is not None and self.order.is_costly
        pays = not is_costly or ranks.agreed(blending.gains_by_order(parts, cases, blend, ndcg))
        blend = blending.for_final_weights(blend)
        self.own = fit_own(parts, split.own_cases, blend, self.own)
        del parts
        if not pays or blend.blocks.order < USELESS_SHARE * max(blend.blocks):
            self.order = None  # which saves its time here, and in every request

        held_share = 1 - len(split.known) / len(data)
        epochs = taste.paced(min(FINISH_EPOCHS * min(held_share / SHARE, 1), live.epochs))
        if best_epoch <= 2 * epochs:  # going on from here would overfit
            epochs = best_epoch
            taste.begin(start, taste.pace)
        elif epochs <= SHORT_FINISH:  # too few to settle after the long steps of large data
            taste.optimiser.go_on_from_average(1 / taste.pace)
        self._fit_filter(data.edges, FINAL_ITERATIONS, near=self.filter)
        return _Chosen(blend, split.trend, cases.report(ndcg, split.trending_ndcg, curve), epochs)

    def from_parent(self, parent: Parent) -> Fitted | None:
        """Learns from the users with new edges. None if those are too few to judge."""
        data, edges, taste = self.data, self.data.edges, self.taste
        self.by_time = parent.lineage.origin.by_time
        split = hold_out(
            data,
            self.settings.seed,
            may_replay=self.by_time,
            unseen=parent.unseen[data.edge_numbers()],
            trend=parent.trend,
            most_cases=WARM_CASES,
        )
        if split.cases is None:
            return None
        known, blend = split.known.edges, Blend.from_json(parent.chosen)
        self.words = Words.reuse(parent.weights, data)
        self.filter = Filter(parent.filter_inputs, parent.filter_outputs)
        self.own = {name: parent.weights[name] for name in self.own}
        start = with_new_items(torch.tensor(parent.taste), known)
        taste.begin(start, WARM_PACE * taste.pace**0.5, WARM_DECAY)
        del start
        taste.model.load_weights(parent.weights)
        if parent.order.shape[1]:
            self._begin_order(known)
        if self.order:
            self.order.load(parent.order, parent.weights)

        seen = np.bincount(edges.users[~parent.unseen], minlength=edges.shape[0])
        self._refresh(known, np.diff(known.offsets) > seen)
        ndcg = blending.ndcg_of(self._parts(known), split.cases, blend)
        point = (1.0, time.perf_counter() - self.started, float(ndcg.mean()))
        validation = split.cases.report(ndcg, split.trending_ndcg, [point])

        self._fit_filter(edges, WARM_ITERATIONS, near=self.filter)
        taste.model.table.data.copy_(with_new_items(taste.model.table.data.cpu(), edges))
        self._refresh(edges, np.diff(data.offsets) > np.diff(split.known.offsets))
        return replace(self._fitted(blend, split.trend, validation), lineage=parent.lineage)

    def _learn_until_stale(self, cases: Cases) -> tuple[Learnt, int, Curve]:
        """The last check that no earlier one clearly beats, its epoch, and the curve of all."""
        taste, known = self.taste, cases.known.edges
        epochs, every = taste.paced(self.settings.live.epochs), taste.paced(EPOCHS_PER_CHECK)
        blend = blending.untuned(known, by_time=False)
        cost = len(known) / USUAL_EDGES
        least_gain = LEAST_GAIN * min(cost**2, cost ** (1 / 3))
        curve: Curve = []
        highest: Floats = np.array([-1.0])
        for epoch in taste.learn(
            known, epochs, constant, label="Taste", progress=self.progress, by_time=self.by_time
        ):
            if epoch.number % every and epoch.number < epochs:
                continue
            learnt = taste.learnt()
            encoder = self._parts(known, learnt).encoder(blend)
            vectors = encode_all(encoder, cases.edges)
            ndcg = ranks.agreed(cases.score(vectors, encoder.items.modelled))
            curve.append((epoch.number, time.perf_counter() - self.started, float(ndcg.mean())))
            earlier = max((point[2] for point in curve[:-PATIENCE]), default=-1)
            highest = max(highest, ndcg, key=np.mean)
            if not beats(highest, ndcg, z_threshold=2.5):
                best, best_epoch = learnt, epoch.number
            is_stale = highest.mean() <= earlier * (1 + least_gain)
            if is_stale and (len(curve) >= FEWEST_CHECKS or best is not learnt):
                break
        return best, best_epoch, curve

    def _learn_taste(self, edges: Edges, epochs: int, users: Ints | None = None) -> None:
        for _ in self.taste.learn(
            edges,
            epochs,
            self._schedule(edges),
            label="Taste",
            progress=self.progress,
            by_time=self.by_time,
            users=users,
        ):
            pass

    def _begin_order(self, edges: Edges) -> None:
        width, kinds = self.settings.live.order_dimension, len(self.data.vocabulary.names)
        self.order = OrderTrainer(edges, self.words, width, kinds, self.random)

    def _learn_order(self, edges: Edges) -> None:
        """The epochs before validation, or after. Less than a whole one has the newest edges."""
        if self.order:
            share = self.order.trial_share
            share = 1 - share if edges is self.data.edges else share
            total = share * min(self.order.epochs, self.settings.live.epochs)
            epochs = max(round(total), 1)
            chosen = newest_of_each(edges, round(len(edges) * total / epochs))
            self.order.learn(edges, chosen, epochs, self._schedule(edges), progress=self.progress)

    def _refresh(self, edges: Edges, changed: Mask) -> None:
        """A short, gentle training on the `changed` users."""
        users = self._among_others(changed)
        self._learn_taste(edges, 1, users)
        if self.order:
            theirs = edges.select(edges.rows_of(np.flatnonzero(changed))[1])
            chosen = newest_of_each(theirs, WARM_EDGES * int(changed.sum()))
            # New edges must not come to count for more than the old ones did.
            epochs = max(round(WARM_ORDER_EPOCHS * self.order.epochs), 1)
            schedule, pace = self._schedule(edges), WARM_ORDER_PACE * max(self.order.epochs, 1)
            self.order.learn(edges, chosen, epochs, schedule, pace, progress=self.progress)

    def _schedule(self, edges: Edges) -> Schedule:
        return hold_then_decay if edges is self.data.edges else constant

    def _among_others(self, changed: Mask) -> Ints:
        """Those users and as many at random, or retrains in a row would forget the quiet ones."""
        users = np.flatnonzero(changed)
        return np.union1d(users, self.random.permutation(len(changed))[: max(len(users), 1)])

    def _fit_filter(self, edges: Edges, iterations: int, near: Filter | None = None) -> Tensor:
        """Gives the graph's spectrum, which `taste` starts from even with no filter."""
        live = self.settings.live
        rank = live.filter_rank or live.dimension
        fitted, spectrum = fit_filter(
            edges,
            self.data.vocabulary,
            rank,
            dislikes=self.dislikes,
            iterations=iterations,
            near=near,
        )
        self.filter = Filter(*(side[:, : live.filter_rank] for side in fitted))
        return spectrum

    def _parts(self, edges: Edges, taste: Learnt | None = None) -> Parts:
        nothing: Floats = np.zeros((edges.shape[1], 0), np.float32)
        order = self.order.learnt() if self.order else Learnt(nothing, {})
        taste = taste or self.taste.learnt()
        if self.counted is None or self.counted[0] is not edges:
            self.counted = edges, Popularity.of(edges), fixed_terms(edges)
        _, popularity, terms = self.counted
        return Parts(edges, taste, order, self.filter, self.words, self.dislikes, popularity, terms)

    def _fitted(self, blend: Blend, trend: Trend, validation: Validation | None) -> Fitted:
        edges = self.data.edges
        parts = self._parts(edges)
        encoder = parts.encoder(blend)
        weights = parts.weights | self.own | {"own.item_facts": item_facts(self.data)}
        return Fitted(
            user_vectors=encode_all(encoder, edges),
            item_vectors=encoder.items.modelled,
            taste_width=parts.blocks.similarity,
            trend=trend,
            validation=validation,
            live=Live(
                widths=parts.blocks.widths,
                params=encoder.params.as_json(),
                count_weights=list(blend.counts),
                new_item_bias=blend.fixed.novelty,
                is_personal=blending.is_personal(blend),
            ),
            weights=weights | {"live_bias": parts.live_bias(blend)},
            chosen=blend.as_json(),
        )
