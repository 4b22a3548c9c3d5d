"""Each hand-written kernel of training against torch's own way, with its gradient.

    OMP_NUM_THREADS=1 python benchmarks/kernels.py DATA

DATA holds ml-1m/fold*.csv. The sizes are those of one step of the `paper` recipe on four folds.
"""

import argparse
import multiprocessing
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from movielens import read_fold

WIDTH, REPEATS = 64, 7


def compare(ratings):
    import torch

    from siren_model.training import layers
    from siren_model.training.graph import csr_tensor, symmetric_product
    from siren_model.training.paper import loss
    from siren_model.training.paper.optimiser import FAST_SHARED_NEGATIVES, FAST_STEPS_PER_EPOCH
    from siren_model.training.paper.sampling import TrainingSet
    from siren_model.training.paper.signed_graph import partition

    edges = ratings.edges
    adjacency = csr_tensor(partition(edges)[0].normalised_adjacency())
    training_set = TrainingSet(edges, draws=FAST_SHARED_NEGATIVES, shared=True)
    batch = next(training_set.epoch(FAST_STEPS_PER_EPOCH, np.random.default_rng(0)))
    z = torch.randn(sum(edges.shape), WIDTH, requires_grad=True)
    scores = torch.randn(batch.negatives.shape, requires_grad=True)
    users, items, rows = map(torch.from_numpy, (batch.users, batch.items, batch.rows))

    def gathered_products():
        z_users, z_items = z.split(edges.shape)
        return (z_users.index_select(0, users) * z_items.index_select(0, items)).sum(dim=1)

    def seconds(kernel):
        slope = torch.randn_like(kernel())
        return min(timeit.repeat(lambda: kernel().backward(slope), number=1, repeat=REPEATS))

    for name, (ours, theirs) in {
        "Sparse product": (lambda: symmetric_product(adjacency, z), lambda: adjacency @ z),
        "Scores of pairs": (
            lambda: loss.preference(*z.split(edges.shape), batch.users, batch.items),
            gathered_products,
        ),
        "Repeating rows": (
            lambda: loss.repeat_rows(scores, batch.rows),
            lambda: scores.index_select(0, rows),
        ),
        "Dropout": (lambda: layers.Dropout(0.5)(z), lambda: torch.nn.Dropout(0.5)(z)),
    }.items():
        own, plain = seconds(ours), seconds(theirs)
        print(f"{name}: {1000 * own:.1f} ms, {plain / own:.1f} times as fast as torch's")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    ratings, _ = read_fold(parser.parse_args().data, 1)
    # In a process of its own, which has no FAISS.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(compare, ratings).result()


if __name__ == "__main__":
    main()
