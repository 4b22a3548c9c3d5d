"""Why an item is in a user's list: the likes with the largest shares of its score."""

from dataclasses import dataclass

import numpy as np

from siren_model.arrays import Ints
from siren_model.data.history import History
from siren_model.ranking.scorer import Scorer
from siren_model.ranking.steps import Steps

REASONS = 3
SHARES_PER_STEP = 1_000_000  # items times edges, which bounds memory


@dataclass(frozen=True, slots=True)
class Reason:
    item_id: str
    contribution: float  # to the score
    kind: str  # "rating", or the kind of event


def reasons(scorer: Scorer, history: History, positions: Ints) -> Steps[list[list[Reason]]]:
    """For each item, the strongest first. An item without a vector has none."""
    found: list[list[Reason]] = [[] for _ in positions]
    liked, rows = np.flatnonzero(history.liked), np.flatnonzero(scorer.has_vector(positions))
    if not len(liked):
        return found
    most, step = min(REASONS, len(liked)), max(SHARES_PER_STEP // len(history.items), 1)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        shares = scorer.contributions(history, positions[some])[:, liked]
        strongest = np.argpartition(-shares, range(most))[:, :most]
        shares, edges = np.take_along_axis(shares, strongest, 1).ravel(), liked[strongest.ravel()]
        names = scorer.positions.names(history.items[edges])
        columns = (some.repeat(most).tolist(), names, shares.tolist(), history.kinds[edges])
        for row, name, share, kind in zip(*columns, strict=True):
            if share > 0:
                found[row].append(Reason(name, share, history.vocabulary.names[kind]))
        yield
    return found
