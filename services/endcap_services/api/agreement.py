"""How far two versions' answers agree, for any family. Shadow runs and the shift gate use this."""

import random
from contextlib import suppress
from typing import Any

import numpy as np
from google.protobuf.message import Message

from endcap_services.api.base import ModelApi
from endcap_services.api.methods import methods_of
from endcap_services.errors import EndcapError

_SAMPLES = 200
#: Fewer pairs of numbers say nothing about their correlation.
_MIN_NUMBERS = 50


def disagreement(first: Message, second: Message) -> float:
    """From 0 to 1: the relative difference of two figures, or the share of two lists that is not in both."""
    one, other = _gist(first), _gist(second)
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) / (max(abs(one), abs(other)) or 1)
    assert isinstance(one, set)
    assert isinstance(other, set)
    return 1 - len(one & other) / max(len(one), len(other)) if one or other else 0.0


def compare_answers(new: ModelApi[Any], old: ModelApi[Any]) -> tuple[float, float | None]:
    """On a sample of the old version's requests for the service's first method: the share whose ids the new one also
    knows and, if the answers are figures that vary, their correlation."""
    method, rng = methods_of(old.service)[0], random.Random(0)
    asked, pairs = 0, []
    for request in (old.sample_request(method.name, rng) for _ in range(_SAMPLES)):
        before: Any = old.answer(method, request)
        asked += before.source == "model"
        with suppress(EndcapError):
            after: Any = new.answer(method, request)
            if before.source == after.source == "model":
                pairs.append((_gist(before), _gist(after)))
    figures = np.array([pair for pair in pairs if isinstance(pair[0], float)]).reshape(-1, 2)
    correlation = None
    if len(figures) >= _MIN_NUMBERS and figures[:, 0].std() > 0.01 * np.abs(figures[:, 0]).mean():
        # Square roots keep a few best sellers from deciding it.
        correlation = float(np.corrcoef(np.sqrt(np.abs(figures)).T)[0, 1]) if np.ptp(figures[:, 1]) else 0.0
    return len(pairs) / asked if asked else 1.0, correlation


def _gist(reply: Message) -> float | set[object]:
    """A reply's first field is its answer: a figure, a list of units, or a list named by its first fields."""
    field = reply.DESCRIPTOR.fields_by_number[1]
    value = getattr(reply, field.name)
    if not field.is_repeated:
        return float(value or 0)
    if "units" in field.message_type.fields_by_name:  # type: ignore[union-attr]
        return float(sum(entry.units for entry in value))
    return {getattr(entry, entry.DESCRIPTOR.fields_by_number[1].name) for entry in value}
