"""Puts models and Bentos into BentoML's stores, whole or not at all.

BentoML writes into a store in place, so racing writers collide and readers see half a model. Each version is
therefore built in a private store and renamed into the real one. Reading needs no BentoML, which is slow to import.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from endcap_services.errors import ArtifactError
from endcap_services.predictors.manifest import Manifest

_BUILD_SETTINGS = {
    "BENTOML_DO_NOT_TRACK": "True",
    # BentoML's newer image format installs uv from the network on every machine that lacks it, even with locking off.
    "BENTOML_ENABLE_FEATURES": "no_image",
}


@dataclass(frozen=True)
class Staging:
    """A scratch folder on the same file system as the stores."""

    root: Path

    @property
    def model_files(self) -> Path:
        return self.root / "files"


class BentoStores:
    """`root` is a BENTOML_HOME."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def model_folder(self, tag: str) -> Path:
        return self.root.joinpath("models", *tag.split(":"))

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        parent = self.root / "staging"
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            staging = Staging(Path(folder))
            staging.model_files.mkdir()
            yield staging

    def publish(self, staging: Staging, manifest: Manifest, number: int) -> str:
        """Build a model and a Bento from the staged files, move them into the stores, and return their tag."""
        # BentoML matches tags by prefix and, on import, keeps any model that already has the tag. A random suffix of
        # fixed length makes both harmless.
        name, version = f"endcap-{manifest.family}", f"v{number}-{secrets.token_hex(6)}"
        tag = f"{name}:{version}"
        manifest.write(staging.model_files)
        built = staging.root / "bentoml"
        _build(staging, built, tag, number)
        for store in ("models", "bentos"):
            shelf = self.root / store / name
            shelf.mkdir(parents=True, exist_ok=True)
            _flush(*(built / store / name).rglob("*"))
            (built / store / name / version).rename(shelf / version)
            (built / store / name / "latest").replace(shelf / "latest")
            _flush(shelf, shelf.parent)
        return tag


def _build(staging: Staging, store: Path, tag: str, number: int) -> None:
    # A subprocess, because BentoML fixes its home on import and a second build would pack the first one's model.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BENTOML_")}
    environment |= _BUILD_SETTINGS | {"BENTOML_HOME": str(store)}
    command = [sys.executable, "-P", "-m", f"{__package__}.bento_build", str(staging.model_files), tag, str(number)]
    build = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if build.returncode:
        cause = build.stderr.strip().rpartition("\n")[2] or f"exit status {build.returncode}"
        raise ArtifactError(f"BentoML could not build {tag}: {cause}")


def _flush(*paths: Path) -> None:
    """Get files and folders onto the disk before the registry's row says that they are there."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
