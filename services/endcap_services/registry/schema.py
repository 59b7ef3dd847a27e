"""The SQL tables. A change here needs a revision in `migrations/versions`, and a test checks that they agree."""

from sqlalchemy import JSON, BigInteger, Column, DateTime, ForeignKeyConstraint, Integer, MetaData, String, Table, Text

#: The newest migration. Opening a database that is already there needs no Alembic, which is slow to import.
REVISION = "0002"

metadata = MetaData()

#: Hands out version numbers. A number is never used twice, even if its run fails.
models = Table(
    "models",
    metadata,
    Column("name", String, primary_key=True),
    Column("last_number", Integer, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("name", String, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("tag", String, nullable=False, unique=True),
    Column("created_at", DateTime, nullable=False),
    Column("manifest", Text, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", String, primary_key=True),
    Column("alias", String, primary_key=True),
    Column("number", Integer, nullable=False),
    ForeignKeyConstraint(["name", "number"], ["versions.name", "versions.number"]),
)

alias_moves = Table(
    "alias_moves",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False),
    Column("alias", String, nullable=False),
    Column("number", Integer, nullable=False),
    Column("action", String, nullable=False),
    Column("moved_at", DateTime, nullable=False),
)

#: A forgotten value stays as a null, so that its time still shuts out older updates.
catalog_facts = Table(
    "catalog_facts",
    metadata,
    Column("item_id", String, primary_key=True),
    Column("shop_id", String, primary_key=True),
    Column("field", String, primary_key=True),
    Column("value", JSON, nullable=False),
    Column("as_of", DateTime, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
)
