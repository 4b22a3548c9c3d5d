"""Users and what they did."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from siren_service.store.schema.base import Id, Key, metadata

users = Table(
    "users",
    metadata,
    Column("key", Key, primary_key=True),
    Column("id", Id, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("writes", BigInteger, nullable=False, server_default="0"),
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

trending = Table(
    "trending",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("due_at", BigInteger, nullable=False, server_default="0"),
    Column("basis", Text, nullable=False, server_default=""),
    Column("item_ids", LargeBinary),
    Column("scores", LargeBinary),
    Column("tally", LargeBinary),
)
