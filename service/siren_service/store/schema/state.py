"""The single row that says what is current."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    Table,
    Text,
    false,
)

from siren_service.store.schema.base import metadata

state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("catalogue_revision", BigInteger, nullable=False, server_default="0"),
    Column("catalogue_serial", BigInteger, nullable=False, server_default="0"),
    Column("active_model", Text),
    Column("held", Boolean, nullable=False, server_default=false()),
    Column("scale_low", Double),
    Column("scale_high", Double),
    Column("like_above", Double),
)
