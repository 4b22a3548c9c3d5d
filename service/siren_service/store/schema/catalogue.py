"""Items, their titles as search reads them, and placements."""

from sqlalchemy import (
    JSON,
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
from sqlalchemy.dialects.postgresql import TSVECTOR

from siren_service.store.schema.base import Id, Key, metadata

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
    Column("description", Text),
    Column("attributes", Text, nullable=False, server_default="{}"),  # a JSON object
    # The serial at the last edit of what the model reads.
    Column("text_serial", BigInteger, nullable=False, server_default="0"),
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

# A row for each attribute, and for each other part of the catalogue that is followed on its own.
catalogue_fields = Table(
    "catalogue_fields",
    metadata,
    Column("name", Id, primary_key=True),
    Column("type", Text),  # NULL if it is not an attribute
    Column("total", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
)

# The migration also makes `title_index`, each database's own full-text index of `terms`.
titles = Table(
    "titles",
    metadata,
    Column("key", Key, primary_key=True),
    Column("item_id", Id, nullable=False, unique=True),
    Column("words", Text, nullable=False),
    Column("terms", Text().with_variant(TSVECTOR(), "postgresql"), nullable=False),
)

placements = Table(
    "placements",
    metadata,
    Column("name", Id, primary_key=True),
    Column("options", JSON, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)
