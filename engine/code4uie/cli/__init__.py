"""The command line: a thin caller of the Python API. Nothing heavy is imported before a command needs it."""

import os
import signal
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from types import FrameType

from code4uie.cli.arguments import parser
from code4uie.errors import InputError, JobStopped

BAD_INPUT, STOPPED = 2, 3


class _Terminated(KeyboardInterrupt):
    pass


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    from code4uie.cli import commands, display

    # A Windows pipe or an old locale has few characters, and the text may have any.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    display.log_to_stderr()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        return int(getattr(commands, arguments.command)(arguments))
    except InputError as error:
        display.say(f"error: {error}")
        return BAD_INPUT
    except JobStopped as error:
        display.say(f"stopped: {error}", *_how_to_resume(arguments))
        return STOPPED
    except KeyboardInterrupt as interrupt:
        display.say("interrupted", *_how_to_resume(arguments))
        # Threads may be deep in a download, a read or a model, and all that matters is on disk.
        os._exit(128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT))
    except BrokenPipeError:
        os._exit(141)  # Whatever read our output has stopped, as `head` does.
    except OSError as error:
        display.say(f"error: {error}")
        return BAD_INPUT


def _terminate(number: int, frame: FrameType | None) -> None:
    raise _Terminated


def _how_to_resume(arguments: object) -> list[str]:
    resumable = getattr(arguments, "command", "") in ("extract", "demo") and getattr(
        arguments, "output", None
    )
    return ["Running the same command resumes the job."] if resumable else []
