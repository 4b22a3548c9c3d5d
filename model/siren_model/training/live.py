"""The `live` recipe: learn without the held-out ratings, choose on them, then learn from all."""

import math
import time
from collections.abc import Iterator

import numpy as np
import torch

from siren_model.fitted import Fitted
from siren_model.ratings import Ratings
from siren_model.settings import Settings
from siren_model.training.live_batches import Batches
from siren_model.training.live_blend import Blend, Parts, choose_blend, priors_of
from siren_model.training.live_filter import Filter, fit_filter
from siren_model.training.live_model import LiveSiReN
from siren_model.training.live_optimiser import RowOptimiser
from siren_model.training.loop import Epoch, constant, optimise
from siren_model.training.validation import SHARE, hold_out

START_LENGTH = 0.25
EPOCHS_PER_CHECK = 4
LEAST_GAIN = 0.002
PATIENCE = 2
UNCHECKED_EPOCHS = 16
FINISH_EPOCHS = 8


def train_live(ratings: Ratings, settings: Settings, *, progress: bool = True) -> Fitted:
    started = time.perf_counter()
    live, dislikes = settings.live, settings.negative_branch != "none"
    random = np.random.default_rng(settings.seed)
    split = hold_out(ratings, settings.seed)
    known, exam = split.known, split.exam
    graph_filter = fit_filter(known, live.filter_rank or live.dimension, dislikes=dislikes)
    start = torch.randn(len(ratings.item_ids), live.dimension) * 0.004
    width = min(live.dimension, graph_filter.spectrum.shape[1])
    start[:, :width] += START_LENGTH * graph_filter.spectrum[:, :width]
    model = LiveSiReN(start.clone(), settings)
    optimiser = RowOptimiser(model, Batches(known, random).steps)

    def learn(source: Ratings, epochs: int, label: str) -> Iterator[Epoch]:
        batches = Batches(source, random)
        model.use_graph_of(source)
        return optimise(
            optimiser,  # type: ignore[arg-type]
            lambda: map(model.loss, batches.epoch()),
            epochs=epochs,
            steps_per_epoch=batches.steps,
            schedule=constant,
            label=label,
            progress=progress,
        )

    def parts_of(source: Ratings, graph_filter: Filter) -> Parts:
        with optimiser.averaged(), torch.no_grad():
            table = model.item_vectors().detach().cpu().numpy().copy()
            dense = model.dense_weights()
        inputs, outputs = (side[:, : live.filter_rank] for side in graph_filter[:2])
        kept = graph_filter._replace(inputs=inputs, outputs=outputs)
        return Parts(table, dense, kept, priors_of(source, split.trend), source, dislikes)

    blend, validation, epochs = Blend(), None, min(live.epochs, UNCHECKED_EPOCHS)
    if exam is not None:
        blend = Blend(recency=0.5 * exam.by_time)
        curve: list[tuple[float, float, float]] = []
        highest, stale = -1.0, 0
        for epoch in learn(known, live.epochs, "Training"):
            if epoch.number % EPOCHS_PER_CHECK and epoch.number < live.epochs:
                continue
            parts = parts_of(known, graph_filter)
            ndcg = float(parts.score(blend, exam).mean())
            curve.append((epoch.number, time.perf_counter() - started, ndcg))
            stale = 0 if ndcg > highest * (1 + LEAST_GAIN) else stale + 1
            if ndcg > highest:
                highest, best, best_epoch = ndcg, parts, epoch.number
            if stale == PATIENCE:
                break
        blend, scores = choose_blend(best, split, blend)
        validation = exam.report(scores, split.trend, curve)
        graph_filter = fit_filter(
            ratings, live.filter_rank or live.dimension, dislikes=dislikes, near=graph_filter.inputs
        )
        optimiser.restart_average()
        epochs = math.ceil(FINISH_EPOCHS * min((1 - len(known) / len(ratings)) / SHARE, 1))
        if best_epoch <= 2 * epochs:
            model, epochs = LiveSiReN(start, settings), best_epoch
            optimiser = RowOptimiser(model, Batches(ratings, random).steps)
    for _ in learn(ratings, epochs, "Finishing"):
        pass
    parts = parts_of(ratings, graph_filter)
    users, items = parts.vectors(blend, np.arange(len(ratings.user_ids)))
    return Fitted(
        user_vectors=users,
        item_vectors=items,
        taste_width=live.dimension,
        trend=split.trend,
        validation=validation,
        encoder=parts.weights(blend, items),
        chosen=blend._asdict(),
    )
