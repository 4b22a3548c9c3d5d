"""Events are stored under their kind's name, and outlive a change of SIREN_EVENTS."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from siren_model.data.kinds import Kinds
from siren_service.store.schema.feedback import event_kinds
from siren_service.store.sql import upsert


def remember(connection: Connection, kinds: Kinds, names: Iterable[str]) -> None:
    """Call it before storing events of these kinds."""
    used = set(names)
    own = [(name, base) for name, base in sorted(kinds.added) if name in used]
    # Reading first spares each commit a lock on a row that all writers share.
    for name, base in sorted(set(own) - set(read_stored(connection).items())) if own else ():
        statement = upsert(connection, event_kinds).values(name=name, base=base)
        connection.execute(
            statement.on_conflict_do_update(index_elements=["name"], set_={"base": base})
        )


def read_stored(connection: Connection) -> dict[str, str]:
    """The site's own kinds that were ever stored, with the built-in kind that each started from."""
    return dict(connection.execute(select(event_kinds.c.name, event_kinds.c.base)).all())


def read_codes(connection: Connection, kinds: Kinds) -> dict[str, int]:
    """The code of every stored name. One that `kinds` lacks counts as the kind it started from."""
    dropped = {name: kinds.code(base) for name, base in read_stored(connection).items()}
    return dropped | {name: code for code, name in enumerate(kinds.names)}
