"""What a run records, the order in which models served, and the models of experiments' arms."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.alter_column("runs", "basis", new_column_name="fingerprint")
    for column in (
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("text_changes", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("rolled_back", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("arm", sa.Text),
        sa.Column("overrides", sa.JSON),
    ):
        op.add_column("runs", column)
    # A model was rolled back if the next one to be activated was older.
    op.execute(
        """UPDATE runs SET rolled_back = true WHERE number > (
               SELECT number FROM runs AS later WHERE later.activated_at > runs.activated_at
               ORDER BY later.activated_at LIMIT 1)"""
    )
    op.create_table(
        "arm_models",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("added_at", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Text),
    )
