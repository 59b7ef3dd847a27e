"""VisitService."""

import random

from google.protobuf.message import Message

from endcap.v1 import visits_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi
from endcap_services.predictors.visits import VisitPredictor


class Api(ModelApi[VisitPredictor]):
    service = pb.DESCRIPTOR.services_by_name["VisitService"]
    predictor_type = VisitPredictor
    train_arguments = "--reviews FILE"

    def predict_visit(self, request: pb.PredictVisitRequest) -> pb.PredictVisitResponse:
        user_id = fields.required_id("user_id", request.user_id)
        business_id = fields.required_id("business_id", request.business_id)
        probabilities, sources = self.predictor.predict([user_id], [business_id])
        probability = float(probabilities[0])
        return pb.PredictVisitResponse(probability=probability, will_visit=probability > 0.5, source=sources[0])

    def sample_request(self, method: str, rng: random.Random) -> Message:
        users, businesses = self.predictor.users, self.predictor.businesses
        return pb.PredictVisitRequest(
            user_id=users[rng.randrange(len(users))], business_id=businesses[rng.randrange(len(businesses))]
        )
