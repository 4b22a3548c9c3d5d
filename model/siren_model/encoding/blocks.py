"""The named parts of a vector. Users' and items' vectors have the same parts."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, Self


class PerBlock(NamedTuple):
    """A number for each block, such as its width or its weight."""

    taste: float = 0  # SiReN's learned z: who likes what, in any order
    text: float = 0  # the words and tags
    order: float = 0  # what follows what
    filter: float = 0  # the graph filter


@dataclass(frozen=True)
class Blocks:
    """Where each block is. A block that a model lacks is empty, and the bias comes last."""

    taste: slice
    text: slice
    order: slice
    filter: slice

    @classmethod
    def of(cls, taste: int, text: int = 0, order: int = 0, filter: int = 0) -> Self:
        """From their widths."""
        ends = accumulate((taste, text, order, filter), initial=0)
        return cls(*(slice(start, end) for start, end in pairwise(ends)))

    @property
    def all(self) -> tuple[slice, ...]:
        """In the order of `PerBlock`."""
        return self.taste, self.text, self.order, self.filter

    @property
    def widths(self) -> dict[str, int]:
        return dict(zip(PerBlock._fields, (b.stop - b.start for b in self.all), strict=True))

    @property
    def bias(self) -> int:
        """The column where an item has its bias, and a user has 1."""
        return int(self.filter.stop)

    @property
    def width(self) -> int:
        return self.bias + 1

    @property
    def similarity(self) -> int:
        """How many leading columns say whether two items are alike."""
        return int(self.text.stop)
