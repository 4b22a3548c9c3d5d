"""Which items a request may be given. Every way into a list starts from this one mask."""

from collections.abc import Sequence

import numpy as np

from siren_model.arrays import Ints, Mask
from siren_model.data.history import History
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.request import Request
from siren_model.ranking.scorer import NO_POSITIONS
from siren_model.ranking.sources import allowed_of
from siren_model.ranking.steps import Steps


def eligible(catalogue: Catalogue, request: Request, now: float) -> Steps[Mask]:
    options, history = request.options, request.history
    allowed = yield from catalogue.mask(options.condition, now)
    if request.candidates is not None:
        allowed = _only(request.candidates, allowed)
    if options.with_event:
        allowed = _only(_with_event(history, options.with_event), allowed)
    allowed.put(history.blocked, False)
    if request.excluded is not None:
        allowed[request.excluded] = False
    if options.exclude and len(named := catalogue.positions.find(options.exclude)):
        allowed[allowed_of(named, allowed)] = False
    if options.without_event:
        allowed[_with_event(history, options.without_event)] = False
    if request.similar_to is not None:
        allowed[request.similar_to] = False
    return allowed


def pinned(catalogue: Catalogue, options: ListOptions, allowed: Mask) -> dict[int, int]:
    """By place from 0, the eligible pinned items. Of two at one place, the later moves down."""
    places: dict[int, int] = {}
    for pin in options.pins:
        for item in allowed_of(catalogue.positions.find([pin.item_id]), allowed).tolist():
            place = pin.position - 1
            while place in places:
                place += 1
            if place < options.k and item not in places.values():
                places[place] = item
    return places


def _only(positions: Ints, allowed: Mask) -> Mask:
    only = np.zeros_like(allowed)
    only[positions] = allowed[positions]
    return only


def _with_event(history: History, kinds: Sequence[str]) -> Ints:
    """An empty history may not know the site's own kinds."""
    return history.with_event(kinds) if len(history.events.items) else NO_POSITIONS
