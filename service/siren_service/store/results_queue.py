"""Work for the results that has to wait until every worker has written its lists.

A click, an erasure or a merge can reach the database while the list that it concerns is still in
another worker's memory. So each is queued, in the transaction that causes it, and is taken once
every writer has caught up with it. Taking a job deletes it and no cursor is kept, so a job that
commits late is not lost.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Double,
    Text,
    delete,
    func,
    insert,
    literal,
    select,
    update,
)

from siren_service.store.schema.results import (
    credits,
    experiment_members,
    experiments,
    impressions,
    results_queue,
    results_state,
    results_writers,
)
from siren_service.store.sql import MICROSECONDS, clock, given, rows, upsert

SILENCE = 60 * MICROSECONDS  # after which a writer is taken for dead, and is not waited for

Action = Literal["feedback", "not_shown", "merge", "erase"]


class NewFeedback(NamedTuple):
    user_id: str
    item_id: str
    kind: str  # "rating", or a kind of event
    at: int
    value: float | None  # an event's money, or the rating itself
    list_id: str | None


class Job(NamedTuple):
    """The fields that its action has no use for are None."""

    id: int
    action: Action
    queued_at: int
    user_id: str
    item_id: str
    kind: str
    at: int
    value: float | None
    list_id: str | None
    into_user_id: str

    @property
    def moves_user(self) -> bool:
        return self.action in ("merge", "erase")


_new = given(user_id=Text, item_id=Text, kind=Text, at=BigInteger, value=Double, list_id=Text)
_QUEUE_FEEDBACK = insert(results_queue).from_select(
    ["action", "queued_at", *NewFeedback._fields], select(literal("feedback"), clock(), _new)
)


def queue_feedback(connection: Connection, feedback: Sequence[NewFeedback]) -> None:
    """Ratings and events that this transaction stores, to be credited to lists."""
    if feedback:
        connection.execute(_QUEUE_FEEDBACK, rows(feedback))


def queue_not_shown(connection: Connection, list_id: str) -> None:
    _queue(connection, "not_shown", list_id=list_id)


def merge_results(connection: Connection, from_id: str, into_id: str) -> None:
    _queue(connection, "merge", user_id=from_id, into_user_id=into_id)


def erase_results(connection: Connection, user_id: str) -> bool:
    """Erase now, and again when no worker holds a list from before. Says if anything was stored."""
    lock_results(connection)
    waiting = (results_queue.c.action == "feedback", results_queue.c.user_id == user_id)
    connection.execute(delete(results_queue).where(*waiting))
    return forget_user(connection, user_id, _queue(connection, "erase", user_id=user_id))


def forget_user(connection: Connection, user_id: str, until: int) -> bool:
    """The daily totals stay, since they name nobody."""
    members = experiment_members.c
    in_any = members.experiment.in_(select(experiments.c.number))  # lets it use the primary key
    statements = (
        delete(impressions).where(impressions.c.shown_at <= until),
        delete(credits).where(credits.c.at <= until),
        delete(experiment_members).where(in_any, members.joined_at <= until),
    )
    deleted = [connection.execute(each.filter_by(user_id=user_id)).rowcount for each in statements]
    return any(deleted)


def horizon(connection: Connection) -> int | None:
    """Older feedback can count for no list and no experiment. None if no feedback can."""
    columns = (impressions.c.shown_at, experiments.c.started_at)
    times = [connection.scalar(select(func.min(column))) for column in columns]
    return min(filter(None, times), default=None)


def lock_results(connection: Connection) -> None:
    connection.execute(update(results_state).values(id=1))


def has_jobs(connection: Connection) -> bool:
    return connection.scalar(select(func.min(results_queue.c.id))) is not None


def count_jobs(connection: Connection) -> int:
    return connection.scalars(select(func.count()).select_from(results_queue)).one()


def take_due_jobs(connection: Connection, limit: int, most_users: int) -> list[Job]:
    """The oldest first, with up to `most_users` merges and erasures. Lock the results before."""
    queue, caught_up_to = results_queue.c, results_writers.c.caught_up_to
    slowest = select(func.coalesce(func.min(caught_up_to), clock()))
    due_until = connection.scalars(slowest.where(caught_up_to > clock() - SILENCE)).one()
    jobs = []
    oldest = select(results_queue).order_by(queue.id).limit(limit)
    for job in map(Job._make, connection.execute(oldest).all()):
        if job.queued_at > due_until or not most_users:
            break
        jobs.append(job)
        if job.moves_user:
            most_users -= 1
    if jobs:
        connection.execute(delete(results_queue).where(queue.id.in_([job.id for job in jobs])))
    return jobs


def last_list_of(connection: Connection, writer: int) -> int:
    return connection.scalar(select(results_writers.c.last_list).filter_by(id=writer)) or 0


def note_progress(connection: Connection, writer: int, caught_up_to: int, last_list: int) -> None:
    progress = {"caught_up_to": caught_up_to, "last_list": last_list}
    new = upsert(connection, results_writers).values(id=writer, **progress)
    connection.execute(new.on_conflict_do_update(index_elements=["id"], set_=progress))


def remove_writer(connection: Connection, writer: int) -> None:
    """And with it those that were killed a day or more ago."""
    writers = results_writers.c
    long_dead = writers.caught_up_to < clock() - 86_400 * MICROSECONDS
    connection.execute(delete(results_writers).where((writers.id == writer) | long_dead))


def _queue(connection: Connection, action: Action, **fields: str) -> int:
    job = insert(results_queue).values(action=action, queued_at=clock(), **fields)
    queued_at: int = connection.execute(job.returning(results_queue.c.queued_at)).scalar_one()
    return queued_at
