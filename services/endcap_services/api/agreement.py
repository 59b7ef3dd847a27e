"""How far two versions' answers agree, for any family. Shadow runs and the shift gate use this."""

import random
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import Message

from endcap_services.api.base import ModelApi
from endcap_services.api.methods import methods_of
from endcap_services.errors import EndcapError

_SAMPLES = 200
#: Fewer pairs of answers say nothing about their agreement.
_MIN_PAIRS = 50


def disagreement(first: Message, second: Message) -> float:
    """From 0 to 1: the relative difference of two figures, or the share of two lists that is not in both."""
    one, other = _gist(first), _gist(second)
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) / (max(abs(one), abs(other)) or 1)
    assert isinstance(one, set)
    assert isinstance(other, set)
    return 1 - len(one & other) / max(len(one), len(other)) if one or other else 0.0


class Agreement(NamedTuple):
    #: The share of the requests whose ids the new version knows too.
    known: float
    #: Where the answers are figures that vary.
    correlation: float | None
    #: Where they are lists: the share of each that is in both, on average.
    overlap: float | None


def compare_answers(new: ModelApi[Any], old: ModelApi[Any]) -> Agreement:
    """On a sample of the old version's requests for the service's first method."""
    method, rng = methods_of(old.service)[0], random.Random(0)
    asked, pairs = 0, []
    for request in (old.sample_request(method.name, rng) for _ in range(_SAMPLES)):
        before: Any = old.answer(method, request)
        asked += before.source == "model"
        with suppress(EndcapError):
            after: Any = new.answer(method, request)
            if before.source == after.source == "model":
                pairs.append((before, after))
    known = len(pairs) / asked if asked else 1.0
    if len(pairs) < _MIN_PAIRS:
        return Agreement(known, None, None)
    if isinstance(_gist(pairs[0][0]), set):
        return Agreement(known, None, 1 - float(np.mean([disagreement(*pair) for pair in pairs])))
    figures = np.array([(_gist(before), _gist(after)) for before, after in pairs])
    correlation = None
    if figures[:, 0].std() > 0.01 * np.abs(figures[:, 0]).mean():
        # Square roots keep a few best sellers from deciding it.
        correlation = float(np.corrcoef(np.sqrt(np.abs(figures)).T)[0, 1]) if np.ptp(figures[:, 1]) else 0.0
    return Agreement(known, correlation, None)


def _gist(reply: Message) -> float | set[object]:
    """A reply's first field is its answer: a figure, a list of units, or a list named by its first fields."""
    field = reply.DESCRIPTOR.fields_by_number[1]
    value = getattr(reply, field.name)
    if not field.is_repeated:
        return float(value or 0)
    if "units" in field.message_type.fields_by_name:  # type: ignore[union-attr]
        return float(sum(entry.units for entry in value))
    return {getattr(entry, entry.DESCRIPTOR.fields_by_number[1].name) for entry in value}
