"""One list on its way through a worker: its settled options, its cache key, and `rank`'s input."""

import time
from dataclasses import dataclass, field

from siren_model.data.history import History
from siren_model.ranking.attributes import CATEGORIES
from siren_model.ranking.request import Request, SourceName
from siren_service.results.assignment import Assignment
from siren_service.serving.options import SavedOptions
from siren_service.serving.profiles import Profile
from siren_service.serving.requests import Listing, ListRequest
from siren_service.serving.state import ServingState, View

SHORT_LIST, SHORT_HISTORY, SHORT_FILTER = 100, 2_500, 200  # items, items, characters
TITLED = frozenset(("title", CATEGORIES))


@dataclass(slots=True, eq=False)
class Job:
    request: ListRequest
    arm: Assignment | None
    state: ServingState
    # Set by `settle`.
    profile: Profile = field(init=False)
    degraded: bool = field(init=False)
    options: SavedOptions = field(init=False)
    source: SourceName = field(init=False)
    key: bytes = field(init=False)  # empty for a list that is not to be cached
    listing: Listing | None = None  # from a cache, or from `rank`

    def settle(self, view: View) -> None:
        """Apply the arm and the placement, which is as current as the view."""
        request, arm, given = self.request, self.arm, self.request.options
        self.profile, self.degraded = view.profiles[request.user_id], view.degraded
        self.options = given
        if name := (arm and arm.placement) or given.placement:
            self.options = given.on_top_of(self.state.catalogue.placements.get(name))
        is_held_out = ((arm and arm.source) or self.options.source) == "trending"
        self.source = "trending" if is_held_out else request.source
        self.key = self.current_key()

    @property
    def leans(self) -> bool:
        """Whether a similar or trending list is reordered towards the user's taste."""
        request = self.request
        return bool(request.user_id) and self.source == request.source != "personal"

    @property
    def is_plain(self) -> bool:
        """Whether it is sure to be quick, and needs nothing more from the database."""
        options = self.options
        return (
            options.k <= SHORT_LIST
            and len(self.profile.history.items) + len(options.exclude) <= SHORT_HISTORY
            and len(options.filter or "") <= SHORT_FILTER
            and not (options.boosts or options.max_per or options.interests or options.diversity)
            and not (self._is_unique or self.request.item_id)
        )

    @property
    def _is_unique(self) -> bool:
        request = self.request
        return bool(self.options.rotate or request.trial or request.candidates is not None)

    def current_key(self) -> bytes:
        """Names all that the list depends on. Of the catalogue, that is only what it reads."""
        request, options, state = self.request, self.options, self.state
        if self.degraded or self._is_unique:
            return b""
        read = options.attributes | TITLED if options.titles else options.attributes
        return b"%b:%b:%x:%x:%x:%x:%b:%a:%d:%a" % (
            state.key,
            state.catalogue.revision_of(read),
            state.counts.revision,
            int(time.time()) // 60 if options.reads_clock else 0,
            self.profile.key,
            self.profile.revision,
            options.digest,
            self.source,
            self.leans,
            request.item_id,
        )

    def to_rank(self, history: History | None = None) -> Request:
        return Request(
            self.options,
            history or self.profile.history,
            str(self.profile.key),
            trending=self.source == "trending",
            lean=self.leans,
        )
