"""Trains the `taste` block."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from siren_model.arrays import Ints
from siren_model.data.edges import Edges
from siren_model.data.kinds import Kinds
from siren_model.settings import Settings
from siren_model.training import ranks
from siren_model.training.graph import SparseMatrix
from siren_model.training.live.parts import Learnt
from siren_model.training.live.taste.batches import Batches, freshness, steps_for
from siren_model.training.live.taste.model import TasteModel
from siren_model.training.loop import Epoch, Schedule, optimise
from siren_model.training.optimiser import ROUNDS, Rates, RowOptimiser

RATE, DENSE_RATE = 0.012, 0.0015
HIGHEST_PACE = 4.0
START_LENGTH, START_NOISE = 0.25, 0.004


class TasteTrainer:
    def __init__(
        self, users: int, settings: Settings, vocabulary: Kinds, random: np.random.Generator
    ) -> None:
        self.settings, self.vocabulary, self.random = settings, vocabulary, random
        self.steps = steps_for(users)
        # The factor on the rates. A round of many steps has less noise, and can go further.
        self.pace = min(max(math.sqrt(self.steps / ROUNDS), 1.0), HIGHEST_PACE)

    def paced(self, epochs: float) -> int:
        """Large data moves further in an epoch."""
        return max(round(epochs / self.pace), 1)

    def begin(self, table: Tensor, pace: float, decay: float = 1.0) -> None:
        self.model = TasteModel(table.clone(), self.settings, self.vocabulary).to(ranks.device())
        rates = Rates(pace * RATE, pace * DENSE_RATE, decay, decay)
        self.optimiser = RowOptimiser(self.model, self.steps, rates)

    def learn(
        self,
        edges: Edges,
        epochs: int,
        schedule: Schedule,
        *,
        label: str,
        progress: bool,
        by_time: bool,
        users: Ints | None = None,
    ) -> Iterator[Epoch]:
        """With `by_time`, newer edges teach more."""
        fresh = freshness(edges) if by_time else None
        batches = Batches(edges, self.vocabulary, self.random, users, fresh)
        self.model.use_graph_of(edges, fresh)
        self.optimiser.restart_average()
        return optimise(
            self.optimiser,
            lambda: map(self.model.loss, batches.epoch()),
            epochs=epochs,
            steps_per_epoch=batches.steps,
            schedule=schedule,
            label=label,
            progress=progress,
        )

    def learnt(self) -> Learnt:
        with self.optimiser.averaged(), torch.no_grad():
            return Learnt(self.model.item_vectors().cpu().numpy().copy(), self.model.weights())


def spectral_start(spectrum: Tensor, dimension: int) -> Tensor:
    start = torch.randn(len(spectrum), dimension) * START_NOISE
    start[:, : spectrum.shape[1]] += START_LENGTH * spectrum[:, :dimension]
    return start


def with_new_items(table: Tensor, edges: Edges) -> Tensor:
    """Point each row of zeros at what else the item's users liked: item to user to item."""
    is_new = ~table.any(dim=1).numpy()
    users, items = edges.users, edges.items
    links = is_new[items] & edges.liked
    likes = np.isin(users, users[links], kind="table") & edges.liked
    tastes = SparseMatrix.of(users[likes], items[likes], np.ones(likes.sum()), edges.shape) @ table
    raters = SparseMatrix.of(items[links], users[links], np.ones(links.sum()), edges.shape[::-1])
    length: Tensor = table.norm(dim=1)[~is_new].median()
    return table + length * normalize(raters @ normalize(tastes))
