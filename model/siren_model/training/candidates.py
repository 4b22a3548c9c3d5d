"""The items that a step's softmax sets its targets against."""

import numpy as np

from siren_model.arrays import Floats, Ints


class Candidates:
    def __init__(self, weights: Floats, count: int, random: np.random.Generator) -> None:
        """Each draw has `count` items, with chances in proportion to `weights` [items]."""
        self.chances, self.random = _chances(weights, count), random
        self._places = np.zeros(len(weights), np.int32)
        self.shuffle()

    def shuffle(self) -> None:
        """Changes which items tend to be drawn together."""
        self._order = self.random.permutation(np.flatnonzero(self.chances))
        self._line = self.chances[self._order].cumsum()

    def draw(self, items: Ints) -> tuple[Ints, Floats, Ints]:
        """The items in play: the candidates, then the rest of `items`, each once.

        Also each candidate's log chance of being drawn, and the place in play of each of `items`.
        """
        # Systematic sampling: evenly spaced points on a line of the chances, end to end.
        points = np.arange(round(self._line[-1])) + self.random.uniform(1e-6, 1 - 1e-6)
        candidates, places = np.sort(self._order[self._line.searchsorted(points)]), self._places
        places[items] = np.arange(len(items))
        places[candidates] = -1
        others = np.sort(items[places[items] == np.arange(len(items))])
        in_play = np.concatenate([candidates, others])
        places[in_play] = np.arange(len(in_play))
        return in_play, np.log(self.chances[candidates], dtype=np.float32), places[items]


def _chances(weights: Floats, count: int) -> Floats:
    """Chances that add up to `count`, in proportion to `weights` except that none exceeds 1."""
    if np.count_nonzero(weights) <= count:
        return (weights > 0).astype(np.float64)
    falling = np.sort(weights)[::-1]
    factors = (count - np.arange(count)) / falling[::-1].cumsum()[::-1][:count]
    chances: Floats = (weights * factors.max()).clip(max=1)
    return chances
