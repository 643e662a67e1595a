"""The ways one attempt can go wrong, beyond the errors that users see."""

from enum import Enum, auto

from code4uie.call.model import Reply, Usage
from code4uie.errors import CallFailed, JobStopped


class Cause(Enum):
    QUOTA = auto()
    SERVER = auto()
    UNREACHABLE = auto()
    DROPPED = auto()
    TIMEOUT = auto()
    REJECTED = auto()
    """A 403, a 404 or a page that is no reply: a wrong setting only if all calls get it."""
    PARAMETER = auto()
    """The model does not take a parameter that we chose, and the next attempt leaves it out."""


class TryAgain(Exception):
    def __init__(self, cause: Cause, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.after = after

    @property
    def may_be_billed(self) -> bool:
        return self.cause in (Cause.DROPPED, Cause.TIMEOUT)


class NotFound(JobStopped):
    """A 404."""


class Declined(CallFailed):
    """The model would not answer, and billed for that."""

    def __init__(self, message: str, usage: Usage) -> None:
        super().__init__(message)
        self.usage = usage

    def as_reply(self) -> Reply:
        return Reply(str(self), self.usage, declined=True)
