"""What `rank` is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from siren_model.arrays import Floats, Ints
from siren_model.data.history import NO_HISTORY, History
from siren_model.data.kinds import ANY, Kinds
from siren_model.errors import InputError
from siren_model.ranking.attributes import AttributeType
from siren_model.ranking.conditions import FilterError, check_known, check_types
from siren_model.ranking.options import ListOptions, OptionError
from siren_model.ranking.reasons import Reason

type SourceName = Literal["personal", "similar", "trending"]


@dataclass(slots=True)
class Request:
    options: ListOptions
    history: History = NO_HISTORY
    user_id: str = ""  # as the model was trained with it
    similar_to: int | None = None  # a position; an item that the model lacks gets trending
    trending: bool = False  # the trending list, whatever the history
    lean: bool = False  # reorder a similar or trending list towards the user's taste
    candidates: Ints | None = None  # if given, only these positions are ranked
    excluded: Ints | None = None  # beside those of the options and the history

    @property
    def is_narrow(self) -> bool:
        """It names the few items that it can be given."""
        return self.candidates is not None or bool(self.options.with_event)


@dataclass(slots=True)
class RankedList:
    positions: Ints
    item_ids: list[str]
    scores: Floats
    source: SourceName
    reasons: Sequence[Sequence[Reason]] | None  # for each item, with `explain`
    uses_trending: bool  # as its source, or to complete it
    is_short: bool  # fewer than `k` items were eligible


def check(options: ListOptions, types: Mapping[str, AttributeType], kinds: Kinds) -> None:
    """Raises `OptionError` for an unknown attribute or kind of event, or a wrong type."""
    field = "filter"
    try:
        if options.condition:
            check_types(options.condition, types)
        for at, boost in enumerate(options.boosts):
            field = f"boosts.{at}.filter"
            check_types(boost.condition, types)
        field = "max_per"
        for name in options.max_per:
            check_known(name, types)
        for field in ("with_event", "without_event"):
            for name in getattr(options, field):
                if name != ANY:
                    kinds.code(name)
    except InputError as error:
        position = error.position if isinstance(error, FilterError) else None
        raise OptionError(field, str(error), position) from None
