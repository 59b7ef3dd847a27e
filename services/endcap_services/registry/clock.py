"""Times as the database stores them: UTC, with no zone."""

from datetime import UTC, datetime, timedelta

from endcap_services.errors import InvalidArgumentError

#: How far a caller's clock may run ahead of ours.
MAX_LEAD = timedelta(minutes=5)


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def past_or_now(field: str, time: datetime | None) -> datetime:
    """A caller's time, which has a zone. One in the future would outrank all that truly comes after it."""
    if time is None:
        return now()
    if time > datetime.now(UTC) + MAX_LEAD:
        raise InvalidArgumentError(field, "is in the future")
    return time.astimezone(UTC).replace(tzinfo=None)
