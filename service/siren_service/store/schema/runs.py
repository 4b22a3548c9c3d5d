"""Training runs, and the arms of experiments that have a model of their own."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Table,
    Text,
    false,
)

from siren_service.store.schema.base import Key, metadata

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
    Column("fingerprint", Text, nullable=False, server_default=""),
    Column("writes", BigInteger, nullable=False, server_default="0"),
    Column("summary", JSON(none_as_null=True)),
    Column("has_bundle", Boolean, nullable=False, server_default=false()),
    Column("activated_at", BigInteger),
    Column("finished_at", BigInteger),
    Column("text_changes", BigInteger, nullable=False, server_default="0"),
    Column("rolled_back", Boolean, nullable=False, server_default=false()),
    Column("arm", Text),
    Column("overrides", JSON(none_as_null=True)),
)

arm_models = Table(
    "arm_models",
    metadata,
    Column("name", Text, primary_key=True),
    Column("options", JSON, nullable=False),
    Column("added_at", BigInteger, nullable=False),
    Column("version", Text),
)
