"""The SQL tables. A change here needs a revision in `migrations/versions`, and a test checks that they agree."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    ForeignKeyConstraint,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

#: The newest migration. Opening a database that is already there needs no Alembic, which is slow to import.
REVISION = "0001"

metadata = MetaData()

models = Table(
    "models",
    metadata,
    Column("name", String, primary_key=True),
    # A version number is never used twice, even if its run fails.
    Column("last_number", Integer, nullable=False),
    # Why automatic promotion is held, or null.
    Column("hold", Text),
)

versions = Table(
    "versions",
    metadata,
    Column("name", String, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("tag", String, nullable=False, unique=True),
    Column("created_at", DateTime, nullable=False),
    Column("manifest", Text, nullable=False),
    Column("created_by", String, nullable=False),
    Column("parent", Integer),
    Column("imported_from", String),
)

#: Tags whose files may be in the stores with no version: one being registered, or one being pruned. Only these are ever
#: deleted from the stores, so a lost or older database costs no files.
loose_tags = Table("loose_tags", metadata, Column("tag", String, primary_key=True))

aliases = Table(
    "aliases",
    metadata,
    Column("name", String, primary_key=True),
    Column("alias", String, primary_key=True),
    Column("number", Integer, nullable=False),
    ForeignKeyConstraint(["name", "number"], ["versions.name", "versions.number"]),
)

history = Table(
    "history",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False, index=True),
    Column("at", DateTime, nullable=False),
    Column("action", String, nullable=False),
    Column("number", Integer),
    Column("alias", String, nullable=False),
    Column("actor", String, nullable=False),
    Column("reason", Text, nullable=False),
    Column("gates", JSON, nullable=False),
)

experiments = Table(
    "experiments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False),
    Column("control", Integer, nullable=False),
    Column("treatment", Integer, nullable=False),
    Column("plan", JSON, nullable=False),
    Column("started_at", DateTime, nullable=False),
    Column("ended_at", DateTime),
    Column("end_reason", Text),
)

#: What each worker has counted in an experiment.
experiment_traffic = Table(
    "experiment_traffic",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("counter", String, primary_key=True),
    Column("counts", JSON, nullable=False),
)

#: Customers are named by `person_key` here and in `erasures`.
feedback = Table(
    "feedback",
    metadata,
    Column("event_id", String, primary_key=True),
    Column("person", String, nullable=False, index=True),
    Column("type", Integer, nullable=False),
    Column("at", DateTime, nullable=False),
    Column("recommendation_id", String),
    Column("experiment", Integer, index=True),
    Column("arm", Integer),
    Column("item_id", String, nullable=False),
    # In ten-thousandths.
    Column("revenue", BigInteger, nullable=False),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("person", String, nullable=False, unique=True),
    Column("at", DateTime, nullable=False),
)

#: Each running worker's latest GetServerStatusResponse.
workers = Table(
    "workers",
    metadata,
    Column("id", String, primary_key=True),
    Column("seen_at", DateTime, nullable=False),
    Column("status", LargeBinary, nullable=False),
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
