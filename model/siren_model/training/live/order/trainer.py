"""Trains the `order` block."""

import math

import numpy as np
import torch

from siren_model.arrays import Floats
from siren_model.data.edges import Edges
from siren_model.training import ranks
from siren_model.training.live.order.batches import Batches, Sequences
from siren_model.training.live.order.model import DENSE, OrderModel
from siren_model.training.live.parts import Learnt
from siren_model.training.live.words import Words
from siren_model.training.loop import Schedule, optimise
from siren_model.training.optimiser import ROUNDS, Rates, RowOptimiser

FEWEST_TARGETS, SAMPLED_EDGES = 500, 1_000_000
RATES = Rates(table=0.012, dense=0.01, table_decay=0.05, dense_decay=0.0)  # of one step
EPOCHS = 10
COSTLY_EDGES = 1_500_000
FEWEST_EPOCHS = 0.25
EDGES_TO_LEARN = 6_000_000  # over all epochs, between those bounds
# Of the epochs, those before validation. On large data it is a short trial, which may end there.
TRIAL_SHARE, LARGE_TRIAL_SHARE = 0.5, 0.25


def has_order_to_learn(edges: Edges) -> bool:
    return bool(Sequences(edges.select(slice(SAMPLED_EDGES))).targets.sum() >= FEWEST_TARGETS)


class OrderTrainer:
    def __init__(
        self, edges: Edges, words: Words, dimension: int, kinds: int, random: np.random.Generator
    ) -> None:
        self.random, self.edges = random, edges
        # The fewer edges an item has, the sooner it is learnt by heart.
        per_item = len(edges) / np.count_nonzero(np.bincount(edges.items))
        dropout = min(max(0.7 - 0.205 * math.log(per_item / 15), 0.05), 0.7)
        self.model = OrderModel(words.matrix, dimension, kinds, dropout).to(ranks.device())
        self.epochs = min(max(EDGES_TO_LEARN / len(edges), FEWEST_EPOCHS), EPOCHS)
        self.is_costly = len(edges) > COSTLY_EDGES
        self.trial_share = LARGE_TRIAL_SHARE if self.is_costly else TRIAL_SHARE
        self.optimiser: RowOptimiser | None = None
        self._earlier_squares: Floats | None = None

    def load(self, vectors: Floats, weights: dict[str, Floats]) -> None:
        """Start from an earlier model. A new item's row of `vectors` is 0."""
        tokens = weights["text.order_rows"]
        self._earlier_squares = np.append(weights["order.squares"], weights["text.order_squares"])
        own = (vectors - self.model.words @ tokens) * vectors.any(axis=1, keepdims=True)
        state = {name: weights[f"order.{name}"] for name in DENSE}
        state["table"] = np.concatenate([own, tokens])
        self.model.load_state_dict({name: torch.tensor(each) for name, each in state.items()})

    def learn(
        self,
        edges: Edges,
        chosen: Edges,
        epochs: int,
        schedule: Schedule,
        pace: float = 1.0,
        *,
        progress: bool,
    ) -> None:
        """From the `chosen` among the edges."""
        self.edges, batches = edges, Batches(Sequences(chosen), edges, self.random)
        if self.optimiser is None:
            # The optimiser's rates are for a round, which may have many steps.
            factor = math.sqrt(max(round(batches.steps / ROUNDS), 1))
            table, dense, decay, _ = (factor * rate for rate in RATES)
            rates = Rates(pace * table, pace * dense, decay, 0.0)
            self.optimiser = RowOptimiser(self.model, batches.steps, rates)
            if self._earlier_squares is not None:
                self.optimiser.resume(self._earlier_squares, len(edges) // batches.step_edges)
        self.optimiser.restart_average()
        for _ in optimise(
            self.optimiser,
            lambda: map(self.model.loss, batches.epoch()),
            epochs=epochs if batches.steps else 0,
            steps_per_epoch=batches.steps,
            schedule=schedule,
            label="Order",
            progress=progress,
        ):
            pass

    def learnt(self) -> Learnt:
        assert self.optimiser
        has_edges = np.bincount(self.edges.items, minlength=self.edges.shape[1]) > 0
        with self.optimiser.averaged():
            vectors, tokens, weights = self.model.arrays(has_edges)
        own, of_tokens = np.split(self.optimiser.mean_squares(), [len(vectors)])
        weights |= {"order.squares": own, "text.order_squares": of_tokens}
        return Learnt(vectors, weights | {"text.order_rows": tokens})
