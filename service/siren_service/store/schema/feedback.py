"""Users and what they did."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Table,
    Text,
    false,
    text,
)

from siren_service.store.schema.base import Id, Key, metadata

UNDATED = -(2**62)  # stands for a missing time where a column cannot be NULL

users = Table(
    "users",
    metadata,
    Column("key", Key, primary_key=True),
    Column("id", Id, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("writes", BigInteger, nullable=False, server_default="0"),
    # The revision at the last change that was not a posted event.
    Column("base_revision", BigInteger, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

# No foreign keys: they cost two look-ups a row, and the order of locks keeps them true.
ratings = Table(
    "ratings",
    metadata,
    Column("user_key", BigInteger, primary_key=True, autoincrement=False),
    Column("item_id", Id, primary_key=True),
    Column("rating", Double, nullable=False),
    Column("rated_at", BigInteger),
    sqlite_with_rowid=False,
)

# The next two let a rating that is sent again change nothing.
deleted_ratings = Table(
    "deleted_ratings",
    metadata,
    Column("user_key", BigInteger, primary_key=True, autoincrement=False),
    Column("item_id", Id, primary_key=True),
    Column("rated_at", BigInteger, nullable=False),  # or UNDATED
    sqlite_with_rowid=False,
)

# Ratings that came dated a little ahead, and were stored under their time of arrival.
early_ratings = Table(
    "early_ratings",
    metadata,
    Column("user_key", BigInteger, primary_key=True, autoincrement=False),
    Column("item_id", Id, primary_key=True),
    Column("rated_at", BigInteger, primary_key=True, autoincrement=False),  # as it was sent
    Column("rating", Double, primary_key=True),
    sqlite_with_rowid=False,
)

events = Table(
    "events",
    metadata,
    Column("user_key", BigInteger, primary_key=True, autoincrement=False),
    Column("occurred_at", BigInteger, primary_key=True, autoincrement=False),  # or UNDATED
    Column("item_id", Id, primary_key=True),
    Column("kind", Id, primary_key=True),
    Column("event_id", Id, primary_key=True, server_default=""),
    Column("count", Double, nullable=False, server_default="1"),
    Column("value", Double),
    Column("list_id", Text),
    # A deleted event keeps its row, so that sending it again changes nothing.
    Column("deleted", Boolean, nullable=False, server_default=false()),
    Index(
        "events_by_id",
        "user_key",
        "event_id",
        unique=True,
        postgresql_where=text("event_id <> ''"),
        sqlite_where=text("event_id <> ''"),
    ),
    sqlite_with_rowid=False,
)

# Lists are made from these sums over the events that are not deleted.
event_totals = Table(
    "event_totals",
    metadata,
    Column("user_key", BigInteger, primary_key=True, autoincrement=False),
    Column("item_id", Id, primary_key=True),
    Column("kind", Id, primary_key=True),
    Column("occurrences", BigInteger, nullable=False),
    Column("count", Double, nullable=False),
    Column("last_at", BigInteger, nullable=False),  # or UNDATED
    # When a posted event last changed the row, so that a worker can read only what is new.
    Column("posted_at", BigInteger),
    Index(
        "event_totals_by_post",
        "user_key",
        "posted_at",
        postgresql_where=text("posted_at IS NOT NULL"),
        sqlite_where=text("posted_at IS NOT NULL"),
    ),
    sqlite_with_rowid=False,
)

# The site's own kinds that were ever stored, which keep a meaning if SIREN_EVENTS drops them.
event_kinds = Table(
    "event_kinds",
    metadata,
    Column("name", Id, primary_key=True),
    Column("base", Text, nullable=False),
)

# What erased users had added to the count of writes, which must never fall.
erased_writes = Table("erased_writes", metadata, Column("writes", BigInteger, nullable=False))
