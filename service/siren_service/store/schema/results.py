"""The lists that were shown, what they were credited with, and experiments."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)

from siren_service.store.schema.base import Id, Key, metadata

_HAS_USER, _IS_RATING = text("user_id IS NOT NULL"), text("kind = 'rating'")


def _group(*, primary_key: bool) -> list[Column[Any]]:
    """What results are added up by. A day is ISO text, and no placement or model is ''."""
    names = ("day", "placement", "model", "source")
    return [Column(name, Id, nullable=False, primary_key=primary_key) for name in names]


# Users are named by id and not by key, since someone who was only shown lists has no key.
impressions = Table(
    "impressions",
    metadata,
    Column("shown_at", BigInteger, primary_key=True, autoincrement=False),
    Column("writer", Integer, primary_key=True, autoincrement=False),
    Column("length", Integer, nullable=False),
    Column("new_items", Integer, nullable=False),
    Column("user_id", Id),
    *_group(primary_key=False),
    Column("items", Id, nullable=False),  # as `pack` in store/impressions.py writes them
    Index(
        "impressions_by_user",
        "user_id",
        "shown_at",
        postgresql_where=_HAS_USER,
        sqlite_where=_HAS_USER,
    ),
)

# Kept beside the totals so that they can be taken back from a list that was not shown.
credits = Table(
    "credits",
    metadata,
    Column("shown_at", BigInteger, nullable=False),
    Column("writer", Integer, nullable=False),
    Column("position", Integer, nullable=False),  # from 1; 0 if the item was not in the list
    Column("user_id", Id, nullable=False),
    Column("item_id", Id, nullable=False),
    Column("kind", Id, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("value", Double, nullable=False),
    Index("credits_by_list", "shown_at"),
    Index("credits_by_user", "user_id"),
    Index(
        "credits_once_for_a_rating",
        "shown_at",
        "writer",
        "item_id",
        unique=True,
        postgresql_where=_IS_RATING,
        sqlite_where=_IS_RATING,
    ),
)

daily_lists = Table(
    "daily_lists",
    metadata,
    *_group(primary_key=True),
    Column("length", Integer, primary_key=True, autoincrement=False),
    Column("lists", BigInteger, nullable=False),
    Column("new_items", BigInteger, nullable=False),
)

daily_credits = Table(
    "daily_credits",
    metadata,
    *_group(primary_key=True),
    Column("kind", Id, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("events", BigInteger, nullable=False),
    Column("value", Double, nullable=False),
)

# Each batch of lists adds a row, and a group's rows are merged into one soon afterwards.
daily_items = Table(
    "daily_items",
    metadata,
    *_group(primary_key=False),
    Column("sample", LargeBinary, nullable=False),  # see store/item_samples.py
    Index("daily_items_by_group", "day", "placement", "model", "source"),
)

daily_dropped = Table(
    "daily_dropped",
    metadata,
    Column("day", Id, primary_key=True),
    Column("lists", BigInteger, nullable=False),
)

# One row. Whoever changes totals or members locks it first, which rules out deadlocks.
results_state = Table(
    "results_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("simulated_until", BigInteger, nullable=False),
)

# The processes that hold lists in memory.
results_writers = Table(
    "results_writers",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("caught_up_to", BigInteger, nullable=False),  # it has written all its earlier lists
    Column("last_list", BigInteger, nullable=False),  # the `shown_at` of the last that it wrote
)

results_queue = Table(
    "results_queue",
    metadata,
    Column("id", Key, primary_key=True),
    Column("action", Text, nullable=False),
    Column("queued_at", BigInteger, nullable=False),
    Column("user_id", Id),
    Column("item_id", Id),
    Column("kind", Id),
    Column("at", BigInteger),
    Column("value", Double),
    Column("list_id", Text),
    Column("into_user_id", Id),
)

experiments = Table(
    "experiments",
    metadata,
    Column("number", Key, primary_key=True),
    Column("name", Id, nullable=False, unique=True),
    Column("goal", Text, nullable=False),
    Column("metric", Text, nullable=False),
    Column("placement", Id),
    Column("arms", JSON, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("stopped_at", BigInteger),
    Column("adopted", Text),
    Column("shapes_lists", Boolean, nullable=False),
    sqlite_autoincrement=True,
)

experiment_members = Table(
    "experiment_members",
    metadata,
    Column("experiment", BigInteger, primary_key=True, autoincrement=False),
    Column("user_id", Id, primary_key=True),
    Column("arm", Integer, nullable=False),
    Column("joined_at", BigInteger, nullable=False),
    Column("events", BigInteger, nullable=False),  # of the goal's kind, since joining
    Column("value", Double, nullable=False),
    sqlite_with_rowid=False,
)
