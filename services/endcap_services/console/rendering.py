"""Templates → responses, and how values are written in them."""

from datetime import datetime
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp
from jinja2 import PackageLoader
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from endcap_services import pages
from endcap_services.api.statuses import status_of
from endcap_services.console.families import family_of
from endcap_services.impact.wording import period_in_words, plan_in_words
from endcap_services.pages import charts
from endcap_services.predictors.manifest import Score
from endcap_services.registry.records import outcome_of
from endcap_services.serving.http_calls import BASIC_CHALLENGE

_HEADERS = {
    "content-security-policy": f"{pages.POLICY}; frame-ancestors 'none'",
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
    # With `no-referrer` a browser would post our own forms with `Origin: null`, and they would be refused.
    "referrer-policy": "same-origin",
}


def html(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def response(content: str, status: int = 200) -> Response:
    return HTMLResponse(content, status, _HEADERS)


def page(template: str, status: int = 200, **values: Any) -> Response:
    return response(html(template, **values), status)


def error_page(error: Exception) -> Response:
    status = status_of(error)
    refusal = page("error.html", status.http_code, code=status.http_code, message=status.message)
    if status.http_code == 401:
        refusal.headers.append(*BASIC_CHALLENGE)
    return refusal


def _when(time: datetime | Timestamp) -> Markup:
    moment = time.ToDatetime() if isinstance(time, Timestamp) else time
    return Markup("<time>{:%Y-%m-%d %H:%M} UTC</time>").format(moment)


def _figure(value: float) -> str:
    return f"{value:,.{3 if abs(value) < 10 else 1}f}"


def _sentence(message: str) -> Markup:
    """A message as a terminal would show it, with what it has in backquotes set as code."""
    return pages.with_code(message[:1].upper() + message[1:].removesuffix(".") + ".")


def _lead(score: Score, baseline: str = "") -> str:
    """Such as `12% better`, or with a name for the baseline `12% better than the baseline`."""
    lead = score.lead_over(score.baseline_value)
    share = abs(lead / score.baseline_value) if score.baseline_value else None
    if not lead or (share is not None and share < 0.005):
        words, link = "level", "with"
    elif share is not None and share >= 1 and score.value > score.baseline_value > 0:
        words, link = f"{share + 1:,.1f}× as {'bad' if score.loses else 'good'}", "as"
    else:
        words, link = ("" if share is None else f"{share:,.0%} ") + ("worse" if score.loses else "better"), "than"
    return f"{words} {link} {baseline}" if baseline else words


def _score_bars(score: Score) -> Markup:
    baseline = charts.Bar(f"Baseline: {score.baseline}", score.baseline_value, charts.GREY)
    return charts.bars([charts.Bar("The model", score.value), baseline], _figure)


_TEMPLATES = pages.environment(PackageLoader(__package__))
_TEMPLATES.globals["family_of"] = family_of
_TEMPLATES.filters.update(
    when=_when,
    figure=_figure,
    thousands="{:,}".format,
    percent=lambda share, places=0: f"{share:.{places}%}",
    sentence=_sentence,
    lead=_lead,
    score_bars=_score_bars,
    outcome=outcome_of,
    plan=plan_in_words,
    period=period_in_words,
)
