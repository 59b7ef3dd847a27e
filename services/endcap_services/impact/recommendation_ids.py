"""A recommendation id says where its answer came from, so serving one stores nothing."""

import re
from typing import NamedTuple

from endcap_services.errors import InvalidArgumentError

_FORM = re.compile(r"[a-z_]{1,40}\.[0-9]{1,9}\.([0-9]{1,9})\.([01])\.[0-9a-f]{16}")


class Placement(NamedTuple):
    #: Zero outside an experiment.
    experiment: int = 0
    arm: int = 0


def id_template(name: str, version: str, placement: Placement) -> bytes:
    """Format it with 64 random bits."""
    return f"{name}.{version}.{placement.experiment}.{placement.arm}.%016x".encode()


def placement_of(recommendation_id: str) -> Placement:
    if not (parts := _FORM.fullmatch(recommendation_id)):
        raise InvalidArgumentError("recommendation_id", "must be the id that came with a reply")
    return Placement(int(parts[1]), int(parts[2]))
