"""What several hosts need to share a registry."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("versions", sa.Column("archive_checksum", sa.String))
    op.add_column("versions", sa.Column("archive_bytes", sa.BigInteger))
    op.add_column("loose_tags", sa.Column("holder", sa.String))
    op.add_column("loose_tags", sa.Column("held_since", sa.DateTime))
    op.create_table("marks", sa.Column("models", sa.BigInteger, nullable=False), sa.Column("moved", sa.BigInteger))
    op.execute("INSERT INTO marks (models) SELECT count(*) FROM versions")
