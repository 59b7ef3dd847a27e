"""Each running worker's state, which it writes into the registry so that anyone can see it."""

import time
from datetime import timedelta

from sqlalchemy import Connection, select

from endcap.v1.registry_pb2 import ForgetCustomerResponse, GetServerStatusResponse
from endcap_services.api import fields
from endcap_services.registry.clock import now
from endcap_services.registry.database import Database
from endcap_services.registry.registry import Registry
from endcap_services.registry.schema import workers

#: A worker reports when its state changes, and at least this often.
HEARTBEAT_SECONDS = 3.0
_GONE_AFTER = timedelta(seconds=15)
_CONFIRM_SECONDS = 3.0


def report(connection: Connection, worker_id: str, status: GetServerStatusResponse | None) -> None:
    """None says that the worker has stopped."""
    time = now(connection)
    connection.execute(workers.delete().where(workers.c.id == worker_id))
    # Workers report side by side, so none waits for a row that another has in hand.
    gone = select(workers.c.id).where(workers.c.seen_at < time - _GONE_AFTER).with_for_update(skip_locked=True)
    connection.execute(workers.delete().where(workers.c.id.in_(gone)))
    if status:
        connection.execute(workers.insert(), {"id": worker_id, "seen_at": time, "status": status.SerializeToString()})


def running_workers(database: Database) -> list[GetServerStatusResponse]:
    with database.reading() as connection:
        stored = connection.scalars(select(workers.c.status).where(workers.c.seen_at >= now(connection) - _GONE_AFTER))
        return sorted(map(GetServerStatusResponse.FromString, stored), key=lambda status: status.worker)


def forget(registry: Registry, customer_id: str) -> ForgetCustomerResponse:
    """Store an erasure, and wait for every running worker to say that it has stopped that customer's answers."""
    deleted = registry.erasures.add(fields.required_id("customer_id", customer_id))
    needed, deadline = len(registry.erasures.keys), time.monotonic() + _CONFIRM_SECONDS
    while True:
        behind = [status.worker for status in running_workers(registry.database) if status.erasures < needed]
        if not behind or time.monotonic() > deadline:
            return ForgetCustomerResponse(deleted_events=deleted, unconfirmed_workers=behind)
        time.sleep(0.05)
