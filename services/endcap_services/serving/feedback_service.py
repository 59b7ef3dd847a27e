"""FeedbackService."""

import numpy as np

from endcap.v1 import feedback_pb2 as pb
from endcap_services.api import fields
from endcap_services.errors import InvalidArgumentError, NotFoundError
from endcap_services.impact.events import record_events
from endcap_services.impact.forecast_error import horizons_of, score_forecast, served_forecasts
from endcap_services.impact.reports import experiment_report
from endcap_services.registry.registry import Registry

MAX_SALES = 150_000


class FeedbackService:
    service = pb.DESCRIPTOR.services_by_name["FeedbackService"]

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def record_events(self, request: pb.RecordEventsRequest) -> pb.RecordEventsResponse:
        return record_events(self._registry.database, request.events)

    def get_experiment_report(self, request: pb.GetExperimentReportRequest) -> pb.GetExperimentReportResponse:
        name = fields.required_id("name", request.name)
        return pb.GetExperimentReportResponse(
            report=experiment_report(self._registry.database, name, request.experiment_id)
        )

    def score_forecast(self, request: pb.ScoreForecastRequest) -> pb.ScoreForecastResponse:
        start = str(
            fields.optional_date("period_start", fields.text("period_start", request.period_start, required=True))
        )
        fields.check_length("sales", request.sales, MAX_SALES)
        shop_ids = fields.id_column("sales[{}].shop_id", [sale.shop_id for sale in request.sales])
        item_ids = fields.id_column("sales[{}].item_id", [sale.item_id for sale in request.sales])
        units = np.array([sale.units for sale in request.sales])
        if not (sound := np.abs(units) < 1e12).all():
            raise InvalidArgumentError(f"sales[{sound.argmin()}].units", "is not a number of units")
        for api in served_forecasts(self._registry, request.version):
            if horizon := horizons_of(api).get(start):
                return score_forecast(api, horizon, shop_ids, item_ids, units)
        raise NotFoundError(f"period_start: no such version forecast a period that starts on {start}")
