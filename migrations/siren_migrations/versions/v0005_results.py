"""Impressions, daily totals and experiments."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
GROUP = ("day", "placement", "model", "source")


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _key(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name in names]


def _only(condition: str) -> dict[str, Any]:
    return {"postgresql_where": sa.text(condition), "sqlite_where": sa.text(condition)}


def upgrade() -> None:
    _log()
    _totals()
    _queue()
    _experiments()


def _log() -> None:
    op.create_table(
        "impressions",
        *_key(sa.BigInteger, "shown_at"),
        *_key(sa.Integer, "writer"),
        *_required(sa.Integer, "length", "new_items"),
        sa.Column("user_id", Id),
        *_required(Id, *GROUP, "items"),
    )
    has_user = _only("user_id IS NOT NULL")
    op.create_index("impressions_by_user", "impressions", ["user_id", "shown_at"], **has_user)
    op.create_table(
        "credits",
        *_required(sa.BigInteger, "shown_at"),
        *_required(sa.Integer, "writer", "position"),
        *_required(Id, "user_id", "item_id", "kind"),
        *_required(sa.BigInteger, "at"),
        *_required(sa.Double, "value"),
    )
    op.create_index("credits_by_list", "credits", ["shown_at"])
    op.create_index("credits_by_user", "credits", ["user_id"])
    op.create_index(
        "credits_once_for_a_rating",
        "credits",
        ["shown_at", "writer", "item_id"],
        unique=True,
        **_only("kind = 'rating'"),
    )


def _totals() -> None:
    op.create_table(
        "daily_lists",
        *_key(Id, *GROUP),
        *_key(sa.Integer, "length"),
        *_required(sa.BigInteger, "lists", "new_items"),
    )
    op.create_table(
        "daily_credits",
        *_key(Id, *GROUP, "kind"),
        *_key(sa.Integer, "position"),
        *_required(sa.BigInteger, "events"),
        *_required(sa.Double, "value"),
    )
    op.create_table("daily_items", *_required(Id, *GROUP), *_required(sa.LargeBinary, "sample"))
    op.create_index("daily_items_by_group", "daily_items", GROUP)
    op.create_table("daily_dropped", *_key(Id, "day"), *_required(sa.BigInteger, "lists"))


def _queue() -> None:
    op.create_table(
        "results_state", *_key(sa.Integer, "id"), *_required(sa.BigInteger, "simulated_until")
    )
    op.execute("INSERT INTO results_state (id, simulated_until) VALUES (1, 0)")
    op.create_table(
        "results_writers",
        *_key(sa.Integer, "id"),
        *_required(sa.BigInteger, "caught_up_to", "last_list"),
    )
    op.create_table(
        "results_queue",
        sa.Column("id", Key, primary_key=True),
        *_required(sa.Text, "action"),
        *_required(sa.BigInteger, "queued_at"),
        *(sa.Column(name, Id) for name in ("user_id", "item_id", "kind")),
        sa.Column("at", sa.BigInteger),
        sa.Column("value", sa.Double),
        sa.Column("list_id", sa.Text),
        sa.Column("into_user_id", Id),
    )


def _experiments() -> None:
    op.create_table(
        "experiments",
        sa.Column("number", Key, primary_key=True),
        sa.Column("name", Id, nullable=False, unique=True),
        *_required(sa.Text, "goal", "metric"),
        sa.Column("placement", Id),
        *_required(sa.JSON, "arms"),
        *_required(sa.BigInteger, "started_at"),
        sa.Column("stopped_at", sa.BigInteger),
        sa.Column("adopted", sa.Text),
        *_required(sa.Boolean, "shapes_lists"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "experiment_members",
        *_key(sa.BigInteger, "experiment"),
        *_key(Id, "user_id"),
        *_required(sa.Integer, "arm"),
        *_required(sa.BigInteger, "joined_at", "events"),
        *_required(sa.Double, "value"),
        sqlite_with_rowid=False,
    )
