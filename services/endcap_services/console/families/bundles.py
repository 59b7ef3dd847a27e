"""Product bundles."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, ClassVar, cast

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api.bundles import Api
from endcap_services.console.asking import Choice, Question, find
from endcap_services.console.families import Interactive, Meta, Plot, methods_compared
from endcap_services.pages.charts import BLUE, GREY, Bar, bars
from endcap_services.predictors.catalog import ALL_SHOPS
from endcap_services.predictors.ids import UNKNOWN

DISCOUNT = "10"
_REASONS = {
    pb.REASON_BOUGHT_TOGETHER: "Often bought together",
    pb.REASON_SIMILAR_CUSTOMERS: "Same customers buy it",
    pb.REASON_BOUGHT_BEFORE: "Bought before",
    pb.REASON_SIMILAR_PRODUCT: "A similar product",
    pb.REASON_POPULAR: "A best seller",
    pb.REASON_BOUGHT_NEXT: "Often bought next",
    pb.REASON_PINNED: "Pinned",
}
_TASKS = {"bundle": "Bundles", "cart": "Carts", "personal cart": "Personal carts"}


class Pages(Interactive):
    title = "Product bundles"
    purpose = "What to offer with a product or a cart, and at what price."
    measures: ClassVar = {
        "bundle precision": "Of five products offered with one, the share that were in the same order",
        "cart hit rate": "How often ten suggestions held the product that was hidden from a cart",
        "personal cart hit rate": "The same, knowing the customer",
    }

    def plots(self, meta: Meta) -> list[Plot]:
        def compared(task: str, measure: str) -> Plot:
            choice = meta.get(task, {})
            guide = f"{measure} on the latest orders in training. Longer is better, and blue was chosen."
            drawing = methods_compared(choice.get("compared", {}), choice.get("chosen", ""))
            return Plot(f"Methods compared: {task}", guide, drawing)

        coverage = [
            bar
            for task, (model, naive) in meta.get("curves", {}).get("coverage", {}).items()
            for bar in (Bar(_TASKS[task], model, BLUE), Bar(_TASKS[task], naive, GREY, "by popularity"))
        ]
        guide = "The share of the range that was offered at least once, over the held-out orders."
        choices = [compared("bundles", "Precision at 5"), compared("carts", "NDCG at 10")]
        return [
            *(choices if meta.get("method") == "auto" else ()),
            Plot("Coverage of the range", guide, bars(coverage, "{:.0%}".format)),
        ]

    def form(self, question: Question) -> dict[str, Any]:
        api, query = cast(Api, question.api), question.field("q")
        shelf = api.offers().shelf
        exact = None if (row := shelf.row(query)) == UNKNOWN else Choice(*shelf.product(row)[:2])
        matches = find(query, _products(api), exact)
        return {
            "matches": matches,
            "item_id": question.chosen_item(matches),
            "discount": question.field("discount", DISCOUNT),
        }

    def answer(self, question: Question, form: dict[str, Any]) -> dict[str, Any] | None:
        if not form["item_id"]:
            return None
        reply = question.ask(
            "GetBundle",
            item_id=form["item_id"],
            size=question.field("size"),
            shop_id=question.field("shop_id"),
            pricing=form["discount"] and {"discount_percent": form["discount"]},
        )
        return {"reply": reply, "reasons": _REASONS, "saves": bool(Decimal(reply.price.discount or 0))}


def _products(api: Api) -> Iterator[Choice]:
    """Best sellers first, under the live catalogue's names where it has any, and then those that only it knows."""
    predictor, catalog = api.predictor, api.resources.catalog()
    names = catalog.details.get(("name", ALL_SHOPS), {})
    live = {catalog.item_ids[slot]: name for slot, name in names.items() if name}
    for row in predictor.best_sellers.rows.tolist():
        item_id = predictor.items[row]
        yield Choice(item_id, live.pop(item_id, "") or predictor.names[row])
    yield from map(Choice._make, live.items())
