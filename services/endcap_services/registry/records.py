"""What the registry says about a version, and about who changes it."""

import getpass
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import NamedTuple

from endcap.v1.versions_pb2 import GateOutcome, GateResult, ModelVersion, Score
from endcap_services.api import fields
from endcap_services.predictors.manifest import Manifest

PRODUCTION = "production"
#: The actor that registers the demo's models in a real registry, where they only stand in until there is a real one.
SYNTHETIC = "synthetic demo"


class Archive(NamedTuple):
    """What the database records of an exported Bento. Nothing from the object store is opened until it matches."""

    checksum: str
    size: int


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    #: The tag of both the Bento and its model. No other version in any registry has it.
    tag: str
    created_at: datetime
    created_by: str
    #: The version that was production when this one was registered.
    parent: int | None
    imported_from: str | None
    manifest: Manifest
    aliases: tuple[str, ...]
    #: None unless the object store has it.
    archive: Archive | None = None

    def to_message(self) -> ModelVersion:
        manifest = self.manifest
        message = ModelVersion(
            name=self.name,
            version=str(self.number),
            aliases=self.aliases,
            bento_tag=self.tag,
            data_end_date=manifest.data_end_date,
            scores=[Score(**asdict(score)) for score in manifest.scores],
            created_by=self.created_by,
            parent_version=str(self.parent or ""),
            imported_from=self.imported_from or "",
            data_fingerprint=manifest.data_fingerprint,
            parameters={name: json.dumps(value) for name, value in manifest.parameters.items()},
            rows=sum(file["rows_kept"] for file in manifest.inputs),
            held_out=manifest.held_out,
        )
        message.create_time.FromDatetime(self.created_at)
        return message


def local_user() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return os.environ.get("ENDCAP_ACTOR") or getpass.getuser()
    return f"user {os.getuid()}"


@dataclass(frozen=True)
class Change:
    """Who changes the registry, and why."""

    actor: str = field(default_factory=local_user)
    reason: str = ""

    @classmethod
    def claimed(cls, actor: str, reason: str, way: str, prefix: str = "") -> "Change":
        """Made with the admin token, which names nobody, so the history marks the name as the caller's own claim."""
        fields.check_length(f"{prefix}actor", actor, 200, least=0)
        fields.check_length(f"{prefix}reason", reason, 2000, least=0)
        return cls(f"{actor or 'an admin'} (by {way})", reason)


def outcome_of(gate: GateResult) -> str:
    """Such as `passed`."""
    return GateOutcome.Name(gate.outcome).removeprefix("GATE_OUTCOME_").lower()
