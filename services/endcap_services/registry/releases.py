"""Moves aliases: promotion through the gates, rollback, other aliases, and holds on automatic promotion."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection

from endcap.v1.experiments_pb2 import Experiment, ExperimentPlan
from endcap.v1.versions_pb2 import GATE_OUTCOME_FAILED, GateResult
from endcap_services.errors import HeldError, InvalidArgumentError, NotFoundError, PreconditionError
from endcap_services.registry import experiments, history
from endcap_services.registry.gates import Overrides, refusal, run_gates
from endcap_services.registry.history import Action
from endcap_services.registry.records import PRODUCTION, Change, Version
from endcap_services.registry.registry import Registry, no_version

_ALIAS = re.compile(r"[a-z][a-z0-9_-]{0,39}")


class Releases:
    """Changes made by one actor for one reason. Slow checks come first, and each change is then one transaction."""

    def __init__(self, registry: Registry, change: Change | None = None) -> None:
        self._registry = registry
        self._change = change or Change()

    def promote(
        self,
        name: str,
        version: str,
        overrides: Overrides | None = None,
        *,
        automatic: bool = False,
        replacing: int | None = None,
    ) -> tuple[Version, list[GateResult]]:
        """Raises RefusedError if a gate fails, and HeldError if it is `automatic` and there is a hold.

        `replacing` is the production version that the caller was shown, and must still be so.
        """
        chosen, production = self._registry.get(name, version), self._registry.get(name)
        if replacing not in (None, production.number):
            raise _overtaken(name)
        if chosen.number == production.number:
            return chosen, []
        if automatic:
            with self._registry.database.reading() as connection:
                _require_no_hold(connection, name)
        gates = self._pass_gates(chosen, production, overrides or Overrides())
        with self._changing(chosen, production) as connection:
            if automatic:
                _require_no_hold(connection, name)
            experiments.stop(connection, name, Change(self._change.actor, f"version {chosen.number} was promoted"))
            history.record(connection, name, Action.PROMOTE, self._change, chosen.number, alias=PRODUCTION, gates=gates)
        return replace(chosen, aliases=(*chosen.aliases, PRODUCTION)), gates

    def is_undecided(self, version: Version, overrides: Overrides) -> bool:
        """Whether a scheduled job that finds this version already trained should still try to promote it.

        Not if it has had its turn in production, if a later one has, or if the gates would only refuse it again.
        """
        entries = self._registry.history(version.name)[0].values()
        if any(entry.alias == PRODUCTION and int(entry.version) >= version.number for entry in entries):
            return False
        refusals = (e.gates for e in entries if e.action == Action.REFUSE and int(e.version) == version.number)
        failed = [result.gate for result in next(refusals, []) if result.outcome == GATE_OUTCOME_FAILED]
        return all(overrides.outcome(gate, passed=False) != GATE_OUTCOME_FAILED for gate in failed)

    def previous(self, name: str) -> Version:
        """The version that a rollback would return to."""
        with self._registry.database.reading() as connection:
            path = history.rollback_path(connection, name)
        if not path:
            number = self._registry.get(name).number
            raise PreconditionError(f"{name} has no production version before {number} to roll back to")
        return self._registry.get(name, str(path[0]))

    def rollback(self, name: str, *, expected: tuple[int, int] | None = None) -> Version:
        """Undo the latest promotion that still stands, and hold automatic promotion.

        `expected` is the move, from and to, that the caller was shown, and must still be the one.
        """
        production = self._registry.get(name)
        target = self.previous(name)
        if expected not in (None, (production.number, target.number)):
            raise _overtaken(name)
        self._registry.load(target)
        with self._changing(target, production) as connection:
            if history.rollback_path(connection, name)[:1] != [target.number]:
                raise _overtaken(name)
            experiments.stop(connection, name, Change(self._change.actor, "production was rolled back"))
            history.record(connection, name, Action.ROLLBACK, self._change, target.number, alias=PRODUCTION)
            history.set_hold(connection, name, self._hold(f"rolled back from version {production.number}"))
        return replace(target, aliases=(*target.aliases, PRODUCTION))

    def set_alias(self, name: str, alias: str, version: str | None) -> None:
        """Point an alias at a version that loads or, with None, remove it."""
        if alias == PRODUCTION:
            raise InvalidArgumentError("alias", "production moves only by promote and rollback")
        if not _ALIAS.fullmatch(alias):
            raise InvalidArgumentError("alias", "must be a lower-case letter, then up to 39 of a-z, 0-9, - and _")
        if version is None:
            if alias not in self._registry.names().get(self._registry.get(name).name, {}):
                raise NotFoundError(f"alias: {name} has no alias {alias!r}")
            with self._registry.database.writing() as connection:
                history.record(connection, name, Action.REMOVE_ALIAS, self._change, alias=alias)
            return
        chosen = self._registry.get(name, version)
        self._registry.load(chosen)
        with self._changing(chosen) as connection:
            history.record(connection, name, Action.SET_ALIAS, self._change, chosen.number, alias=alias)

    def set_freeze(self, name: str, frozen: bool) -> None:
        self._registry.get(name)
        with self._registry.database.writing() as connection:
            history.set_hold(connection, name, self._hold("frozen") if frozen else None)
            history.record(connection, name, Action.FREEZE if frozen else Action.UNFREEZE, self._change)

    def start_experiment(
        self, name: str, version: str, plan: ExperimentPlan, overrides: Overrides | None = None
    ) -> tuple[Experiment, list[GateResult]]:
        """Nobody sees a shadow's answers, so it only has to load."""
        plan = experiments.completed(plan)
        chosen, production = self._registry.get(name, version), self._registry.get(name)
        gates = []
        if experiments.is_shadow(plan) or chosen.number == production.number:
            self._registry.load(chosen)
        else:
            gates = self._pass_gates(chosen, production, overrides or Overrides())
        with self._changing(chosen, production) as connection:
            experiment = experiments.start(connection, name, production.number, chosen.number, plan)
            history.record(connection, name, Action.START_EXPERIMENT, self._change, chosen.number, gates=gates)
        return experiment, gates

    def stop_experiment(self, name: str) -> Experiment:
        self._registry.get(name)
        with self._registry.database.writing() as connection:
            if not experiments.stop(connection, name, self._change):
                raise PreconditionError(f"{name} has no experiment running")
            return experiments.of_model(connection, name)[0]

    def _pass_gates(self, chosen: Version, production: Version, overrides: Overrides) -> list[GateResult]:
        gates = run_gates(self._registry, chosen, production, overrides)
        if refused := refusal(chosen, gates):
            with self._registry.database.writing() as connection:
                history.record(connection, chosen.name, Action.REFUSE, self._change, chosen.number, gates=gates)
            raise refused
        return gates

    @contextmanager
    def _changing(self, chosen: Version, production: Version | None = None) -> Iterator[Connection]:
        """A transaction in which what was checked is still so."""
        with self._registry.database.writing() as connection:
            if chosen.number not in history.stored_numbers(connection, chosen.name):
                raise no_version("version", chosen.name, str(chosen.number))
            if production and history.production_number(connection, chosen.name) != production.number:
                raise _overtaken(chosen.name)
            yield connection

    def _hold(self, what: str) -> str:
        return f"{what} by {self._change.actor}" + (f": {self._change.reason}" if self._change.reason else "")


def _require_no_hold(connection: Connection, name: str) -> None:
    if hold := history.hold_of(connection, name):
        raise HeldError(
            f"automatic promotion of {name} is held ({hold}); lift that with `endcap models unfreeze {name}`"
        )
    if name in experiments.running(connection):
        raise HeldError(f"automatic promotion of {name} is held until its experiment is stopped")


def _overtaken(name: str) -> PreconditionError:
    return PreconditionError(f"someone else moved {name} just now; see `endcap models history {name}`, and try again")
