"""One retrain: stored ratings and events, training, gate, bundle, swap."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from siren_model.bundle.fitted import Parent
from siren_model.bundle.model import Model
from siren_model.bundle.parent import as_parent
from siren_model.data.interactions import Interactions
from siren_model.data.scale import Scale
from siren_model.errors import BundleError, SirenError
from siren_model.fitting import head_start, train_in_child
from siren_model.settings import Settings
from siren_service import RELEASE
from siren_service.errors import Conflict
from siren_service.logs import log
from siren_service.retrain.bundles import Bundles
from siren_service.retrain.gate import Incumbent, objection
from siren_service.retrain.lock import retrain_lock
from siren_service.retrain.report import OVERRIDDEN
from siren_service.settings import ServiceSettings
from siren_service.store import arm_models, runs
from siren_service.store.catalogue import count_text_changes
from siren_service.store.database import Database
from siren_service.store.retention import expire_events
from siren_service.store.scale import settle_scale
from siren_service.store.snapshot import read_snapshot
from siren_service.store.sql import MICROSECONDS
from siren_service.store.state import lock_state, read_state
from siren_service.store.statistics import read_activity


class Stopped(SirenError):
    """The process was asked to end."""


class _Plan(NamedTuple):
    """A run that has been recorded, and what it is to train."""

    version: str
    arm: str | None
    options: list[str]  # on top of SIREN_RECIPE and SIREN_OPTIONS
    adopted: runs.Overrides | None  # the active model's, when the run began


def scale_fingerprint(settings: ServiceSettings, stored: Scale | None) -> str:
    """The start of a run's fingerprint, by which the scheduler sees a corrected scale."""
    return _digest(stored, settings.scale, settings.like_above)


@dataclass(frozen=True, kw_only=True)
class Retrain:
    database: Database
    settings: ServiceSettings
    options: Sequence[str] = ()  # training settings for the site's model, this once
    trigger: str = "command"
    force: bool = False  # train even if nothing has changed
    cold: bool = False  # from scratch, even if the active model could be the start
    override: bool = False  # publish the site's model even if the gate objects
    lead: bool = False  # as rank 0 under torchrun

    def run(self) -> runs.Run:
        """The site's run, once the arms' are done too."""
        site, *_ = self.each_run()
        return site

    def each_run(self) -> Iterator[runs.Run]:
        """The site's run, and then each arm's. Raises what made the site's fail."""
        with retrain_lock(self.database):
            with self.database.write() as connection:
                plan = self._start(connection, None, self.options)
            yield self._run(plan)
            with self.database.read() as connection:
                arms = list(arm_models.arm_options(connection))
            for arm in arms:
                with self.database.write() as connection:
                    lock_state(connection)
                    options = arm_models.arm_options(connection).get(arm)
                    if options is None:  # its experiment was stopped meanwhile
                        continue
                    plan = self._start(connection, arm, options)
                yield replace(self, override=False, lead=False)._run(plan)

    def _run(self, plan: _Plan) -> runs.Run:
        """Records the run whatever becomes of it."""
        started = time.monotonic()
        try:
            self._prune()  # a killed run's files may be what filled the disk
            with ExitStack() as cleanup:
                facts = self._attempt(plan, cleanup)
            self._finish(plan, started, **facts)
        except BaseException as error:
            reason = str(error) if isinstance(error, SirenError | OSError) else repr(error)
            with suppress(SirenError):
                self._finish(plan, started, outcome="failed", reason=reason)
            if not plan.arm or isinstance(error, Stopped) or not isinstance(error, SirenError):
                raise
        finally:
            self._prune()
        with self.database.read() as connection:
            return runs.get_run(connection, plan.version)

    def _start(self, connection: Connection, arm: str | None, own: Sequence[str]) -> _Plan:
        configured = f"{self.settings.recipe} {self.settings.options}"
        adopted = _adopted(connection)
        inherited = adopted["options"] if adopted and adopted["over"] in (configured, None) else []
        options = [*inherited, *own]
        lasting = options if arm else inherited
        named = dict(option.partition("=")[::2] for option in options)
        version = runs.start_run(
            connection,
            trigger=self.trigger,
            recipe=named.get("recipe", self.settings.recipe),
            arm=arm,
            overrides={"options": lasting, "over": configured} if lasting else None,
        )
        return _Plan(version, arm, options, adopted)

    def _attempt(self, plan: _Plan, cleanup: ExitStack) -> dict[str, Any]:
        """Returns what to record of the run."""
        training = self.settings.training(None, plan.options)
        expire_events(self.database, self.settings)
        settle_scale(self.database, self.settings)
        with self.database.read() as connection:
            fingerprint = self._record_inputs(connection, plan.version, training)
            active_run, now = _active_run(connection, plan.arm), read_state(connection).now
            active = self._bundles.loadable(active_run.version if active_run else None)
            incumbent = None
            if active and active_run:
                if active_run.fingerprint == fingerprint and not (self.force or self.cold):
                    return {"outcome": "skipped", "reason": "the data and settings are unchanged"}
                incumbent = Incumbent(active, age=(now - active_run.started_at) / MICROSECONDS)
            if not self.lead:
                cleanup.enter_context(head_start())
            data, user_keys = read_snapshot(connection, self.settings)
        data = replace(data, user_ids=user_keys)
        candidate = partial(self._candidate, plan.version, data, training, incumbent)
        may_be_warm = not (self.cold or self.lead)
        if active and may_be_warm and (parent := as_parent(active, data, training)):
            facts = candidate(parent)
            if facts["outcome"] != "refused":
                return facts
            self._bundles.delete([plan.version], remote=True)  # the warm start may be at fault
        return candidate(None)

    def _record_inputs(self, connection: Connection, version: str, training: Settings) -> str:
        """Notes how far the data have come, and returns the run's fingerprint."""
        activity, text_changes = read_activity(connection), count_text_changes(connection)
        fingerprint = scale_fingerprint(self.settings, read_state(connection).scale) + _digest(
            RELEASE, training, self.settings.events, activity, text_changes
        )
        with self.database.write() as writer:
            runs.update_run(
                writer,
                version,
                fingerprint=fingerprint,
                writes=activity.writes,
                text_changes=text_changes,
            )
        return fingerprint

    def _candidate(
        self,
        version: str,
        data: Interactions,
        training: Settings,
        incumbent: Incumbent | None,
        parent: Parent | None,
    ) -> dict[str, Any]:
        progress = self.trigger == "command"
        fitted = train_in_child(data, training, parent=parent, lead=self.lead, progress=progress)
        try:
            candidate = Model.from_fitted(fitted, data, training)
        except BundleError as error:
            return {"outcome": "refused", "reason": str(error)}
        candidate.bundle.manifest["internal_user_ids"] = True
        self._bundles.save(version, candidate)

        def train_again(fewer: Interactions) -> Model:
            again = train_in_child(fewer, training, parent=None, progress=progress)
            return Model.from_fitted(again, fewer, training)

        # Judge what workers will load, not what is in memory. A warm start is tried again cold.
        loaded = self._bundles.load(version)
        against = objection(loaded, data, incumbent, None if parent else train_again)
        facts = {"summary": candidate.bundle.manifest, "has_bundle": True}
        if against and not self.override:
            return facts | {"outcome": "refused", "reason": against}
        reason = f"{OVERRIDDEN}: {against}" if against else "passed the gate"
        return facts | {"outcome": "published", "reason": reason, "replaces_lost": not incumbent}

    def _finish(
        self, plan: _Plan, started: float, replaces_lost: bool = False, **facts: Any
    ) -> None:
        with self.database.write() as connection:
            state = lock_state(connection)
            if runs.get_run(connection, plan.version).outcome != "running":
                raise Conflict("the run lost its connection to the database, and was given up")
            if facts["outcome"] == "published" and not plan.arm:
                if state.held and not replaces_lost:
                    facts.update(outcome="held", reason="an operator is holding the active model")
                elif _adopted(connection) != plan.adopted:
                    facts.update(
                        outcome="held", reason="an operator changed the settings meanwhile"
                    )
            facts.update(seconds=time.monotonic() - started, finished_at=state.now)
            runs.update_run(connection, plan.version, **facts)
            if facts["outcome"] == "published" and plan.arm:
                arm_models.publish_arm_model(connection, plan.arm, plan.version)
            elif facts["outcome"] == "published":
                runs.activate(connection, plan.version, hold=False)

    def _prune(self) -> None:
        try:
            present = self._bundles.versions(remote=True)
            with self.database.write() as connection:
                retired = runs.retire_old_bundles(connection, self.settings.keep_models)
                unwanted = runs.discarded(connection, [*present, *retired])
            self._bundles.delete(unwanted, remote=True)
        except (SirenError, OSError) as error:
            log.warning("old bundles could not be deleted, and stay until the next run: %s", error)

    @property
    def _bundles(self) -> Bundles:
        return Bundles(self.settings)


def _active_run(connection: Connection, arm: str | None) -> runs.Run | None:
    if arm is None:
        return runs.active_run(connection)
    version = arm_models.arm_versions(connection).get(arm)
    return runs.get_run(connection, version) if version else None


def _adopted(connection: Connection) -> runs.Overrides | None:
    active = runs.active_run(connection)
    return active.overrides if active else None


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
