"""Events, live counts and deleted ratings."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _number(name: str, default: str | None = None) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default=default)


def _id(name: str, default: str | None = None) -> sa.Column[str]:
    return sa.Column(name, Id, nullable=False, server_default=default)


def _by_user(name: str, key: list[sa.Column[Any]], *others: sa.Column[Any]) -> None:
    primary = sa.PrimaryKeyConstraint("user_key", *(column.name for column in key))
    op.create_table(name, _number("user_key"), *key, *others, primary, sqlite_with_rowid=False)


def _queue(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name, sa.Column("id", Key, primary_key=True), *columns, sqlite_autoincrement=True
    )


def _partial_index(name: str, table: str, column: str, where: str, *, unique: bool) -> None:
    op.create_index(
        name,
        table,
        ["user_key", column],
        unique=unique,
        postgresql_where=sa.text(where),
        sqlite_where=sa.text(where),
    )


def upgrade() -> None:
    op.add_column("users", _number("base_revision", "0"))
    op.create_table("erased_writes", _number("writes"))
    _by_user("deleted_ratings", [_id("item_id")], _number("rated_at"))
    _by_user(
        "early_ratings",
        [_id("item_id"), _number("rated_at"), sa.Column("rating", sa.Double, nullable=False)],
    )

    _by_user(
        "events",
        [_number("occurred_at"), _id("item_id"), _id("kind"), _id("event_id", "")],
        sa.Column("count", sa.Double, nullable=False, server_default="1"),
        sa.Column("value", sa.Double),
        sa.Column("list_id", sa.Text),
        sa.Column("deleted", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    _partial_index("events_by_id", "events", "event_id", "event_id <> ''", unique=True)
    _by_user(
        "event_totals",
        [_id("item_id"), _id("kind")],
        _number("occurrences"),
        sa.Column("count", sa.Double, nullable=False),
        _number("last_at"),
        sa.Column("posted_at", sa.BigInteger),
    )
    _partial_index(
        "event_totals_by_post", "event_totals", "posted_at", "posted_at IS NOT NULL", unique=False
    )
    op.create_table(
        "event_kinds",
        sa.Column("name", Id, primary_key=True),
        sa.Column("base", sa.Text, nullable=False),
    )

    _queue(
        "feedback_changes",
        _number("user_key"),
        _id("item_id"),
        _id("kind"),
        sa.Column("value", sa.Double),
        sa.Column("time", sa.BigInteger),
    )
    _queue("event_changes", _id("kind"), sa.Column("day", sa.BigInteger), _number("added"))
    _queue("recount_requests", _number("requested_at"))
    op.create_table(
        "counts_head",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(_number(name, "0") for name in ("serial", "revision", "counted_at")),
        sa.Column("meaning", sa.JSON),
        sa.Column("accounts", sa.LargeBinary),
        sa.Column("tally", sa.LargeBinary),
    )
    op.create_table(
        "counts_log",
        sa.Column("serial", sa.BigInteger, primary_key=True, autoincrement=False),
        _number("revision"),
        sa.Column("step", sa.LargeBinary),
    )
    op.create_table(
        "counts_checkpoint",
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("parts", sa.Integer, nullable=False),
        *map(_number, ("serial", "revision")),
        sa.Column("counts", sa.LargeBinary, nullable=False),
    )
    op.execute("INSERT INTO counts_head (id) VALUES (1)")
    # The counts are made from the ratings when they are first needed.
    op.drop_table("trending")
    op.drop_column("state", "trending_revision")
