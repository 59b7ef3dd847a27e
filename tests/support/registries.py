import shutil
from dataclasses import replace

from endcap_services.registry.registry import Registry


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
