"""Moves a version between registries as a zip file of its manifest and its data.

An archive holds no code. The importing registry checks every file against the manifest, and builds a Bento of its own.
"""

import re
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import IO

from endcap_services.errors import DataError
from endcap_services.predictors.manifest import FILE_NAME, Manifest
from endcap_services.registry.records import Change, Version
from endcap_services.registry.registry import Registry, known_name

_ORIGIN = "origin"
_MAX_MANIFEST_BYTES = 16 * 2**20
#: No folders, so nothing can be written outside the staging folder.
_DATA_FILE = re.compile(r"\w[\w.-]{0,200}\.(npy|txt)")


def export_version(registry: Registry, version: Version, file: IO[bytes]) -> None:
    """Raises ArtifactError, and writes nothing, if the version is damaged."""
    with registry.stores.in_use():
        registry.load(version)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_ORIGIN, version.tag)
            archive.writestr(FILE_NAME, version.manifest.to_json())
            for name in version.manifest.checksums:
                archive.write(registry.stores.model_folder(version.tag) / name, name)


def import_version(registry: Registry, file: IO[bytes], change: Change | None = None) -> Version:
    """Register the archive's model, unless the registry has it already."""
    try:
        with zipfile.ZipFile(file) as archive:
            manifest, origin = _describe(archive)
            known_name(manifest.family)
            if (
                sum(archive.getinfo(name).file_size for name in manifest.checksums)
                > shutil.disk_usage(registry.home).free
            ):
                raise DataError(f"the archive unpacks to more than the free space under {registry.home}")
            for version in registry.versions(manifest.family):
                if version.manifest == manifest and registry.loads(version):
                    return version

            def unpack(folder: Path) -> Manifest:
                archive.extractall(folder, manifest.checksums)
                return manifest

            return registry.register(unpack, change, imported_from=origin)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError) as error:
        raise DataError(f"this is not a whole archive from `endcap models export`: {error}") from None


def _describe(archive: zipfile.ZipFile) -> tuple[Manifest, str]:
    if archive.getinfo(FILE_NAME).file_size > _MAX_MANIFEST_BYTES or archive.getinfo(_ORIGIN).file_size > 200:
        raise DataError("the archive's manifest is too large")
    try:
        manifest, origin = Manifest.from_json(archive.read(FILE_NAME).decode()), archive.read(_ORIGIN).decode()
        sound = manifest.scores and manifest.inputs and all(map(_DATA_FILE.fullmatch, manifest.checksums))
    except (ValueError, TypeError, RecursionError):
        sound = False
    if not sound:
        raise DataError("the archive's manifest is not one that Endcap wrote")
    return manifest, origin
