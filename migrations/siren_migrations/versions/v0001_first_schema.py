"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _from_zero(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


def _flag(name: str, default: bool = False) -> sa.Column[bool]:
    value = sa.true() if default else sa.false()
    return sa.Column(name, sa.Boolean, nullable=False, server_default=value)


def _text(name: str, default: str | None = None) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, server_default=default)


def upgrade() -> None:
    op.create_table(
        "state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *map(_from_zero, ("catalogue_revision", "catalogue_serial", "trending_revision")),
        sa.Column("active_model", sa.Text),
        _flag("held"),
        *(sa.Column(name, sa.Double) for name in ("scale_low", "scale_high", "like_above")),
    )
    op.create_table(
        "users",
        sa.Column("key", Key, primary_key=True),
        sa.Column("id", Id, nullable=False, unique=True),
        *map(_from_zero, ("revision", "writes")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "items",
        sa.Column("id", Id, primary_key=True),
        sa.Column("title", sa.Text),
        _text("categories", "[]"),
        _flag("available", True),
        _flag("deleted"),
        sa.Column("serial", sa.BigInteger),
    )
    edited = sa.text("serial IS NOT NULL")
    op.create_index(
        "items_by_serial", "items", ["serial", "id"], postgresql_where=edited, sqlite_where=edited
    )
    op.create_table(
        "ratings",
        sa.Column("user_key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("item_id", Id, primary_key=True),
        sa.Column("rating", sa.Double, nullable=False),
        sa.Column("rated_at", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "catalogue_log",
        sa.Column("serial", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "trending",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *map(_from_zero, ("revision", "due_at")),
        _text("basis", ""),
        *(sa.Column(name, sa.LargeBinary) for name in ("item_ids", "scores", "tally")),
    )
    op.create_table(
        "runs",
        sa.Column("number", Key, primary_key=True),
        sa.Column("version", sa.Text, nullable=False, unique=True),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("seconds", sa.Double),
        *map(_text, ("trigger", "recipe", "outcome")),
        _text("reason", ""),
        _text("basis", ""),
        _from_zero("writes"),
        sa.Column("summary", sa.JSON),
        _flag("has_bundle"),
        sa.Column("activated_at", sa.BigInteger),
    )
    op.execute("INSERT INTO state (id) VALUES (1)")
    op.execute("INSERT INTO trending (id) VALUES (1)")
