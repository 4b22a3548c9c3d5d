"""Work for the results that has to wait until every worker has written its lists.

A click, an erasure or a merge can reach the database while the list that it concerns is still in
another worker's memory. So each is queued, in the transaction that causes it, and is taken once
every writer has caught up with it. Taking a job deletes it and no cursor is kept, so a job that
commits late is not lost.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection

from siren_service.store.sql import MICROSECONDS, execute, execute_with_rows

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


def queue_feedback(connection: Connection, rows: Sequence[NewFeedback]) -> None:
    """Ratings and events that this transaction stores, to be credited to lists."""
    if not rows:
        return
    names = ("user_id text", "item_id text", "kind text", "at bigint", "money float8", "list text")
    execute_with_rows(
        connection,
        """INSERT INTO results_queue (action, queued_at, user_id, item_id, kind, at, value, list_id)
           SELECT 'feedback', {clock}, user_id, item_id, kind, at, money, list FROM {given}""",
        dict(zip(names, zip(*rows, strict=True), strict=True)),
    )


def queue_not_shown(connection: Connection, list_id: str) -> None:
    _queue(connection, "not_shown", list_id=list_id)


def merge_results(connection: Connection, from_id: str, into_id: str) -> None:
    _queue(connection, "merge", user_id=from_id, into_user_id=into_id)


def erase_results(connection: Connection, user_id: str) -> bool:
    """Erase now, and again when no worker holds a list from before. Says if anything was stored."""
    lock_results(connection)
    execute(
        connection,
        "DELETE FROM results_queue WHERE action = 'feedback' AND user_id = :id",
        id=user_id,
    )
    now = _queue(connection, "erase", user_id=user_id)
    return forget_user(connection, user_id, now)


def forget_user(connection: Connection, user_id: str, until: int) -> bool:
    """The daily totals stay, since they name nobody."""
    statements = (
        "DELETE FROM impressions WHERE user_id = :id AND shown_at <= :until",
        "DELETE FROM credits WHERE user_id = :id AND at <= :until",
        """DELETE FROM experiment_members WHERE user_id = :id AND joined_at <= :until
           AND experiment IN (SELECT number FROM experiments)""",
    )
    return sum(execute(connection, sql, id=user_id, until=until).rowcount for sql in statements) > 0


def horizon(connection: Connection) -> int | None:
    """Older feedback can count for no list and no experiment. None if no feedback can."""
    oldest: int | None = execute(
        connection,
        """SELECT min(at) FROM (
               SELECT min(shown_at) AS at FROM impressions
               UNION ALL SELECT min(started_at) FROM experiments) AS times""",
    ).scalar()
    return oldest


def lock_results(connection: Connection) -> None:
    execute(connection, "UPDATE results_state SET id = 1")


def has_jobs(connection: Connection) -> bool:
    return execute(connection, "SELECT min(id) FROM results_queue").scalar() is not None


def take_due_jobs(connection: Connection, limit: int) -> list[Job]:
    """The oldest first. Call with the results locked."""
    rows = execute(
        connection,
        f"""DELETE FROM results_queue
            WHERE id IN (SELECT id FROM results_queue ORDER BY id LIMIT :limit) AND queued_at <= (
                SELECT coalesce(min(caught_up_to), {{clock}}) FROM results_writers
                WHERE caught_up_to > {{clock}} - :silence)
            RETURNING {", ".join(Job._fields)}""",
        limit=limit,
        silence=SILENCE,
    )
    return sorted(map(Job._make, rows))


def last_list_of(connection: Connection, writer: int) -> int:
    sql = "SELECT last_list FROM results_writers WHERE id = :writer"
    return execute(connection, sql, writer=writer).scalar() or 0


def note_progress(connection: Connection, writer: int, caught_up_to: int, last_list: int) -> None:
    execute(
        connection,
        """INSERT INTO results_writers (id, caught_up_to, last_list) VALUES (:writer, :time, :last)
           ON CONFLICT (id) DO UPDATE SET caught_up_to = :time, last_list = :last""",
        writer=writer,
        time=caught_up_to,
        last=last_list,
    )


def remove_writer(connection: Connection, writer: int) -> None:
    """And with it those that were killed a day or more ago."""
    execute(
        connection,
        "DELETE FROM results_writers WHERE id = :writer OR caught_up_to < {clock} - :day",
        writer=writer,
        day=86_400 * MICROSECONDS,
    )


def _queue(connection: Connection, action: Action, **fields: Any) -> int:
    queued_at: int = execute(
        connection,
        """INSERT INTO results_queue (action, queued_at, user_id, list_id, into_user_id)
           VALUES (:action, {clock}, :user_id, :list_id, :into_user_id) RETURNING queued_at""",
        action=action,
        **dict.fromkeys(("user_id", "list_id", "into_user_id")) | fields,
    ).scalar_one()
    return queued_at
