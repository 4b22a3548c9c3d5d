"""Works through the queue: credits feedback to lists, and counts experiments' goals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection

from siren_model.data.feedback import sentiment
from siren_service.settings import ServiceSettings
from siren_service.store import daily_totals, experiments, impressions, results_queue
from siren_service.store.database import Database
from siren_service.store.impressions import Credit, Impression, ListKey
from siren_service.store.results_queue import Job
from siren_service.store.scale import scale_in_force
from siren_service.store.sql import MICROSECONDS

JOBS_PER_STEP = 500
USERS_PER_STEP = 20  # merged or erased, which takes several statements each
LIKED_RATING = "rating:like"  # a goal


class _Feedback(NamedTuple):
    user_id: str
    item_id: str
    kind: str
    at: int
    value: float
    named: ListKey | None = None


def work_on_queue(connection: Connection, settings: ServiceSettings) -> int:
    """One step, in the order of arrival. Returns how many jobs it did."""
    window = int(settings.attribution_hours * 3600 * MICROSECONDS)
    results_queue.lock_results(connection)
    jobs = results_queue.take_due_jobs(connection, JOBS_PER_STEP, USERS_PER_STEP)
    for moves_users, together in groupby(jobs, lambda job: job.moves_user):
        run = list(together)
        if moves_users:
            _move_users(connection, run)
            continue
        unshown = (impressions.list_key(job.list_id) for job in run if job.action == "not_shown")
        freed = _take_back(connection, list(filter(None, unshown)))
        new = [job for job in run if job.action == "feedback"]
        _credit(connection, [*freed, *map(_feedback, new)], window)
        if new:
            _count_goals(connection, new, settings)
    return len(jobs)


def catch_up(database: Database, settings: ServiceSettings) -> None:
    """For a command: do the jobs that are due. A busy site's newer ones are left to its workers."""
    with database.read() as connection:
        waiting = results_queue.count_jobs(connection)
    while waiting > 0:
        with database.write() as connection:
            done = work_on_queue(connection, settings)
        waiting = waiting - done if done else 0


def _feedback(job: Job) -> _Feedback:
    at = min(impressions.latest_moment(job.at), job.queued_at)
    value = 0.0 if job.kind == "rating" else job.value or 0.0
    named = impressions.list_key(job.list_id)
    return _Feedback(job.user_id, job.item_id, job.kind, at, value, named)


def _credit(connection: Connection, feedback: Sequence[_Feedback], window: int) -> None:
    lists = impressions.get_impressions(connection, (each.named for each in feedback if each.named))
    found = [(each, each.named) for each in feedback if each.named in lists]
    unnamed = [each for each in feedback if each.named not in lists]
    wanted = [(each.user_id, each.item_id, each.at) for each in unnamed]
    latest = impressions.latest_lists(connection, wanted, window)
    lists |= impressions.get_impressions(connection, filter(None, latest))
    credits = []
    for each, key in (*found, *zip(unnamed, latest, strict=True)):
        if key is not None:
            shown = lists[key].item_ids
            position = shown.index(each.item_id) + 1 if each.item_id in shown else 0
            credits.append(
                Credit(*key, position, each.user_id, each.item_id, each.kind, each.at, each.value)
            )
    _count_credits(connection, impressions.add_credits(connection, credits), lists, sign=1)


def _count_goals(connection: Connection, jobs: Sequence[Job], settings: ServiceSettings) -> None:
    # A stopped experiment still takes events that are dated before its stop.
    for experiment in experiments.open_at(connection, min(job.at for job in jobs)):
        goals = [
            _feedback(job)
            for job in _with_goal(connection, jobs, experiment.goal, settings)
            if job.at <= (experiment.stopped_at or job.at)
        ]
        counted = [(goal.user_id, goal.at, goal.value) for goal in goals]
        experiments.count_goals(connection, experiment.number, counted)


def _with_goal(
    connection: Connection, jobs: Iterable[Job], goal: str, settings: ServiceSettings
) -> list[Job]:
    if goal != LIKED_RATING:
        return [job for job in jobs if job.kind == goal]
    ratings = [job for job in jobs if job.kind == "rating"]
    if not ratings:
        return []
    values = {job.value or 0.0 for job in ratings}
    scale = scale_in_force(connection, settings)
    liked = {value for value in values if scale and sentiment(value, scale) == "like"}
    return [job for job in ratings if job.value in liked]


def _move_users(connection: Connection, jobs: Iterable[Job]) -> None:
    for job in jobs:
        if job.action == "erase":
            results_queue.forget_user(connection, job.user_id, job.queued_at)
        elif job.user_id != job.into_user_id:
            impressions.move_impressions(connection, job.user_id, job.into_user_id)
            experiments.merge_members(connection, job.user_id, job.into_user_id)


def _take_back(connection: Connection, keys: Sequence[ListKey]) -> list[_Feedback]:
    """Returns the lists' feedback, for the lists that would have had it otherwise."""
    if not keys:
        return []
    lists, credits = impressions.remove_impressions(connection, keys)
    by_group = defaultdict(list)
    for each in lists.values():
        by_group[each.group].append(each[:5])
    for group, together in by_group.items():
        daily_totals.count_lists(connection, group, together, sign=-1)
    _count_credits(connection, credits, lists, sign=-1)
    return [_Feedback(c.user_id, c.item_id, c.kind, c.at, c.value) for c in credits]


def _count_credits(
    connection: Connection,
    credits: Iterable[Credit],
    lists: Mapping[ListKey, Impression],
    sign: int,
) -> None:
    grouped = ((lists[each.shown_at, each.writer].group, each) for each in credits)
    daily_totals.count_credits(connection, grouped, sign)
