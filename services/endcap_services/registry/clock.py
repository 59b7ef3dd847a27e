"""Times as the database stores them: UTC, with no zone. They come from its clock, since those of hosts differ."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from endcap_services.errors import InvalidArgumentError

#: How far a caller's clock may run ahead of ours.
MAX_LEAD = timedelta(minutes=5)


def now(connection: Connection) -> datetime:
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC).replace(tzinfo=None)
    time: datetime = connection.exec_driver_sql("SELECT clock_timestamp() AT TIME ZONE 'UTC'").scalar_one()
    return time


def next_revision(connection: Connection, last: int) -> int:
    """The time in microseconds, so that a database restored from a backup never gives a number out again."""
    return max(last + 1, (now(connection) - datetime(1970, 1, 1)) // timedelta(microseconds=1))


def past_or(present: datetime, field: str, time: datetime | None) -> datetime:
    """A caller's time, which has a zone. One in the future would outrank all that truly comes after it."""
    if time is None:
        return present
    if time > present.replace(tzinfo=UTC) + MAX_LEAD:
        raise InvalidArgumentError(field, "is in the future")
    return time.astimezone(UTC).replace(tzinfo=None)
