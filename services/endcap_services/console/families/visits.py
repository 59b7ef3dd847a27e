"""Visit prediction."""

from typing import Any, ClassVar, cast

from markupsafe import Markup

from endcap_services.api.visits import Api
from endcap_services.console.asking import SUGGESTIONS, Question
from endcap_services.console.families import QUARTERS, Interactive, Meta, Plot, importance, methods_compared
from endcap_services.pages.charts import BLUE, GREY, GUIDE, Bar, Series, bars, chart

_SOURCES = {
    "model": "Like-minded people went",
    "similar_places": "Like the places visited",
    "popularity": "Popular with everyone",
}
_DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]


class Pages(Interactive):
    title = "Visit prediction"
    purpose = "Whether someone will visit a place, and where they will go next."
    measures: ClassVar = {
        "visit AUC, matched": "The same, against pairs of equally active users and popular places",
        "visit AUC": "How often a real visit is ranked above one that never happened; 0.5 is chance",
        "visit accuracy": "The share of right answers, where half of the pairs are visits",
        "places recall": "The share of a user's next places that were in their list",
        "places NDCG": "The same, with more credit for the top of the list",
        "rating RMSE": "The typical error of a predicted rating",
        "category accuracy": "The share of reviews put in a right category",
    }

    def plots(self, meta: Meta) -> list[Plot]:
        curves, visits, places = meta.get("curves", {}), meta.get("visits", {}), meta.get("places", {})
        roc = [
            Series(name, colour, curves.get("roc", {}).get(key, []))
            for key, name, colour in (("model", "The model", BLUE), ("popularity", "Popularity", GREY))
        ]
        calibration = [Series("The model", BLUE, curves.get("calibration", []), dotted=True)]

        def square(x_title: str, y_title: str, series: list[Series], diagonal: str) -> Markup:
            guide = Series(diagonal, GUIDE, _DIAGONAL if series[0].points else [])
            return chart(x_title, y_title, [*series, guide], x_labels=QUARTERS, shares=True)

        return [
            Plot(
                "ROC",
                "The visits found, for each share of false alarms. Nearer the top left corner is better.",
                square("Non-visits taken for visits", "Visits found", roc, "Chance"),
            ),
            Plot(
                "Calibration",
                "Whether a probability means what it says, where half of the pairs are visits.",
                square("Predicted", "Really visited", calibration, "Perfect"),
            ),
            importance(visits.get("importance", {})),
            Plot(
                "Methods compared: visits",
                "Log loss on users kept out of training. Shorter is better, and blue was chosen.",
                methods_compared(visits.get("log_loss", {}), visits.get("method", ""), higher_is_better=False),
            ),
            Plot(
                "Methods compared: next places",
                "NDCG of shortlists in training. Longer is better, and blue was chosen.",
                methods_compared(places.get("shortlist_ndcg", {}), places.get("method", "")),
            ),
        ]

    def form(self, question: Question) -> dict[str, Any]:
        """It suggests places, and never users: the API does not give out their ids either."""
        predictor = cast(Api, question.api).predictor
        return {
            "popular": predictor.businesses.at(predictor.places("", SUGGESTIONS).rows),
            "has_categories": "category filters" not in predictor.cannot_answer,
        }

    def answer(self, question: Question, form: dict[str, Any]) -> dict[str, Any] | None:
        user_id, recent, category = map(question.field, ("user_id", "recent", "category"))
        if not (user_id or recent):
            return None
        reply = question.ask(
            "RecommendBusinesses",
            user_id=user_id,
            recent_business_ids=recent and [recent],
            categories=category and [category],
        )
        rows = [
            Bar(f"{rank}. {one.business_id}", one.score, BLUE if one.source == "model" else GREY, _SOURCES[one.source])
            for rank, one in enumerate(reply.businesses, 1)
        ]
        return {"reply": reply, "places": bars(rows)}
