"""Price estimates."""

from typing import Any, ClassVar

from endcap_services.console.asking import Question
from endcap_services.console.families import Interactive, Meta, Plot
from endcap_services.pages.charts import BLUE, GREY, Series, chart


class Pages(Interactive):
    title = "Price estimates"
    purpose = "What the shop would charge for a new product, from its description."
    measures: ClassVar = {
        "log price error": "How far an estimate is from the true price; 0.1 is about 10%",
        "prices inside": "The share of true prices inside the estimate's range, which aims at 80%",
        "range": "How wide that range is",
    }

    def plots(self, meta: Meta) -> list[Plot]:
        within = meta.get("curves", {}).get("within", {})
        series = [
            Series("The model", BLUE, within.get("model", [])),
            Series("The median price", GREY, within.get("baseline", [])),
        ]
        labels = {float(percent): f"{percent}%" for percent in range(0, 201, 50)}
        drawing = chart("The higher price is above the lower by", "Products", series, x_labels=labels, shares=True)
        guide = "The share of held-out products whose estimate was this close to their price. Higher is better."
        return [Plot("How close the estimates come", guide, drawing)]

    def form(self, question: Question) -> dict[str, Any]:
        return {"description": question.field("description")}

    def answer(self, question: Question, form: dict[str, Any]) -> dict[str, Any] | None:
        return {"reply": question.ask("PredictPrice", **form)} if form["description"] else None
