"""Every error that code4uie raises on purpose. Their messages are written for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class Code4UIEError(Exception):
    """The root of the tree."""


class InputError(Code4UIEError):
    """A file, schema or option is wrong, and the user must change it."""


class JobStopped(Code4UIEError):
    """The job cannot go on now (budget, key, credit, dead endpoint, full disk), but can be resumed."""


class CallFailed(Code4UIEError):
    """One request failed for good. Its document fails, and the job goes on."""


class PromptTooLong(CallFailed):
    """The prompt and the room for its reply do not fit the model."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the import of an optional library, so that its absence names the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing). "
            f'In the code4uie folder, run: pip install ".[{extra}]"'
        ) from error
