"""All that a server needs to know of each model to route its calls."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from endcap.v1.experiments_pb2 import Experiment
from endcap_services.registry import experiments, history
from endcap_services.registry.schema import aliases, versions


class Lineup(NamedTuple):
    #: Version by number or alias.
    names: dict[str, int]
    #: By version. A database that was restored from a backup may give a number again, but never a tag.
    tags: dict[int, str]
    experiment: Experiment | None
    #: What to serve if production does not load: where rollbacks would lead, then any other that has been production.
    fallbacks: list[int]

    def needed(self) -> set[int]:
        """The versions that an alias or the experiment names."""
        numbers = {number for name, number in self.names.items() if not name.isdecimal()}
        if self.experiment:
            numbers |= {int(self.experiment.control_version), int(self.experiment.treatment_version)}
        return numbers


def read_lineups(connection: Connection) -> dict[str, Lineup]:
    """By name, for each model that has a version."""
    found: dict[str, Lineup] = {}
    running = experiments.running(connection)
    query = select(versions.c.name, versions.c.number, versions.c.tag).order_by(versions.c.name, versions.c.number)
    for name, number, tag in connection.execute(query).all():
        if name not in found:
            found[name] = Lineup({}, {}, running.get(name), history.fallbacks(connection, name))
        found[name].names[str(number)], found[name].tags[number] = number, tag
    for name, alias, number in connection.execute(aliases.select()):
        found[name].names[alias] = number
    return found
