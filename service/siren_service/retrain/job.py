"""One retrain: stored ratings, signed graph, training, gate, bundle, swap."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from siren_model.bundle.model import Model
from siren_model.bundle.parent import Parent, as_parent
from siren_model.data.interactions import Interactions
from siren_model.data.scale import Scale
from siren_model.errors import BundleError, SirenError
from siren_model.fitting import train_in_child
from siren_model.settings import Settings
from siren_service import RELEASE
from siren_service.errors import Conflict
from siren_service.logs import log
from siren_service.retrain.bundles import Bundles
from siren_service.retrain.gate import objection
from siren_service.settings import ServiceSettings
from siren_service.store import runs
from siren_service.store.database import Database
from siren_service.store.snapshot import read_snapshot
from siren_service.store.state import lock_state, read_state
from siren_service.store.statistics import read_activity


def scale_basis(settings: ServiceSettings, stored: Scale | None) -> str:
    """The start of a run's basis, by which the scheduler sees that the scale was corrected."""
    return _digest(stored, settings.scale, settings.like_above)


@dataclass(frozen=True, kw_only=True)
class Retrain:
    database: Database
    settings: ServiceSettings
    training: Settings
    trigger: str = "command"
    force: bool = False  # train even if nothing has changed
    cold: bool = False  # from scratch, even if the active model could be the start
    override: bool = False  # publish even if the gate objects
    lead: bool = False  # as rank 0 under torchrun

    def run(self) -> runs.Run:
        """Records the run whatever becomes of it, and raises what made it fail."""
        with self.database.retrain_lock():
            started = time.monotonic()
            with self.database.write() as connection:
                version = runs.start_run(
                    connection, trigger=self.trigger, recipe=self.training.recipe
                )
            self._prune()  # a killed run's files may be what filled the disk
            try:
                self._finish(version, started, **self._attempt(version))
            except BaseException as error:
                reason = str(error) if isinstance(error, SirenError | OSError) else repr(error)
                with suppress(SirenError):
                    self._finish(version, started, outcome="failed", reason=reason)
                raise
            finally:
                self._prune()
        with self.database.read() as connection:
            return runs.get_run(connection, version)

    def _attempt(self, version: str) -> dict[str, Any]:
        bundles = Bundles(self.settings)
        with self.database.read() as connection:
            activity, active_run = read_activity(connection), runs.active_run(connection)
            basis = scale_basis(self.settings, read_state(connection).scale) + _digest(
                RELEASE, self.training, activity
            )
            with self.database.write() as writer:
                runs.update_run(writer, version, basis=basis, writes=activity.writes)
            active = bundles.loadable(active_run.version if active_run else None)
            if (
                active
                and active_run
                and active_run.basis == basis
                and not (self.force or self.cold)
            ):
                return {"outcome": "skipped", "reason": "ratings and settings are unchanged"}
            ratings, user_keys = read_snapshot(connection, self.settings)
        ratings = replace(ratings, user_ids=user_keys)
        may_be_warm = not (self.cold or self.lead)
        if active and may_be_warm and (parent := as_parent(active, ratings, self.training)):
            facts = self._candidate(version, ratings, active, parent)
            if facts["outcome"] != "refused":
                return facts
            bundles.delete([version], remote=True)  # the shortcut may be what is at fault
        return self._candidate(version, ratings, active, None)

    def _candidate(
        self, version: str, ratings: Interactions, active: Model | None, parent: Parent | None
    ) -> dict[str, Any]:
        bundles = Bundles(self.settings)
        fitted = train_in_child(
            ratings,
            self.training,
            parent=parent,
            lead=self.lead,
            progress=self.trigger == "command",
        )
        try:
            candidate = Model.from_fitted(fitted, ratings, self.training)
        except BundleError as error:
            return {"outcome": "refused", "reason": str(error)}
        bundles.save(version, candidate)
        # Judge what workers will load, not what is in memory.
        against = objection(bundles.load(version), active)
        facts = {"summary": candidate.bundle.manifest, "has_bundle": True}
        if against and not self.override:
            return facts | {"outcome": "refused", "reason": against}
        reason = f"the gate was overridden: {against}" if against else "passed the gate"
        return facts | {"outcome": "published", "reason": reason, "replaces_lost": not active}

    def _finish(
        self, version: str, started: float, replaces_lost: bool = False, **facts: Any
    ) -> None:
        with self.database.write() as connection:
            held = lock_state(connection).held and not replaces_lost
            if runs.get_run(connection, version).outcome != "running":
                raise Conflict("the database restarted, and another retrain took over")
            if facts["outcome"] == "published" and held:
                facts |= {"outcome": "held", "reason": "an operator is holding the active model"}
            runs.update_run(connection, version, seconds=time.monotonic() - started, **facts)
            if facts["outcome"] == "published":
                runs.activate(connection, version, hold=False)

    def _prune(self) -> None:
        bundles = Bundles(self.settings)
        try:
            present = bundles.versions(remote=True)
            with self.database.write() as connection:
                runs.retire_old_bundles(connection, self.settings.keep_models)
                unwanted = runs.discarded(connection, present)
            bundles.delete(unwanted, remote=True)
        except SirenError as error:
            log.warning("old bundles stay until the next run: %s", error)


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
