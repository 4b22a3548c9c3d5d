"""What a run records, and the order in which models served."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
