"""The whole `paper` training against ONE epoch of the same model written the textbook way.

    python benchmarks/training_speed.py DATA

DATA holds ml-1m/fold*.csv. Our time is all of `fit_ratings`: starting the trainer, importing torch
and PyG, training, validating and building the indexes. The textbook's is 20 steps, scaled up.
"""

import argparse
import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from movielens import read_fold
from siren_model.settings import Settings

BATCH = 1024
WARM_UP_STEPS = 2
TIMED_STEPS = 20


def textbook_step_seconds(ratings):
    """LGConv on `edge_index` for every batch. Drawing the negatives is left out of the time."""
    import torch
    from torch.nn.functional import logsigmoid

    from siren_model.training.paper.model import SiReN
    from siren_model.training.paper.pyg import geometric
    from siren_model.training.paper.sampling import TrainingSet
    from siren_model.training.paper.signed_graph import partition

    users = len(ratings.user_ids)
    model = SiReN(users, len(ratings.item_ids), Settings(recipe="paper"))
    adam = torch.optim.Adam(model.parameters(), lr=0.005)
    edge_index, convolution = partition(ratings.edges)[0].edge_index(), geometric.LGConv()
    training_set = TrainingSet(ratings.edges, draws=40, shared=False)
    batches = training_set.epoch(math.ceil(len(ratings) / BATCH), np.random.default_rng(0))

    def step(batch):
        started = time.perf_counter()
        h = [model.gnn.h0]
        for _ in range(4):
            h.append(convolution(h[-1], edge_index))
        z = model.attention(torch.stack(h).mean(dim=0), model.mlp(model.zn0))
        z_u, z_i, z_j = (
            z[batch.users],
            z[users + batch.items],
            z[torch.tensor(users + batch.negatives)],
        )
        r_ui = (z_u * z_i).sum(dim=1) * torch.tensor(np.where(batch.liked, 1, 2))
        r_uj = (z_u[:, None] * z_j).sum(dim=2)
        l2 = z_u.square().sum() + z_i.square().sum() + z_j.square().sum()
        adam.zero_grad()
        (-logsigmoid(r_ui[:, None] - r_uj).sum() + 0.1 * l2).backward()
        adam.step()
        return time.perf_counter() - started

    seconds = [step(next(batches)) for _ in range(WARM_UP_STEPS + TIMED_STEPS)]
    return np.mean(seconds[WARM_UP_STEPS:])


def main():
    from siren_model.evaluation.protocol import Protocol
    from siren_model.fitting import fit_ratings

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    train, test = read_fold(parser.parse_args().data, 1)

    started = time.perf_counter()
    model = fit_ratings(train, Settings(recipe="paper"))
    ours = time.perf_counter() - started
    protocol = Protocol(train, test, [10])
    ndcg = protocol.score("paper", protocol.lists(model).items)[0].ndcg
    print(f"Whole training: {ours:.1f} s, nDCG@10 {ndcg:.4f}")

    # In a process of its own, because this one has FAISS.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        step = pool.submit(textbook_step_seconds, train).result()
    steps = math.ceil(len(train) / BATCH)
    print(f"One textbook epoch: {steps} steps of {step:.3f} s = {steps * step:.0f} s")
    print(f"The whole training takes 1/{steps * step / ours:.1f} of that epoch.")


if __name__ == "__main__":
    main()
