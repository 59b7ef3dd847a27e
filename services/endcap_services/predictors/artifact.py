"""A fitted model as plain data, and its form on disk: `.npy` arrays, text files and a manifest. No pickle."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.errors import ArtifactError
from endcap_services.predictors.manifest import Manifest


@dataclass(frozen=True)
class Artifact:
    """All that a predictor needs. Loaded arrays are read-only memory maps, which worker processes share."""

    arrays: dict[str, NDArray[Any]]
    texts: dict[str, str] = field(default_factory=dict)
    #: Small JSON values, such as feature order and chosen parameters. They are stored in the manifest.
    meta: dict[str, Any] = field(default_factory=dict)

    def save(self, folder: Path) -> dict[str, str]:
        """Write the arrays and texts, and return each file's checksum by name."""
        for name, array in self.arrays.items():
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
        for name, text in self.texts.items():
            (folder / f"{name}.txt").write_bytes(text.encode())
        files = [f"{name}.npy" for name in self.arrays] + [f"{name}.txt" for name in self.texts]
        return {name: _checksum(folder / name) for name in sorted(files)}

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> "Artifact":
        """Open the files that `manifest` lists, after checking every byte of them."""
        artifact = cls({}, {}, manifest.model)
        for name, expected in manifest.checksums.items():
            try:
                artifact._add(folder / name, expected)
            except OSError as error:  # It may go at any step, as when its version is pruned.
                problem = "is missing" if isinstance(error, FileNotFoundError) else f"cannot be read: {error.strerror}"
                raise ArtifactError(f"{folder / name} {problem}") from None
            except (ValueError, EOFError):
                raise ArtifactError(f"{folder / name} is not a model's data file") from None
        return artifact

    def _add(self, path: Path, checksum: str) -> None:
        if _checksum(path) != checksum:
            raise ArtifactError(f"{path} is damaged: its checksum does not match the manifest")
        if path.suffix == ".npy":
            # A plain view, because indexing np.memmap itself goes through slow Python hooks.
            self.arrays[path.stem] = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        else:
            self.texts[path.stem] = path.read_bytes().decode()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
