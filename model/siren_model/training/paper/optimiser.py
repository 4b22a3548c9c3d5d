"""Two ways to minimise the same loss: with the published settings, and fast."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from siren_model.arrays import Floats
from siren_model.data.edges import Edges
from siren_model.settings import Settings
from siren_model.training import ranks
from siren_model.training.loop import Epoch, constant, hold_then_decay, mixed_precision, optimise
from siren_model.training.paper.loss import sign_aware_bpr
from siren_model.training.paper.model import SiReN
from siren_model.training.paper.sampling import TrainingSet

PUBLISHED_RATE = 0.005
PUBLISHED_BATCH = 1024

# Every step propagates the whole graph, however small its batch, so few large steps are cheapest.
FAST_STEPS_PER_EPOCH = 12
FAST_SMALLEST_BATCH = 256
FAST_TABLE_RATE = 0.2
FAST_FULL_RATE_FROM = 600_000  # edges. Smaller steps are noisier, and take a lower rate
FAST_BETAS = (0.7, 0.999)  # a large batch has little noise for momentum to average away
FAST_SHARED_NEGATIVES = 20


class Trainer:
    def __init__(self, model: SiReN, edges: Edges, settings: Settings) -> None:
        self.model, self.paper = model, settings.paper
        self.fast = self.paper.optimiser == "fast"
        self.random = np.random.default_rng(settings.seed)
        self.steps = math.ceil(len(edges) / PUBLISHED_BATCH)
        self.table_rate = PUBLISHED_RATE
        self.learn_from(edges)
        if self.fast:
            share = min(len(edges) / FAST_FULL_RATE_FROM, 1)
            rate = FAST_TABLE_RATE * model.gnn.step_size * math.sqrt(share)
            self.table_rate = max(rate, PUBLISHED_RATE)
            self.steps = min(FAST_STEPS_PER_EPOCH, math.ceil(len(edges) / FAST_SMALLEST_BATCH))
            model.start_from_spectrum(edges)
        model.to(ranks.device())

    def learn_from(self, edges: Edges) -> None:
        """Use these edges from the next epoch on. They keep the ids of the first ones."""
        draws = self.paper.negatives
        if self.fast:
            draws = min(draws, FAST_SHARED_NEGATIVES)
        self.training_set = TrainingSet(edges, draws=draws, shared=self.fast)
        self.model.use_graph_of(edges)
        self.edges = edges

    def epochs(self, *, progress: bool) -> Iterator[Epoch]:
        return optimise(
            self._adam(),
            self._losses,
            epochs=self.paper.epochs,
            steps_per_epoch=self.steps,
            schedule=hold_then_decay if self.fast else constant,
            progress=progress,
        )

    def vectors(self) -> tuple[Floats, Floats]:
        """The users' and the items' rows of Z, without dropout."""
        with torch.no_grad():
            z = self.model.eval()().detach().cpu().numpy().copy()
        self.model.train()
        users, items = z[: self.model.users], z[self.model.users :]
        # A node with no edge has learnt nothing, and still has its random start.
        users[np.diff(self.edges.offsets) == 0] = users.mean(axis=0)
        items[np.bincount(self.edges.items, minlength=len(items)) == 0] = 0
        return users, items

    def _adam(self) -> torch.optim.Adam:
        tables = set(self.model.tables)
        groups: list[dict[str, Any]] = [
            {"params": self.model.tables, "lr": self.paper.rate or self.table_rate},
            {"params": [each for each in self.model.parameters() if each not in tables]},
        ]
        betas = FAST_BETAS if self.fast else (0.9, 0.999)
        return torch.optim.Adam(groups, lr=PUBLISHED_RATE, betas=betas, fused=True)

    def _losses(self) -> Iterator[Tensor]:
        for batch in self.training_set.epoch(self.steps, self.random):
            with mixed_precision() if self.fast else nullcontext():
                z = self.model()
            z_users, z_items = z.split([self.model.users, len(z) - self.model.users])
            yield sign_aware_bpr(z_users, z_items, batch, self.paper)
