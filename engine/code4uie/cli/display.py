"""What the terminal shows. Results go to stdout, and everything about them to stderr."""

import logging
import re
import sys
from collections.abc import Mapping, Sequence
from datetime import timedelta

import orjson


def say(*lines: str) -> None:
    write("\n".join(lines), to_stderr=True)


def as_json(value: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def log_to_stderr() -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    log = logging.getLogger("code4uie")
    log.handlers, log.propagate = [Handler()], False
    log.setLevel(logging.INFO)


def amount(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *rest in (header, *rows):
        write("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=False)]))


def write(text: str, *, to_stderr: bool = False) -> None:
    # Documents and servers' messages pass through here, and must not be able to drive the terminal.
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda char: repr(char[0])[1:-1], text)
    print(shown, file=sys.stderr if to_stderr else sys.stdout, flush=True)
