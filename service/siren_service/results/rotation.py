"""What users were shown and ignored."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select

from siren_model.data.kinds import Kinds
from siren_service.store import impressions
from siren_service.store.schema.feedback import event_totals, users


def ignored_items(
    connection: Connection,
    user_ids: Sequence[str],
    since: int,
    kinds: Kinds,
    unwritten: Iterable[tuple[str, int, Sequence[str]]],
) -> dict[str, set[str]]:
    """An item was ignored if no positive event followed the last list that showed it.

    `unwritten` has the user, time and items of lists that may not be in the database yet.
    """
    last_shown: dict[str, dict[str, int]] = {user_id: {} for user_id in user_ids}
    lists = [*impressions.recent_lists(connection, user_ids, since), *unwritten]
    for user_id, shown_at, item_ids in sorted(lists, key=lambda each: each[1]):
        if shown_at >= since:
            last_shown[user_id] |= dict.fromkeys(item_ids, shown_at)
    positive = [name for name, level in zip(kinds.names, kinds.levels, strict=True) if level > 0]
    totals = event_totals.c
    events = select(users.c.id, totals.item_id, totals.last_at).where(
        users.c.id.in_(user_ids),
        totals.user_key == users.c.key,
        totals.kind.in_(positive),
        totals.last_at >= since,
    )
    for user_id, item_id, at in connection.execute(events):
        if impressions.latest_moment(at) >= last_shown[user_id].get(item_id, at):
            last_shown[user_id].pop(item_id, None)
    return {user_id: set(items) for user_id, items in last_shown.items()}
