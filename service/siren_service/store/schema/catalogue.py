"""Items."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Table,
    Text,
    false,
    text,
    true,
)

from siren_service.store.schema.base import Id, metadata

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

catalogue_log = Table(
    "catalogue_log",
    metadata,
    Column("serial", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)
