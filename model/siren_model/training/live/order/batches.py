"""A step's data: some users' edges in order of time, laid end to end."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.data.edges import Edges, spans
from siren_model.encoding.order import WINDOW, clocks, roles_of
from siren_model.training import ranks
from siren_model.training.candidates import Candidates

SHORTEST_RUN = 4  # edges that a user keeps, where only the newest are learnt
FEWEST_STEPS = 24  # in an epoch
CANDIDATES = 1_024  # in a step, which has as many edges
SPARSE = 30  # edges for each item. With fewer, twice the candidates are worth their time


class Batch(NamedTuple):
    """The state after one edge predicts the edges of the next moment.

    Items are named by their place in `rows`, which starts with the candidates.
    """

    rows: Ints  # [items in play]
    log_chances: Floats  # [candidates]
    sequences: Ints  # [edges]: which run of one user's edges each is in
    items: Ints  # [edges]
    roles: Ints  # [edges]
    strengths: Floats  # [edges]
    clocks: Floats  # [sums, edges]
    asked: Ints  # [states] ascending: the edges after which there is something to predict
    states: Ints  # [targets]: places in `asked`
    targets: Ints  # [targets]
    weights: Floats  # [targets]
    seen: tuple[Ints, Ints]  # states, and candidates that are not new to them


class Sequences:
    """All dated edges by user and time. A long history is cut into runs of WINDOW edges."""

    def __init__(self, edges: Edges) -> None:
        rows = np.flatnonzero(np.isfinite(edges.times) & (edges.strengths > 0))
        self.edges = edges.select(rows[np.lexsort((edges.times[rows], edges.users[rows]))])
        edges, places = self.edges, np.arange(len(rows))
        from_end = edges.offsets[edges.users + 1] - places
        starts_run = (places == edges.offsets[edges.users]) | (from_end % WINDOW == 0)
        self.starts = np.flatnonzero(starts_run)
        self.ends = np.append(self.starts[1:], len(rows))
        self.starts_moment = starts_run | (np.diff(edges.times, prepend=np.nan) != 0)
        moment_start = np.maximum.accumulate(places * self.starts_moment)
        self.is_target = edges.liked & ~starts_run[moment_start]
        self.targets = np.add.reduceat(self.is_target, self.starts) if len(rows) else rows


def newest_of_each(edges: Edges, most: int) -> Edges:
    """About `most` edges in all: each user's newest, up to a number that is the same for all."""
    if len(edges) <= most:
        return edges
    lengths = np.diff(edges.offsets)
    # How many edges are kept with each limit, from 1.
    kept = np.bincount(lengths)[::-1].cumsum()[::-1][1:].cumsum()
    limit = max(int(kept.searchsorted(most)) + 1, SHORTEST_RUN)
    keys = np.nan_to_num(edges.times)  # one key sorts several times as fast as two
    keys -= keys.min()
    keys /= keys.max() * 2 + 1
    keys += edges.users
    rows = keys.argsort()
    from_end = edges.offsets[edges.users + 1] - np.arange(len(rows))
    return edges.select(np.sort(rows[from_end <= limit]))


class Batches:
    def __init__(self, sequences: Sequences, graph: Edges, random: np.random.Generator) -> None:
        """`sequences` are of some or all of the edges of `graph`."""
        self.sequences, self.random = sequences, random
        self.runs = np.flatnonzero(sequences.targets)
        degrees = np.bincount(graph.items, minlength=graph.shape[1])
        items = np.count_nonzero(degrees)
        count = 2 * CANDIDATES if len(graph) < SPARSE * items else CANDIDATES
        self.step_edges = min(count, math.ceil(len(graph) / FEWEST_STEPS))
        lengths = sequences.ends - sequences.starts
        self.steps = math.ceil(lengths[self.runs].sum() / self.step_edges)
        self.candidates = Candidates(np.sqrt(degrees), count, random)

    def epoch(self) -> Iterator[Batch]:
        runs = self.random.permutation(self.runs)
        ends = (self.sequences.ends - self.sequences.starts)[runs].cumsum()
        cuts = np.unique(ends.searchsorted(np.arange(1, self.steps) * self.step_edges) + 1)
        self.candidates.shuffle()
        for part in np.split(runs, cuts):
            if len(part):
                yield self._batch(part)

    def _batch(self, runs: Ints) -> Batch:
        all_, edges = self.sequences, self.sequences.edges
        owners, rows = spans(all_.starts[runs], all_.ends[runs])
        in_play, log_chances, items = self.candidates.draw(edges.items[rows])
        # Every rank draws the same batch, so the same rows are in play, and keeps some runs.
        mine = owners % ranks.count() == ranks.rank()
        owners, rows, items = owners[mine], rows[mine], items[mine]

        starts_moment = all_.starts_moment[rows]
        moments, moment_starts = starts_moment.cumsum() - 1, np.flatnonzero(starts_moment)
        steps = np.append(moment_starts[1:], len(rows))[moments]
        states = moment_starts[moments] - 1
        is_target = all_.is_target[rows]
        asked, states_of_targets = np.unique(states[is_target], return_inverse=True)

        drawn = np.flatnonzero(items < len(log_chances))
        first = np.maximum(states[drawn], owners.searchsorted(owners[drawn]))
        end = owners.searchsorted(owners[drawn], side="right")
        which, seen_from = spans(asked.searchsorted(first), asked.searchsorted(end))
        return Batch(
            rows=in_play,
            log_chances=log_chances,
            sequences=owners,
            items=items,
            roles=roles_of(edges.kinds[rows], edges.liked[rows], edges.aversions[rows]),
            strengths=edges.strengths[rows],
            clocks=clocks(steps, edges.times[rows]),
            asked=asked,
            states=states_of_targets,
            targets=items[is_target],
            weights=np.full(np.count_nonzero(is_target), 1 / self.step_edges, np.float32),
            seen=(seen_from, items[drawn][which]),
        )
