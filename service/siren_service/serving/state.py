"""One model version, with all that a worker keeps in terms of its item positions."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from typing import NamedTuple

from siren_model.data.scale import Scale
from siren_model.ranking.scorer import Scorer
from siren_service.errors import Unavailable
from siren_service.serving.catalogue import CatalogueReplaced, LiveCatalogue
from siren_service.serving.popularity import LiveCounts
from siren_service.serving.profiles import UNKNOWN_USER, Profile, Profiles
from siren_service.settings import ServiceSettings
from siren_service.store.async_database import AsyncDatabase


class View(NamedTuple):
    """Who a request is for. With the database down, every user is unknown."""

    profiles: Mapping[str, Profile]
    degraded: bool


class ServingState:
    def __init__(
        self,
        database: AsyncDatabase,
        settings: ServiceSettings,
        version: str | None,
        scorer: Scorer,
        catalogue: LiveCatalogue,
        scale: Scale,
    ) -> None:
        self.version, self.scorer, self.catalogue = version, scorer, catalogue
        self.scale, self.profiles = scale, Profiles(database, settings, scorer, scale)
        self.counts = LiveCounts(database, scorer)
        # Begins its lists' cache keys.
        self.key = ":".join(map(str, (version, settings.new_item_share, *astuple(scale)))).encode()

    async def view(self, user_ids: Iterable[str]) -> View:
        """These users as they are now. Afterwards the catalogue is at least as new."""
        user_ids = set(user_ids)
        try:
            catalogue_revision, profiles = await self.profiles.read(user_ids)
            await self.catalogue.catch_up(catalogue_revision)
        except Unavailable, CatalogueReplaced:  # after a restore the worker soon has a new state
            return View(dict.fromkeys(user_ids, UNKNOWN_USER), degraded=True)
        return View(profiles, degraded=False)
