import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

from endcap.v1.experiments_pb2 import ExperimentPlan
from endcap_services.registry.gates import Overrides
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases


def register_copy(home, name, source=None, **changes):
    """Register the production model of `source`, or of `home` itself, again, with `changes` to its manifest."""
    origin = Registry(source or home)
    version = origin.get(name)

    def write_model(folder):
        for file in version.manifest.checksums:
            shutil.copy(origin.stores.model_folder(version.tag) / file, folder)
        return replace(version.manifest, **changes)

    return Registry(home).register(write_model)


def model_file(home, name, version):
    """One of the files of a stored version."""
    registry = Registry(home)
    found = registry.get(name, version)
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
