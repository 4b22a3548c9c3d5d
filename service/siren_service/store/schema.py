"""The tables as they stand after the newest migration. Times are microseconds since 1970."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
    true,
)

REVISION = "0001"

# Byte order is faster than a locale's, and the same in both databases and in Python.
Id = Text().with_variant(Text(collation="C"), "postgresql")
Key = BigInteger().with_variant(Integer(), "sqlite")

metadata = MetaData()

state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("catalogue_revision", BigInteger, nullable=False, server_default="0"),
    Column("catalogue_serial", BigInteger, nullable=False, server_default="0"),
    Column("trending_revision", BigInteger, nullable=False, server_default="0"),
    Column("active_model", Text),
    Column("held", Boolean, nullable=False, server_default=false()),
    Column("scale_low", Double),
    Column("scale_high", Double),
    Column("like_above", Double),
)

users = Table(
    "users",
    metadata,
    Column("key", Key, primary_key=True),
    Column("id", Id, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("writes", BigInteger, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

items = Table(
    "items",
    metadata,
    Column("id", Id, primary_key=True),
    Column("title", Text),
    Column("categories", Text, nullable=False, server_default="[]"),  # a JSON array
    Column("available", Boolean, nullable=False, server_default=true()),
    Column("deleted", Boolean, nullable=False, server_default=false()),
    # The catalogue's serial at the last edit; NULL for an item that was only ever rated.
    Column("serial", BigInteger),
    Index(
        "items_by_serial",
        "serial",
        "id",
        postgresql_where=text("serial IS NOT NULL"),
        sqlite_where=text("serial IS NOT NULL"),
    ),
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

catalogue_log = Table(
    "catalogue_log",
    metadata,
    Column("serial", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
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

runs = Table(
    "runs",
    metadata,
    Column("number", Key, primary_key=True),
    Column("version", Text, nullable=False, unique=True),
    Column("started_at", BigInteger, nullable=False),
    Column("seconds", Double),
    Column("trigger", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text, nullable=False, server_default=""),
    Column("basis", Text, nullable=False, server_default=""),
    Column("writes", BigInteger, nullable=False, server_default="0"),
    Column("summary", JSON(none_as_null=True)),
    Column("has_bundle", Boolean, nullable=False, server_default=false()),
    Column("activated_at", BigInteger),
)
