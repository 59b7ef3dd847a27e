"""What `endcap loadtest` was asked for."""

from dataclasses import dataclass

from endcap_cli.loadtest.keys import Mix


@dataclass(frozen=True)
class Settings:
    """Each field is the option of that name."""

    rate: float | None
    search: bool
    concurrency: int
    max_in_flight: int
    duration: float
    warm_up: float
    timeout: float
    connections: int
    processes: int
    keys: Mix
    requests: int | None
    seed: int
    during_experiment: bool
    max_p99: float | None
    max_error_rate: float
    min_rate: float | None

    @property
    def mode(self) -> str:
        return "search" if self.search else "fixed-rate" if self.rate else "closed-loop"
