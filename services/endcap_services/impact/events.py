"""Stores feedback events, and totals them by customer."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Float, and_, case, cast, distinct, func, select

from endcap.v1 import feedback_pb2 as pb
from endcap.v1.experiments_pb2 import Experiment
from endcap_services.api import fields
from endcap_services.errors import InvalidArgumentError
from endcap_services.impact.recommendation_ids import placement_of
from endcap_services.predictors.ids import MAX_ID_BYTES
from endcap_services.predictors.money import SCALE
from endcap_services.predictors.people import person_key
from endcap_services.registry.clock import now, past_or
from endcap_services.registry.database import Database
from endcap_services.registry.erasures import store_feedback
from endcap_services.registry.schema import feedback

#: A customer's part in an experiment. `arm` is MIXED for one whom feedback puts in both.
CUSTOMER = np.dtype([("arm", "i1"), ("shown", "f8"), ("bought", "f8"), ("revenue", "f8"), ("attached", "f8")])
MIXED = -1


def record_events(database: Database, events: Sequence[pb.Event]) -> pb.RecordEventsResponse:
    with database.reading() as connection:
        present = now(connection)
    rows = fields.each("events", events, partial(_row, present=present), fields.MAX_BATCH)
    stored, forgotten = store_feedback(database, rows)
    return pb.RecordEventsResponse(stored=stored, duplicates=len(rows) - forgotten - stored, forgotten=forgotten)


def customers_in(connection: Connection, experiment: Experiment) -> NDArray[Any]:
    """(customers,) of CUSTOMER, for all who saw one of the experiment's recommendations.

    Every purchase from then until the end counts, recommended or not, since a recommendation may only move a sale.
    """
    event = feedback.c
    in_time = [event.at <= experiment.end_time.ToDatetime()] if experiment.HasField("end_time") else []
    seen = (
        select(
            event.person,
            case((func.min(event.arm) == func.max(event.arm), func.min(event.arm)), else_=MIXED).label("arm"),
            func.count(distinct(event.recommendation_id)).label("shown"),
            func.min(event.at).label("first"),
        )
        .where(event.experiment == experiment.id, *in_time)
        .group_by(event.person)
        # Counting those who only clicked or bought would fill an arm with its buyers.
        .having(func.count(case((event.type == pb.EVENT_TYPE_IMPRESSION, 1))) > 0)
        .subquery()
    )
    purchase = and_(
        event.person == seen.c.person, event.type == pb.EVENT_TYPE_PURCHASE, event.at >= seen.c.first, *in_time
    )
    totals = (
        select(
            seen.c.arm,
            seen.c.shown,
            case((func.count(event.event_id) > 0, 1), else_=0),
            func.coalesce(func.sum(cast(event.revenue, Float)), 0) / SCALE,
            func.count(distinct(case((event.experiment == experiment.id, event.recommendation_id)))),
        )
        .outerjoin_from(seen, feedback, purchase)
        .group_by(seen.c.person, seen.c.arm, seen.c.shown)
    )
    return np.fromiter(map(tuple, connection.execute(totals)), CUSTOMER)


def _row(event: pb.Event, present: datetime) -> dict[str, Any]:
    # Taken as it is: the rule that makes `5.0` and `5` one id would lose an event here.
    if not 0 < len(event.event_id.encode()) <= MAX_ID_BYTES:
        raise InvalidArgumentError("event_id", f"is required, and at most {MAX_ID_BYTES} bytes")
    if not event.type or event.type not in pb.EventType.values():
        raise InvalidArgumentError("type", "is required")
    purchase = event.type == pb.EVENT_TYPE_PURCHASE
    if event.revenue and not purchase:
        raise InvalidArgumentError("revenue", "is only for a purchase")
    experiment, arm = placement_of(event.recommendation_id) if event.recommendation_id or not purchase else (0, 0)
    return {
        "event_id": event.event_id,
        "person": person_key(fields.required_id("customer_id", event.customer_id)),
        "type": event.type,
        "at": past_or(present, "time", fields.optional_time(event, "time")),
        "recommendation_id": event.recommendation_id or None,
        "experiment": experiment or None,
        "arm": arm if experiment else None,
        "item_id": fields.optional_id("item_id", event.item_id),
        "revenue": fields.decimal("revenue", event.revenue or "0"),
    }
