"""The errors that Endcap explains to its users. Any other exception is a fault of ours, and callers never see it."""


class EndcapError(Exception):
    """Its message is written for the user: what is wrong and, where there is one, the cure."""


class InvalidArgumentError(EndcapError):
    """A request or a setting has a bad value in `field`."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}"


class NotFoundError(EndcapError):
    """Something that was asked for by name does not exist."""


class PreconditionError(EndcapError):
    """The request is sound, but something has to be done first, such as training a model."""


class DataError(EndcapError):
    """An input file cannot be read, or holds too little to learn from."""


class ArtifactError(EndcapError):
    """A stored model is missing, damaged or cannot answer."""


class RefusedError(PreconditionError):
    """A version failed a gate."""


class HeldError(PreconditionError):
    """Automatic promotion is held, by a freeze, a rollback or an experiment."""


class UnauthenticatedError(EndcapError):
    """The call needs a token, and has none or a wrong one."""


class PermissionDeniedError(EndcapError):
    """The token is of another role, or no token would allow the call."""


class UnavailableError(EndcapError):
    """Something that the call needs, such as the database, is down. Trying again later may work."""


class OverloadedError(EndcapError):
    """The server has more work waiting than it accepts. The call was not started."""


class DeadlineError(EndcapError):
    """The caller's deadline passed before the work began."""
