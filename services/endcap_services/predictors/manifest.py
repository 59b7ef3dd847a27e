"""The record of a training run: what it read, what it made and how well that did."""

import json
from dataclasses import asdict, dataclass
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
        return self.value < self.baseline_value if self.higher_is_better else self.value > self.baseline_value


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """It holds no time of training, so the same input and seed give the same manifest."""

    format_version: int = FORMAT_VERSION
    family: str
    #: SHA-256 of each of the artifact's files, by name.
    checksums: dict[str, str]
    #: The artifact's `meta`.
    model: dict[str, Any]
    #: The options that training was given.
    parameters: dict[str, Any]
    libraries: dict[str, str]
    #: A hash of the rows that were kept, whatever their order.
    data_fingerprint: str
    #: YYYY-MM-DD, or empty where the data had no dates.
    data_start_date: str
    data_end_date: str
    #: For each input file, its columns' roles and its rows kept and dropped.
    inputs: list[dict[str, Any]]
    #: What the scores were measured on, in words.
    held_out: str
    #: The first is the headline, which promotion checks.
    scores: list[Score]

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
        return cls(**fields | {"scores": [Score(**score) for score in fields["scores"]]})

    def write(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(self.to_json())

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls.from_json((folder / FILE_NAME).read_text())
