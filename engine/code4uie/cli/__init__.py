"""The command line: a thin caller of the Python API. Nothing heavy is imported before a command needs it."""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from types import FrameType

from code4uie.cli import display
from code4uie.cli.commands import PURPOSES
from code4uie.errors import InputError, JobStopped

BAD_INPUT, STOPPED = 2, 3
_EXIT_STATUS = """exit status: 0 all done; 1 some rows were bad, or documents got no answer;
2 bad usage or input; 3 stopped, and the same command resumes; 130 Ctrl-C"""


class _Terminated(KeyboardInterrupt):
    pass


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    # A Windows pipe or an old locale has few characters, and the text may have any.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    display.log_to_stderr()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        return int(arguments.run(arguments))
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


def _parse(argv: Sequence[str]) -> Namespace:
    root = ArgumentParser(
        prog="code4uie",
        description="Entities, relations and events with exact offsets, from an LLM and a few examples.",
        epilog=_EXIT_STATUS,
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in PURPOSES.items():
        parser = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name in argv[:1]:
            command = import_module(f"code4uie.cli.commands.{name}")
            command.add_arguments(parser)
            parser.set_defaults(run=command.run)
    return root.parse_args(argv)


def _terminate(number: int, frame: FrameType | None) -> None:
    raise _Terminated


def _how_to_resume(arguments: object) -> list[str]:
    resumable = getattr(arguments, "command", "") in ("extract", "demo", "train") and getattr(
        arguments, "output", None
    )
    return ["Running the same command resumes the job."] if resumable else []
