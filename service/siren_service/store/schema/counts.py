"""The live counts, and the changes that are yet to enter them."""

from sqlalchemy import JSON, BigInteger, Column, Double, Integer, LargeBinary, Table

from siren_service.store.schema.base import Id, Key, metadata

# A rating or an event total as it was before a write changed it.
changes = Table(
    "feedback_changes",
    metadata,
    Column("id", Key, primary_key=True),
    Column("user_key", BigInteger, nullable=False),
    Column("item_id", Id, nullable=False),
    Column("kind", Id, nullable=False),  # "rating", or a kind of event
    Column("value", Double),  # NULL if there was no such row
    Column("time", BigInteger),
    sqlite_autoincrement=True,
)

event_changes = Table(
    "event_changes",
    metadata,
    Column("id", Key, primary_key=True),
    Column("kind", Id, nullable=False),
    Column("day", BigInteger),
    Column("added", BigInteger, nullable=False),  # events; negative for deleted ones
    sqlite_autoincrement=True,
)

# Writes too large to note row by row.
recount_requests = Table(
    "recount_requests",
    metadata,
    Column("id", Key, primary_key=True),
    Column("requested_at", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

# One row, which says how far the counts have got.
counts_head = Table(
    "counts_head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("serial", BigInteger, nullable=False, server_default="0"),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("counted_at", BigInteger, nullable=False, server_default="0"),
    Column("meaning", JSON),  # what counted as a like; NULL until the first count
    Column("accounts", LargeBinary),
    Column("tally", LargeBinary),
)

counts_log = Table(
    "counts_log",
    metadata,
    Column("serial", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("step", LargeBinary),  # what changed since the serial before; NULL after a recount
)

# All the counts at one serial of the log, in parts that are each quick to read.
counts_checkpoint = Table(
    "counts_checkpoint",
    metadata,
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("parts", Integer, nullable=False),
    Column("serial", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("counts", LargeBinary, nullable=False),
)
