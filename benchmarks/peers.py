"""The two peers to beat, implicit's ALS and EASE, and their tuning on validation.

Both see likes only. A peer is a function from a user-by-item matrix and its settings to a
`scores(users) -> [users, items]` function.
"""

import sys

import numpy as np
import torch
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from siren_model.data import splitting
from siren_model.evaluation import metrics, outcomes

USERS_PER_CHUNK = 256
TUNING_USERS = 10_000


def likes_of(ratings):
    """[users, items] float32."""
    pairs = ratings.users[ratings.liked], ratings.items[ratings.liked]
    shape = len(ratings.user_ids), len(ratings.item_ids)
    return csr_matrix((np.ones(len(pairs[0]), np.float32), pairs), shape)


def fit_als(likes, factors, regularisation, alpha):
    with threadpool_limits(1, "blas"):  # as implicit asks; it has threads of its own
        model = AlternatingLeastSquares(
            factors, regularisation, alpha, num_threads=torch.get_num_threads(), random_state=0
        )
        model.fit(likes, show_progress=False)
    return model


def als(likes, **settings):
    model = fit_als(likes, **settings)
    users, items = torch.from_numpy(model.user_factors), torch.from_numpy(model.item_factors)
    return lambda rows: (users[rows] @ items.T).numpy()


def ease(likes, regularisation):
    """B = I - P / diag(P), where P = (XᵀX + λI)⁻¹, through the smaller side of X."""
    x = torch.from_numpy(likes.toarray())
    if len(x) < x.shape[1]:
        solved = _ridge_inverse(x @ x.T, regularisation) @ x
        solved /= 1 - (solved * x).sum(dim=0)
        return lambda rows: (x[rows] @ x.T @ solved).numpy()
    inverse = _ridge_inverse(x.T @ x, regularisation)
    weights = (inverse / -inverse.diag()).fill_diagonal_(0)
    return lambda rows: (x[rows] @ weights).numpy()


def _ridge_inverse(gram, regularisation):
    gram.diagonal().add_(regularisation)
    return torch.cholesky_inverse(torch.linalg.cholesky(gram))


# Each setting's ladder of values, and the rung where the search starts.
LADDERS = {
    als: {
        "regularisation": ((1, 3, 10, 20, 30, 60, 100, 200, 400, 800), 4),
        "alpha": ((1, 2, 3, 5, 10, 20, 40), 2),
        "factors": ((16, 32, 64, 128, 256), 2),
    },
    ease: {"regularisation": ((10, 30, 60, 100, 200, 300, 500, 800, 1200, 2000), 5)},
}


def top_items(scores, ratings, users, k):
    """[users, k]: the best items that each has not rated. User -1 is unknown, and gets none."""
    lists = np.full((len(users), k), -1)
    known = np.flatnonzero(users >= 0)
    for places in np.array_split(known, -(-len(known) // USERS_PER_CHUNK)):
        table = scores(users[places])
        for row, user in zip(table, users[places], strict=True):
            row[ratings.history(user).items] = -np.inf
        lists[places] = torch.from_numpy(table).topk(k).indices.numpy()
    return lists


def tune(peer, ratings, k=10, split=None, start=None, most_trials=100):
    """The peer's best settings, moving a rung or two at a time while validation improves.

    `split` is the known and the held-out ratings, on the same codes; by default a random tenth.
    `start` has the settings to start from.
    """
    tenth = splitting.at_random(ratings, 0.1, seed=1)
    known, held = split or (ratings.select(~tenth), ratings.select(tenth))
    likes, relevant = likes_of(known), np.diff(held.select(held.liked).offsets)
    users = np.random.default_rng(0).permutation(np.flatnonzero(relevant))[:TUNING_USERS]
    ladders, tried = LADDERS[peer], {}

    def settings(rungs):
        return {name: ladders[name][0][rung] for name, rung in zip(ladders, rungs, strict=True)}

    def ndcg(rungs):
        if rungs not in tried and len(tried) < most_trials:
            lists = top_items(peer(likes, **settings(rungs)), known, users, k)
            hits = outcomes.among(held, held.liked, users, lists)
            tried[rungs] = metrics.ndcg(hits, relevant[users]).mean()
            print(f"{settings(rungs)}: {tried[rungs]:.4f}", file=sys.stderr)
        return tried.get(rungs, 0)

    sizes = np.array([len(values) for values, _ in ladders.values()])
    moves = np.eye(len(sizes), dtype=int)
    if peer is als:  # confidence and regularisation offset each other, so they also move together
        moves = np.vstack([moves, [1, 1, 0]])
    best, before = tuple(rung for _, rung in ladders.values()), None
    if start:
        best = tuple(values.index(start[name]) for name, (values, _) in ladders.items())
    while best != before:
        before = best
        for move in (*moves, *-moves):
            while ndcg(trial := tuple((best + move).clip(0, sizes - 1).tolist())) > ndcg(best):
                best = trial
    return settings(best)
