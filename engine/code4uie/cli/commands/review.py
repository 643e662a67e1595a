"""`code4uie review`."""

from argparse import ArgumentParser, Namespace

import code4uie
from code4uie.cli import display, flags
from code4uie.cli.commands.view import add_page, page_of

_SUFFIX = ".review.html"


def add_arguments(parser: ArgumentParser) -> None:
    add_page(parser, _SUFFIX)
    parser.add_argument("--top", type=int, default=200, metavar="N", help="how many documents (default: 200)")


def run(arguments: Namespace) -> int:
    page = page_of(arguments, _SUFFIX)
    count = code4uie.write_review(flags.results(arguments), page, top=arguments.top, schema=arguments.schema)
    display.say(f"Open {page} in a browser, to check {display.amount(count, 'document')}")
    return 0
