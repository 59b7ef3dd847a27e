"""The live catalogue."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "catalog_facts",
        sa.Column("item_id", sa.String, primary_key=True),
        sa.Column("shop_id", sa.String, primary_key=True),
        sa.Column("field", sa.String, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
        sa.Column("as_of", sa.DateTime, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    )
