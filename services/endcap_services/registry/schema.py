"""The SQL tables. A change here needs a revision in `migrations/versions`, and a test checks that they agree."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Dialect,
    ForeignKeyConstraint,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
)

#: The newest migration. Opening a database that is already there needs no Alembic, which is slow to import.
REVISION = "0002"


class _Escaped(TypeDecorator[str]):
    """PostgreSQL refuses NUL in text, and SQLite does not. With this, both give back whatever they were given."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\1", "\1\3").replace("\0", "\1\2")

    def process_result_value(self, value: Any, dialect: Dialect) -> str | None:
        return value and value.replace("\1\2", "\0").replace("\1\3", "\1")  # type: ignore[no-any-return]


class _EscapedText(_Escaped):
    impl = Text
    cache_ok = True


STRING = String().with_variant(_Escaped(), "postgresql")
TEXT = Text().with_variant(_EscapedText(), "postgresql")

metadata = MetaData()

#: One row. `models` grows with each change to versions, aliases, history or experiments, so servers poll little else.
#: `moved` is what it was in the embedded registry that was last moved here.
marks = Table("marks", metadata, Column("models", BigInteger, nullable=False), Column("moved", BigInteger))

models = Table(
    "models",
    metadata,
    Column("name", STRING, primary_key=True),
    # A version number is never used twice, even if its run fails.
    Column("last_number", Integer, nullable=False),
    # Why automatic promotion is held, or null.
    Column("hold", TEXT),
)

versions = Table(
    "versions",
    metadata,
    Column("name", STRING, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("tag", STRING, nullable=False, unique=True),
    Column("created_at", DateTime, nullable=False),
    Column("manifest", TEXT, nullable=False),
    Column("created_by", STRING, nullable=False),
    Column("parent", Integer),
    Column("imported_from", STRING),
    # Of the exported Bento in the object store, or null.
    Column("archive_checksum", STRING),
    Column("archive_bytes", BigInteger),
)

#: Tags whose files may be in the stores with no version: one being registered, or one being pruned. Only these are ever
#: deleted from the stores, so a lost or older database costs no files.
loose_tags = Table(
    "loose_tags",
    metadata,
    Column("tag", STRING, primary_key=True),
    # The home that is registering it, or null once it may be deleted.
    Column("holder", STRING),
    Column("held_since", DateTime),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", STRING, primary_key=True),
    Column("alias", STRING, primary_key=True),
    Column("number", Integer, nullable=False),
    ForeignKeyConstraint(["name", "number"], ["versions.name", "versions.number"]),
)

history = Table(
    "history",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", STRING, nullable=False, index=True),
    Column("at", DateTime, nullable=False),
    Column("action", STRING, nullable=False),
    Column("number", Integer),
    Column("alias", STRING, nullable=False),
    Column("actor", STRING, nullable=False),
    Column("reason", TEXT, nullable=False),
    Column("gates", JSON, nullable=False),
)

experiments = Table(
    "experiments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", STRING, nullable=False),
    Column("control", Integer, nullable=False),
    Column("treatment", Integer, nullable=False),
    Column("plan", JSON, nullable=False),
    Column("started_at", DateTime, nullable=False),
    Column("ended_at", DateTime),
    Column("end_reason", TEXT),
)

#: What each worker has counted in an experiment.
experiment_traffic = Table(
    "experiment_traffic",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("counter", STRING, primary_key=True),
    Column("counts", JSON, nullable=False),
)

#: Customers are named by `person_key` here and in `erasures`.
feedback = Table(
    "feedback",
    metadata,
    Column("event_id", STRING, primary_key=True),
    Column("person", STRING, nullable=False, index=True),
    Column("type", Integer, nullable=False),
    Column("at", DateTime, nullable=False),
    Column("recommendation_id", STRING),
    Column("experiment", Integer, index=True),
    Column("arm", Integer),
    Column("item_id", STRING, nullable=False),
    # In ten-thousandths.
    Column("revenue", BigInteger, nullable=False),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("person", STRING, nullable=False, unique=True),
    Column("at", DateTime, nullable=False),
)

#: Each running worker's latest GetServerStatusResponse.
workers = Table(
    "workers",
    metadata,
    Column("id", STRING, primary_key=True),
    Column("seen_at", DateTime, nullable=False),
    Column("status", LargeBinary, nullable=False),
)

#: A forgotten value stays as a null, so that its time still shuts out older updates.
catalog_facts = Table(
    "catalog_facts",
    metadata,
    Column("item_id", STRING, primary_key=True),
    Column("shop_id", STRING, primary_key=True),
    Column("field", STRING, primary_key=True),
    Column("value", JSON, nullable=False),
    Column("as_of", DateTime, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
)
