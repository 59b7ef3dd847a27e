"""What the registry says about a version and about an alias's past."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from endcap_services.predictors.manifest import Manifest

PRODUCTION = "production"


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    #: The tag of both the Bento and its model. No other version in any registry has it.
    tag: str
    created_at: datetime
    manifest: Manifest
    aliases: tuple[str, ...]


class Action(StrEnum):
    FIRST = "first version"
    PROMOTE = "promote"
    FORCE = "forced promote"
    ROLLBACK = "rollback"


@dataclass(frozen=True)
class Move:
    """An alias came to point at version `number`."""

    number: int
    action: Action
    moved_at: datetime


def rollback_target(moves: list[Move]) -> int | None:
    """The version that a rollback returns to, given the moves so far, oldest first.

    Each rollback undoes one promotion, so two in a row go two back and never return to the version first left.
    """
    standing: list[int] = []
    for move in moves:
        if move.action is Action.ROLLBACK:
            standing.pop()
        else:
            standing.append(move.number)
    return standing[-2] if len(standing) > 1 else None
