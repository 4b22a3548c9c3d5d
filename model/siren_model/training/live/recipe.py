"""The `live` recipe: learn without the held-out ratings, choose on them, then learn from all."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from siren_model.arrays import Ints, Mask
from siren_model.bundle.fitted import Fitted, Validation
from siren_model.bundle.parent import Parent
from siren_model.data.interactions import Interactions
from siren_model.data.trend import Trend
from siren_model.settings import Settings
from siren_model.training import ranks
from siren_model.training.graph import SparseMatrix
from siren_model.training.live.batches import Batches, freshness, steps_for
from siren_model.training.live.blend import UNVALIDATED, Blend, Parts, choose_blend, priors_of
from siren_model.training.live.filter import Filter, fit_filter
from siren_model.training.live.model import LiveSiReN
from siren_model.training.live.optimiser import RowOptimiser, pace_for
from siren_model.training.loop import Epoch, constant, hold_then_decay, optimise
from siren_model.training.validation import SHARE, ValidationSet, beats, hold_out

START_LENGTH = 0.25
START_NOISE = 0.004
LEAST_GAIN = 0.002
PATIENCE = 2  # checks without that gain
FEWEST_CHECKS = 4  # unless it gets clearly worse: on small data, a flat start is noise
# These are divided by the pace, since large data moves further in an epoch.
EPOCHS_PER_CHECK = 4
UNCHECKED_EPOCHS = 16
FINISH_EPOCHS = 8

WARM_PACE = 0.3  # times the root of the pace
WARM_DECAY = 1.7
WARM_EXAM_USERS = 2_000


def train_live(
    ratings: Interactions, settings: Settings, *, parent: Parent | None, progress: bool
) -> Fitted:
    training = _Training(ratings, settings, progress)
    return (parent and training.from_parent(parent)) or training.from_scratch()


class _Training:
    def __init__(self, ratings: Interactions, settings: Settings, progress: bool) -> None:
        self.ratings, self.settings, self.progress = ratings, settings, progress
        self.started = time.perf_counter()
        self.dislikes = settings.negative_branch != "none"
        self.random = np.random.default_rng(settings.seed)
        self.steps = steps_for(len(ratings.user_ids))
        self.pace = pace_for(self.steps)
        self.by_time = False  # if so, newer ratings teach more

    def from_scratch(self) -> Fitted:
        ratings, live = self.ratings, self.settings.live
        split = hold_out(ratings, self.settings.seed)
        graph_filter, spectrum = self._filter(split.known)
        start = torch.randn(len(ratings.item_ids), live.dimension) * START_NOISE
        start[:, : spectrum.shape[1]] += START_LENGTH * spectrum[:, : live.dimension]
        del spectrum
        self._begin(start, self.pace)
        blend, validation = UNVALIDATED, None
        epochs = self._paced(min(live.epochs, UNCHECKED_EPOCHS))
        if exam := split.exam:
            self.by_time = exam.by_time
            blend = Blend.untuned(ratings, by_time=exam.by_time)
            best, best_epoch, curve = self._learn_until_stale(
                exam, blend, graph_filter, split.trend
            )
            blend, scores = choose_blend(best, split, blend)
            validation = exam.report(scores, split.trend, curve)
            held_share = 1 - len(split.known) / len(ratings)
            epochs = self._paced(min(FINISH_EPOCHS * min(held_share / SHARE, 1), live.epochs))
            if best_epoch <= 2 * epochs:  # going on from here would overfit
                epochs = best_epoch
                self._begin(start, self.pace)
            self.optimiser.restart_average()
            graph_filter, _ = self._filter(ratings, near=graph_filter)
        list(self._learn(ratings, epochs, "Finishing"))
        return self._fitted(graph_filter, blend, split.trend, validation)

    def from_parent(self, parent: Parent) -> Fitted | None:
        """One gentle pass over the users with new ratings. None if those are too few to judge."""
        ratings = self.ratings
        split = hold_out(ratings, self.settings.seed, parent, WARM_EXAM_USERS)
        if split.exam is None:
            return None
        blend, self.by_time = Blend(**parent.chosen), parent.lineage.origin.by_time
        graph_filter = Filter(parent.filter_inputs, parent.filter_outputs)
        start = _with_new_items(torch.tensor(parent.table), split.known)
        self._begin(start, WARM_PACE * self.pace**0.5, WARM_DECAY)
        del start
        self.model.load_dense_weights(parent.dense)
        seen = np.bincount(ratings.users[~parent.unseen], minlength=len(ratings.user_ids))
        known = np.diff(split.known.offsets)
        list(self._learn(split.known, 1, "Training", self._among_others(known > seen)))
        scores = self._parts(split.known, graph_filter, split.trend).score(blend, split.exam)
        point = (1.0, time.perf_counter() - self.started, float(scores.mean()))
        validation = split.exam.report(scores, split.trend, [point])

        graph_filter, _ = self._filter(ratings, near=graph_filter)
        self.model.table.data.copy_(_with_new_items(self.model.table.data.cpu(), ratings))
        self.optimiser.restart_average()
        users = self._among_others(np.diff(ratings.offsets) > known)
        list(self._learn(ratings, 1, "Finishing", users))
        fitted = self._fitted(graph_filter, blend, split.trend, validation)
        return replace(fitted, lineage=parent.lineage)

    def _learn_until_stale(
        self, exam: ValidationSet, blend: Blend, graph_filter: Filter, trend: Trend
    ) -> tuple[Parts, int, list[tuple[float, float, float]]]:
        """The last check that no earlier one clearly beats, its epoch, and the curve of all."""
        epochs, every = self._paced(self.settings.live.epochs), self._paced(EPOCHS_PER_CHECK)
        curve: list[tuple[float, float, float]] = []
        highest, stale = np.full(len(exam.users), -1.0), 0
        for epoch in self._learn(exam.known, epochs, "Training"):
            if epoch.number % every and epoch.number < epochs:
                continue
            parts = self._parts(exam.known, graph_filter, trend)
            ndcg = ranks.agreed(parts.score(blend, exam))
            curve.append((epoch.number, time.perf_counter() - self.started, float(ndcg.mean())))
            stale = 0 if ndcg.mean() > highest.mean() * (1 + LEAST_GAIN) else stale + 1
            highest = max(highest, ndcg, key=np.mean)
            if not beats(highest, ndcg, z_threshold=2.5):
                best, best_epoch = parts, epoch.number
            if stale >= PATIENCE and (len(curve) >= FEWEST_CHECKS or best is not parts):
                break
        return best, best_epoch, curve

    def _among_others(self, changed: Mask) -> Ints:
        """Those users and as many at random, or retrains in a row would forget the quiet ones."""
        users = np.flatnonzero(changed)
        return np.union1d(users, self.random.permutation(len(changed))[: len(users)])

    def _paced(self, epochs: float) -> int:
        return max(round(epochs / self.pace), 1)

    def _begin(self, table: Tensor, pace: float, decay: float = 1.0) -> None:
        self.model = LiveSiReN(table.clone(), self.settings).to(ranks.device())
        self.optimiser = RowOptimiser(self.model, self.steps, pace, decay)

    def _filter(self, source: Interactions, near: Filter | None = None) -> tuple[Filter, Tensor]:
        live = self.settings.live
        # Even with no filter, the table starts from its spectrum.
        rank = live.filter_rank or live.dimension
        fitted, spectrum = fit_filter(source, rank, dislikes=self.dislikes, near=near)
        return Filter(*(side[:, : live.filter_rank] for side in fitted)), spectrum

    def _learn(
        self, source: Interactions, epochs: int, label: str, users: Ints | None = None
    ) -> Iterator[Epoch]:
        fresh = freshness(source) if self.by_time else None
        batches = Batches(source, self.random, users, fresh)
        self.model.use_graph_of(source, fresh)
        return optimise(
            self.optimiser,
            lambda: map(self.model.loss, batches.epoch()),
            epochs=epochs,
            steps_per_epoch=batches.steps,
            schedule=hold_then_decay if source is self.ratings else constant,
            label=label,
            progress=self.progress,
        )

    def _parts(self, source: Interactions, graph_filter: Filter, trend: Trend) -> Parts:
        with self.optimiser.averaged(), torch.no_grad():
            table = self.model.item_vectors().cpu().numpy().copy()
            dense = self.model.dense_weights()
        return Parts(table, dense, graph_filter, priors_of(source, trend), source, self.dislikes)

    def _fitted(
        self, graph_filter: Filter, blend: Blend, trend: Trend, validation: Validation | None
    ) -> Fitted:
        parts = self._parts(self.ratings, graph_filter, trend)
        users, items = parts.vectors(blend, np.arange(len(self.ratings.user_ids)))
        return Fitted(
            user_vectors=users,
            item_vectors=items,
            taste_width=self.settings.live.dimension,
            trend=trend,
            validation=validation,
            encoder=parts.weights(blend, items),
            chosen=blend._asdict(),
        )


def _with_new_items(table: Tensor, ratings: Interactions) -> Tensor:
    """Point each row of zeros at what else the item's raters liked: item to user to item."""
    is_new = ~table.any(dim=1).numpy()
    links = is_new[ratings.items] & ratings.liked
    likes = np.isin(ratings.users, ratings.users[links], kind="table") & ratings.liked
    users, items = ratings.users, ratings.items
    shape = len(ratings.user_ids), len(table)
    tastes = SparseMatrix.of(users[likes], items[likes], np.ones(likes.sum()), shape) @ table
    raters = SparseMatrix.of(items[links], users[links], np.ones(links.sum()), shape[::-1])
    length: Tensor = table.norm(dim=1).median()
    return table + length * normalize(raters @ normalize(tastes))
