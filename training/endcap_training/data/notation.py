"""Settles how a column is written, such as day first or month first, from the cells that show it."""

from dataclasses import dataclass, field

import polars as pl

from endcap_services.errors import DataError


@dataclass
class Evidence:
    """What the cells seen so far show. It grows by `|=`, and the examples do not depend on their order."""

    #: For each value of the option, a cell that no other value explains.
    proofs: dict[str, str] = field(default_factory=dict)
    #: A cell that reads differently under each, or nothing.
    doubtful: str = ""

    @classmethod
    def of(cls, proofs: dict[str, pl.Series], doubtful: pl.Series) -> "Evidence":
        return cls(
            {value: str(cells.min()) for value, cells in proofs.items() if len(cells)}, str(doubtful.min() or "")
        )

    def __or__(self, other: "Evidence") -> "Evidence":
        proofs = dict(sorted([*self.proofs.items(), *other.proofs.items()], reverse=True))
        return Evidence(proofs, min(filter(None, (self.doubtful, other.doubtful)), default=""))


@dataclass(frozen=True)
class Notation:
    option: str
    #: The first serves where no cell depends on the choice.
    values: tuple[str, str]
    #: Completes "It could be …".
    readings: str

    def settle(self, column: Evidence, others: Evidence) -> str:
        """`others` is from all such columns of the same files. They decide what the column itself leaves open."""
        cure = "choose with " + " or ".join(f"{self.option} {value}" for value in self.values)
        if len(column.proofs) > 1:
            raise DataError(f"it has both {' and '.join(repr(column.proofs[value]) for value in self.values)}; {cure}")
        for evidence in (column, others):
            if len(evidence.proofs) == 1:
                return next(iter(evidence.proofs))
        if column.doubtful:
            raise DataError(f"{column.doubtful!r} could be {self.readings}; {cure}")
        return self.values[0]
