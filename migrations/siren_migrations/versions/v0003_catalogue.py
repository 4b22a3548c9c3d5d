"""Descriptions, attributes, search and placements."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

from siren_service.store.search import index_titles

revision = "0003"
down_revision = "0002"

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

TITLE_INDEX = {
    # Every search would have to read through the list of pending entries, so it is kept short.
    "postgresql": [
        "CREATE INDEX title_index ON titles USING gin (terms) WITH (gin_pending_list_limit = 512)"
    ],
    "sqlite": [
        """CREATE VIRTUAL TABLE title_index USING fts5 (
               terms, content = titles, content_rowid = key,
               tokenize = ascii, detail = none, columnsize = 0)""",
        "INSERT INTO title_index (title_index) VALUES ('rebuild')",
        """CREATE TRIGGER title_index_insert AFTER INSERT ON titles BEGIN
               INSERT INTO title_index (rowid, terms) VALUES (new.key, new.terms);
           END""",
        """CREATE TRIGGER title_index_delete AFTER DELETE ON titles BEGIN
               INSERT INTO title_index (title_index, rowid, terms)
               VALUES ('delete', old.key, old.terms);
           END""",
    ],
}


def upgrade() -> None:
    for column in (
        sa.Column("description", sa.Text),
        sa.Column("attributes", sa.Text, nullable=False, server_default="{}"),
        sa.Column("text_serial", sa.BigInteger, nullable=False, server_default="0"),
    ):
        op.add_column("items", column)
    op.create_table(
        "catalogue_fields",
        sa.Column("name", Id, primary_key=True),
        sa.Column("type", sa.Text),
        sa.Column("total", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "titles",
        sa.Column("key", Key, primary_key=True),
        sa.Column("item_id", Id, nullable=False, unique=True),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("terms", sa.Text().with_variant(TSVECTOR(), "postgresql"), nullable=False),
    )
    op.create_table(
        "placements",
        sa.Column("name", Id, primary_key=True),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
    )
    connection = op.get_bind()
    _index_stored_titles(connection)
    for statement in TITLE_INDEX[connection.dialect.name]:
        op.execute(statement)


def _index_stored_titles(connection: sa.Connection) -> None:
    page = sa.text("SELECT id, title FROM items WHERE id > :after ORDER BY id LIMIT 10000")
    after = ""
    while rows := connection.execute(page, {"after": after}).all():
        index_titles(connection, {row.id: row.title for row in rows if row.title})
        after = rows[-1].id
