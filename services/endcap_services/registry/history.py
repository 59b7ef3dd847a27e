"""The record of what happened to each model, and the moves of aliases that go with it.

Each function works inside the caller's transaction, so that a change and its record stand or fall together.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from google.protobuf.json_format import MessageToDict
from sqlalchemy import Connection, select

from endcap.v1.versions_pb2 import GateResult, HistoryEntry
from endcap_services.registry.clock import now
from endcap_services.registry.records import PRODUCTION, Change
from endcap_services.registry.schema import aliases, history, models, versions


class Action(StrEnum):
    FIRST = "first version"
    PROMOTE = "promote"
    REFUSE = "refuse"
    ROLLBACK = "rollback"
    SET_ALIAS = "set alias"
    REMOVE_ALIAS = "remove alias"
    FREEZE = "freeze"
    UNFREEZE = "unfreeze"
    START_EXPERIMENT = "start experiment"
    STOP_EXPERIMENT = "stop experiment"
    PRUNE = "prune"


def record(
    connection: Connection,
    name: str,
    action: Action,
    change: Change,
    number: int | None = None,
    *,
    alias: str = "",
    gates: Sequence[GateResult] = (),
) -> None:
    """Add an entry. If it names an alias, also point that at `number`, or remove it where there is none."""
    entry = {"name": name, "at": now(connection), "action": action, "number": number, "alias": alias}
    why = {"actor": change.actor, "reason": change.reason, "gates": list(map(MessageToDict, gates))}
    connection.execute(history.insert(), entry | why)
    if alias:
        connection.execute(aliases.delete().where(aliases.c.name == name, aliases.c.alias == alias))
        if number is not None:
            connection.execute(aliases.insert(), {"name": name, "alias": alias, "number": number})


def entries(connection: Connection, name: str, before: int | None, limit: int | None) -> dict[int, HistoryEntry]:
    """By id, newest first."""
    query = history.select().where(history.c.name == name).order_by(history.c.id.desc()).limit(limit)
    rows = connection.execute(query.where(history.c.id < before) if before else query)
    return {
        row.id: HistoryEntry(
            time=row.at,
            action=row.action,
            version=str(row.number or ""),
            alias=row.alias,
            actor=row.actor,
            reason=row.reason,
            gates=row.gates,
        )
        for row in rows
    }


def production_number(connection: Connection, name: str) -> int | None:
    number: int | None = connection.scalar(select(aliases.c.number).filter_by(name=name, alias=PRODUCTION))
    return number


def stored_numbers(connection: Connection, name: str) -> set[int]:
    return set(connection.scalars(select(versions.c.number).where(versions.c.name == name)))


def hold_of(connection: Connection, name: str) -> str:
    """Why automatic promotion is held, or an empty string."""
    return connection.scalar(select(models.c.hold).where(models.c.name == name)) or ""


def set_hold(connection: Connection, name: str, hold: str | None) -> None:
    connection.execute(models.update().where(models.c.name == name).values(hold=hold))


def rollback_path(connection: Connection, name: str) -> list[int]:
    """The versions that one rollback after another would return to."""
    return replay(_moves(connection, name), stored_numbers(connection, name))


def fallbacks(connection: Connection, name: str) -> list[int]:
    """The rollback path and then, latest first, the versions that were rolled back from. Never production itself."""
    moves, stored = _moves(connection, name), stored_numbers(connection, name)
    earlier = [number for _, number in reversed(moves) if number in stored]
    return list(dict.fromkeys([*earlier[:1], *replay(moves, stored), *earlier]))[1:]


def _moves(connection: Connection, name: str) -> Sequence[tuple[str, int]]:
    """Production's moves since the latest first version, so that nothing returns to a synthetic one before it."""
    query = select(history.c.action, history.c.number).where(history.c.name == name, history.c.alias == PRODUCTION)
    moves = connection.execute(query.order_by(history.c.id)).all()
    return moves[max((place for place, move in enumerate(moves) if move.action == Action.FIRST), default=0) :]


def replay(moves: Iterable[tuple[str, int]], stored: set[int]) -> list[int]:
    """Each rollback undoes a promotion, so two in a row go two back and never return to the version first left.

    Versions that have been pruned are passed over.
    """
    standing: list[int] = []
    for action, number in moves:
        if action == Action.ROLLBACK:
            standing.pop()
            while standing.pop() != number:
                pass
        standing.append(number)
    path = [number for number in reversed(standing) if number in stored]
    return [number for place, number in enumerate(path) if place and number != path[place - 1]]
