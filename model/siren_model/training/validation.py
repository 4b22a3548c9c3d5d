"""Chooses what training does not see at first, so that it can be judged on it."""

from dataclasses import dataclass

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data import replay as replaying
from siren_model.data import splitting
from siren_model.data.edges import Edges
from siren_model.data.interactions import Interactions
from siren_model.data.kinds import RATING, Level
from siren_model.data.popularity import HALF_LIVES
from siren_model.data.replay import Replay
from siren_model.data.trend import Trend
from siren_model.training.cases import Cases

SHARE = replaying.SHARE
MOST_NEWEST = 50_000  # rows
MOST_CASES, LEAST_MOST_CASES = 10_000, 2_000
ENOUGH_TARGETS = 20_000  # where they are drawn at random, further users only cost time
REPLAYED_EDGES = 400_000  # in the histories of a replay's cases, unless that leaves too few
LEAST_MOST_MOMENTS = 4_000
MOMENTS_PER_USER = 40  # on average. One user's moments are much alike
FEWEST_USERS = 20  # below this, a figure would be noise
SCORES_PER_PASS = 200_000_000
TRENDS = [Trend(), *(Trend(half_life, 0.99) for half_life in HALF_LIVES.tolist())]


@dataclass(frozen=True)
class HoldOut:
    known: Interactions  # to learn from, under the codes of all the data
    held: Edges
    cases: Cases | None  # likes of items that are new to the user; None when there are too few
    own_cases: Cases | None  # successes among events, the user's own items included
    trend: Trend
    trending_ndcg: Floats  # [people of `cases`]


def hold_out(
    data: Interactions,
    seed: int,
    *,
    may_replay: bool = False,
    unseen: Mask | None = None,
    trend: Trend | None = None,
    most_cases: int = MOST_CASES,
) -> HoldOut:
    """The newest rows where most are dated and users come back, and otherwise some at random.

    With `unseen` [rows], only those are held out. Without `trend`, a replay picks the best.
    """
    random = np.random.default_rng(seed)
    most_cases = min(max(SCORES_PER_PASS // len(data.item_ids), LEAST_MOST_CASES), most_cases)
    pool = np.ones(len(data), bool) if unseen is None else unseen
    share = min(0.5, SHARE * len(data) / max(int(pool.sum()), 1))
    dated_share = splitting.dated_share(data)
    untuned = trend or Trend.untuned(dated_share)

    if may_replay and dated_share > 0.5:
        replay = _newest(data, pool, share, seed)
        rows = replay.successes
        new = rows[replay.is_new(rows)]
        people = len(np.unique(data.users[new]))
        if people >= FEWEST_USERS and replay.known.edges.liked.any():
            length = float(np.diff(data.offsets)[data.users[new]].mean())
            most = min(most_cases, max(round(REPLAYED_EDGES / length), LEAST_MOST_MOMENTS))
            cases = _moments(replay, new, min(most, MOMENTS_PER_USER * people), random)
            events = rows[data.kinds[rows] != RATING]
            own_cases = _moments(replay, events, most, random) if len(events) else None
            replay.forget_pairs()
            trends = [trend] if trend else TRENDS
            scores = list(map(cases.ndcg, cases.trending_lists(trends)))
            best = int(np.argmax(np.mean(scores, axis=1)))
            held = data.select(replay.held).edges
            return HoldOut(replay.known, held, cases, own_cases, trends[best], scores[best])

    per_user = SHARE * int(data.edges.likes.sum()) / len(data.user_ids)
    most_cases = min(max(round(ENOUGH_TARGETS / per_user), LEAST_MOST_CASES), most_cases)
    hidden_edges, hidden_goals = _at_random(data, pool, share, most_cases, random)
    known, held = data.select(~hidden_edges & ~hidden_goals), data.select(hidden_edges).edges
    likes = held.select(held.liked)
    by_user = _users(known, likes.users, likes.items, likes.kinds, most_cases, random)
    if by_user is None or len(by_user.users) < FEWEST_USERS or not known.edges.liked.any():
        return HoldOut(data, held, None, None, untuned, np.empty(0))
    goals = data.select(hidden_goals)
    own_cases = _users(known, goals.users, goals.items, goals.kinds, most_cases, random)
    # Against likes of all ages, recency would make a weak yardstick, and an unsteady one.
    popular = by_user.ndcg(by_user.trending_lists([Trend()])[0])
    return HoldOut(known, held, by_user, own_cases, untuned, popular)


def _newest(data: Interactions, pool: Mask, share: float, seed: int) -> Replay:
    held, count = np.zeros(len(data), bool), max(int(np.count_nonzero(pool)), 1)
    held[pool] = splitting.newest(data.times[pool], min(share, MOST_NEWEST / count), seed)
    return Replay(data, held)


def _moments(replay: Replay, rows: Ints, most: int, random: np.random.Generator) -> Cases:
    """A case for each user and time among `rows`, which are oldest first."""
    data = replay.data
    keys = np.stack([data.times[rows], data.users[rows]], axis=1)
    _, firsts, owners = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    chosen = np.sort(random.permutation(len(firsts))[:most])
    first_rows, order = rows[firsts[chosen]], owners.argsort(kind="stable")
    order = order[np.isin(owners[order], chosen)]
    return Cases(
        known=replay.known,
        users=data.users[first_rows],
        histories=[replay.history_before(row) for row in first_rows.tolist()],
        times=data.times[first_rows],
        owners=chosen.searchsorted(owners[order]),
        items=data.items[rows[order]],
        kinds=data.kinds[rows[order]],
        replay=replay,
    )


def _at_random(
    data: Interactions, pool: Mask, share: float, most_users: int, random: np.random.Generator
) -> tuple[Mask, Mask]:
    """Two of [rows]: all the rows of some edges, and some single events of the strongest level."""
    # From a sample of users, so that a large store gives up hardly any rows.
    sample = np.zeros(len(data.user_ids), bool)
    sample[random.permutation(np.unique(data.users[pool]))[: 2 * most_users]] = True
    pool = pool & sample[data.users]
    edge_of = data.edge_numbers()
    hidden = (random.random(edge_of[-1] + 1, np.float32) < share)[edge_of] & pool
    levels = data.vocabulary.levels[data.kinds]
    is_goal = levels == max(levels.max(), Level.POSITIVE)
    if not is_goal.any():
        return hidden, is_goal
    return hidden, pool & ~hidden & is_goal & (random.random(len(data), np.float32) < share)


def _users(
    known: Interactions,
    users: Ints,
    items: Ints,
    kinds: Ints,
    most: int,
    random: np.random.Generator,
) -> Cases | None:
    """A case for each of `users` [targets, ascending] who has a known row."""
    chosen = np.unique(users)
    chosen = np.sort(random.permutation(chosen[np.diff(known.offsets)[chosen] > 0])[:most])
    if not len(chosen):
        return None
    kept = np.isin(users, chosen)
    return Cases(
        known=known,
        users=chosen,
        histories=[known.history(user) for user in chosen.tolist()],
        times=np.full(len(chosen), np.nan),
        owners=chosen.searchsorted(users[kept]),
        items=items[kept],
        kinds=kinds[kept],
        replay=None,
    )
