"""This host's copies of the versions in the object store: it pulls them when needed, and lets them go again."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from endcap_services.errors import ArtifactError
from endcap_services.predictors.artifact import Artifact
from endcap_services.registry.lineups import Lineup
from endcap_services.registry.locks import file_lock
from endcap_services.registry.object_store import ObjectStore
from endcap_services.registry.records import Archive, Version
from endcap_services.registry.stores import BentoStores, parts_of

#: For each model, a host keeps the versions in use, this many to fall back on, and this many others that it used last.
FALLBACKS, OTHERS = 2, 4


class Copies:
    """Each copy has an empty file, whose time is its last use. Without one, files may be the only ones, and stay."""

    def __init__(self, stores: BentoStores, objects: ObjectStore) -> None:
        self.objects = objects
        self._stores = stores
        self._stamps = stores.root / "copies"

    def claim(self, tag: str) -> None:
        """Say, before its files are written, that a version is here only as a copy."""
        self._stamps.mkdir(exist_ok=True)
        self._stamp(tag).touch()

    def note_use(self, tag: str) -> None:
        with suppress(OSError):
            if self._stamp(tag).exists():
                self._stamp(tag).touch()

    def upload(self, tag: str) -> Archive:
        with self._stores.staging() as staging:
            self._stores.export(tag, staging.archive)
            return self.objects.put(tag, staging.archive)

    def mend(self, version: Version) -> None:
        """Pull the version unless it is here whole. Of several processes that need it, one pulls and the rest wait."""
        with self._stores.in_use(), file_lock(self._stores.root / f"{parts_of(version.tag)[0]}.lock"):
            try:
                Artifact.load(self._stores.model_folder(version.tag), version.manifest)
                return
            except ArtifactError as error:
                local = f"{error}, and " if self._stores.has(version.tag) else ""
            if not local:
                self.claim(version.tag)
            try:
                self.pull(version, self._stores)
            except ArtifactError as error:
                raise ArtifactError(f"{local}{error}") from None

    def pull(self, version: Version, stores: BentoStores) -> None:
        assert version.archive
        with stores.staging() as staging:
            with staging.archive.open("wb") as file:
                self.objects.get(version.tag, version.archive, file)
            stores.unpack(staging, version.tag)

    def trim(self, lineups: Mapping[str, Lineup]) -> None:
        """Delete the copies that are not wanted, pruned versions' among them. The caller is alone in the stores."""
        stamps = sorted(self._stamps.glob("*"), key=lambda stamp: stamp.stat().st_mtime_ns, reverse=True)
        tags = [stamp.name.replace("+", ":") for stamp in stamps]
        here = list(filter(self._stores.has, tags))
        unwanted = set(tags).difference(*(_wanted(lineup, here) for lineup in lineups.values()))
        self._stores.remove(unwanted)
        for tag in unwanted:
            self._stamp(tag).unlink()

    def _stamp(self, tag: str) -> Path:
        return self._stamps / "+".join(parts_of(tag))


def _wanted(lineup: Lineup, here: Collection[str]) -> set[str]:
    """`here` has the latest used first."""
    wanted = {lineup.tags[number] for number in lineup.needed()}
    wanted.update([tag for number in lineup.fallbacks if (tag := lineup.tags[number]) in here][:FALLBACKS])
    others = set(lineup.tags.values()) - wanted
    return wanted.union([tag for tag in here if tag in others][:OTHERS])
