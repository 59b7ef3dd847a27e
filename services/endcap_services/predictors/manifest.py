"""The record of a training run: what it read, what it made and how well that did."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from endcap_services.errors import ArtifactError

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"


@dataclass(frozen=True)
class Score:
    """One measure of a model, beside a naive baseline on the same held-out data."""

    metric: str
    value: float
    baseline: str
    baseline_value: float
    higher_is_better: bool = True
    #: Of `value`, from the sampling of the held-out data. Gates take twice this as noise. Zero where it is not known.
    standard_error: float = 0.0

    @property
    def loses(self) -> bool:
        return self.lead_over(self.baseline_value) < 0

    def lead_over(self, other: float) -> float:
        """Above zero where this is the better of the two."""
        return self.value - other if self.higher_is_better else other - self.value


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """It holds no time of training or version number, so it stays the same from one registry to another."""

    format_version: int = FORMAT_VERSION
    family: str
    #: SHA-256 of each of the artifact's files, by name.
    checksums: dict[str, str]
    #: The artifact's `meta`.
    model: dict[str, Any]
    #: The options that training was given.
    parameters: dict[str, Any]
    #: Those of them that choose how to fit.
    recipe: dict[str, Any] = field(default_factory=dict)
    libraries: dict[str, str]
    #: A hash of the rows that were kept, whatever their order.
    data_fingerprint: str
    #: YYYY-MM-DD, or empty where the data had no dates.
    data_start_date: str
    data_end_date: str
    #: For each input file, its columns' roles, its rows kept and dropped, and a profile of those kept.
    inputs: list[dict[str, Any]]
    #: What the scores were measured on, in words.
    held_out: str
    #: The first is the headline, which promotion checks.
    scores: list[Score]
    #: Production's recipe at the time, if it was another one, and its headline score on the same split.
    rival_recipe: dict[str, Any] | None = None
    rival_score: Score | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "Manifest":
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise ArtifactError(
                f"the model has format {fields['format_version']}, and this Endcap reads formats up to "
                f"{FORMAT_VERSION}; upgrade Endcap"
            )
        fields["scores"] = [Score(**score) for score in fields["scores"]]
        fields["rival_score"] = fields.get("rival_score") and Score(**fields["rival_score"])
        return cls(**fields)

    def write(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(self.to_json())

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls.from_json((folder / FILE_NAME).read_text())
