"""Puts models and Bentos into BentoML's stores, whole or not at all.

BentoML writes into a store in place, so racing writers collide and readers see half a model. Each version is
therefore built in a private store and renamed into the real one. Reading needs no BentoML, which is slow to import.
"""

import os
import re
import secrets
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from endcap_services.errors import ArtifactError
from endcap_services.files import flush
from endcap_services.predictors.manifest import Manifest
from endcap_services.registry.locks import file_lock

#: A Bento needs its model, so they go in in this order, and out in the other.
_STORES = ("models", "bentos")
_TAG = re.compile(r"(endcap-[a-z_]+):(v[0-9]+-[0-9a-f]+)")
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

    @property
    def archive(self) -> Path:
        return self.root / "bento.tar"


class BentoStores:
    """`root` is a BENTOML_HOME."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._scratch = root / "staging"

    def model_folder(self, tag: str) -> Path:
        return self._folder("models", tag)

    def has(self, tag: str) -> bool:
        return self.model_folder(tag).exists()

    def in_use(self) -> AbstractContextManager[bool]:
        """Nothing is removed from the stores while anyone is inside this."""
        return self._lock(shared=True)

    def alone(self, *, wait: bool) -> AbstractContextManager[bool]:
        """Yields whether nobody else is using the stores, as `remove` needs."""
        return self._lock(wait=wait)

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        with self.in_use():
            self._scratch.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                staging = Staging(Path(folder))
                staging.model_files.mkdir()
                yield staging

    def publish(self, staging: Staging, manifest: Manifest, tag: str, number: int) -> None:
        """Build a model and a Bento from the staged files, and move them into the stores."""
        manifest.write(staging.model_files)
        built = BentoStores(staging.root / "bentoml")
        _build(staging, built.root, tag, number)
        for store in _STORES:
            self._move_in(staging, built._folder(store, tag), self._folder(store, tag))

    def export(self, tag: str, path: Path) -> None:
        """Write what `bentoml export` would: a tar file of the Bento with its model inside, the same each time."""
        name, version = parts_of(tag)
        with tarfile.open(path, "w") as archive:
            for prefix, store in (("", "bentos"), (f"models/{name}/{version}/", "models")):
                folder = self._folder(store, tag)
                for file in sorted(folder.rglob("*")):
                    if file.is_file() and "__pycache__" not in file.parts:
                        member = tarfile.TarInfo(prefix + file.relative_to(folder).as_posix())
                        member.size, member.mode = file.stat().st_size, 0o755 if file.stat().st_mode & 0o100 else 0o644
                        with file.open("rb") as content:
                            archive.addfile(member, content)

    def unpack(self, staging: Staging, tag: str) -> None:
        """Move the staged archive's model and Bento into the stores, in place of any that are there."""
        bento, model = staging.root / "bento", staging.root.joinpath("bento", "models", *parts_of(tag))
        try:
            with tarfile.open(staging.archive, "r:") as archive:
                archive.extractall(bento, [member for member in archive if member.isfile()], filter="data")
        except tarfile.TarError as error:
            raise ArtifactError(f"the archive of {tag} is not one that Endcap wrote: {error}") from None
        if not model.is_dir():
            raise ArtifactError(f"the archive of {tag} has no such model")
        model = model.rename(staging.root / "model")
        shutil.rmtree(bento / "models")
        # Here the model goes last, because a host that has the model does not pull again.
        self._move_in(staging, bento, self._folder("bentos", tag))
        self._move_in(staging, model, self._folder("models", tag))

    def copy(self, tag: str, other: "BentoStores") -> None:
        for store in _STORES:
            target = shutil.copytree(self._folder(store, tag), other._folder(store, tag))
            flush(*target.rglob("*"))

    def remove(self, tags: Iterable[str]) -> None:
        """Also empties the scratch folder. BentoML mends a `latest` that names a removed version by itself."""
        self._scratch.mkdir(exist_ok=True)
        for tag in tags:
            for store in reversed(_STORES):
                # Renamed first, so that no crash leaves half a folder in a store.
                with suppress(FileNotFoundError):
                    self._folder(store, tag).rename(self._scratch / secrets.token_hex(8))
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _move_in(self, staging: Staging, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        flush(source, *source.rglob("*"))
        with suppress(FileNotFoundError):
            target.rename(staging.root / secrets.token_hex(8))
        source.rename(target)
        (latest := staging.root / "latest").write_text(max(_versions_in(target.parent))[1])
        flush(latest)
        latest.replace(target.with_name("latest"))
        flush(target.parent, target.parent.parent)

    def _folder(self, store: str, tag: str) -> Path:
        return self.root.joinpath(store, *parts_of(tag))

    def _lock(self, **how: bool) -> AbstractContextManager[bool]:
        self.root.mkdir(exist_ok=True)
        return file_lock(self.root / "stores.lock", **how)


def new_tag(name: str, number: int) -> str:
    """BentoML matches tags by prefix and, on import, keeps any model that already has the tag. A random suffix of
    fixed length makes both harmless."""
    return f"endcap-{name}:v{number}-{secrets.token_hex(6)}"


def parts_of(tag: str) -> tuple[str, str]:
    """A tag's name and version. They become parts of paths, so neither can lead out of a store."""
    if not (parts := _TAG.fullmatch(tag)):
        raise ArtifactError(f"{tag[:80]!r} is not a tag that Endcap wrote")
    return parts[1], parts[2]


def _versions_in(folder: Path) -> list[tuple[int, str]]:
    return [(int(match[1]), entry.name) for entry in folder.iterdir() if (match := re.match(r"v(\d+)-", entry.name))]


def _build(staging: Staging, store: Path, tag: str, number: int) -> None:
    # A subprocess, because BentoML fixes its home on import and a second build would pack the first one's model.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BENTOML_")}
    environment |= _BUILD_SETTINGS | {"BENTOML_HOME": str(store)}
    command = [sys.executable, "-P", "-m", f"{__package__}.bento_build", str(staging.model_files), tag, str(number)]
    build = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if build.returncode:
        cause = build.stderr.strip().rpartition("\n")[2] or f"exit status {build.returncode}"
        raise ArtifactError(f"BentoML could not build {tag}: {cause}")
