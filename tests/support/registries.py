import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

from endcap.v1.experiments_pb2 import ExperimentPlan
from endcap_services.registry import schema
from endcap_services.registry.backup import back_up
from endcap_services.registry.gates import Overrides
from endcap_services.registry.location import EMBEDDED
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases


def register_copy(home, name, source=None, **changes):
    """Register the production model of `source`, or of `home` itself, again, with `changes` to its manifest."""
    origin = Registry(source, EMBEDDED) if source else Registry(home)
    origin.load(version := origin.get(name))

    def write_model(folder):
        for file in version.manifest.checksums:
            shutil.copy(origin.stores.model_folder(version.tag) / file, folder)
        return replace(version.manifest, **changes)

    return Registry(home).register(write_model)


def three_versions(once, trained, home):
    built = once("three", lambda first: [register_copy(first, "bundles", trained("bundles")) for _ in range(3)])
    back_up(Registry(built), home)
    return home


def model_file(home, name, version):
    """One of the files of a stored version, which is made its only copy, so that damage to it is not mended."""
    registry = Registry(home)
    found = registry.get(name, version)
    if registry.copies:
        registry.loads(found)
        registry.copies.objects.delete(found.tag)
    return registry.stores.model_folder(found.tag) / min(found.manifest.checksums)


def promote(home, version, name="bundles", **overrides):
    return Releases(Registry(home)).promote(name, str(version), Overrides(**overrides))


def rollback(home, name="bundles"):
    return Releases(Registry(home)).rollback(name)


def start_experiment(home, version, name="bundles", **plan):
    return Releases(Registry(home)).start_experiment(name, str(version), ExperimentPlan(**plan), Overrides(force=True))[
        0
    ]


def dump(home):
    """All that the database holds, as SQL."""
    with closing(sqlite3.connect(home / "registry.db")) as connection:
        return list(connection.iterdump())


def rows_in(registry, leave_out=()):
    """All that a database of either kind holds, by table, less the columns named."""
    with registry.database.reading() as connection:
        return {
            name: sorted(
                repr({column: value for column, value in row.items() if column not in leave_out})
                for row in connection.execute(table.select()).mappings()
            )
            for name, table in schema.metadata.tables.items()
        }
