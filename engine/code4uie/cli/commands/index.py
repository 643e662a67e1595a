"""`code4uie index`."""

from argparse import ArgumentParser, Namespace

import code4uie
from code4uie.cli import display, flags
from code4uie.options import Method


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("examples", nargs="+", metavar="EXAMPLES")
    parser.add_argument("-o", "--output", required=True, metavar="INDEX")
    flags.add_encoding(parser)
    flags.add_retrieval(parser)


def run(arguments: Namespace) -> int:
    examples = arguments.encoding and code4uie.Files(*arguments.examples, encoding=arguments.encoding)
    count = code4uie.build_index(
        examples or arguments.examples, arguments.output, method=flags.options(Method, arguments)
    )
    display.say(f"Indexed {count:,} distinct sentences. Use it with --examples {arguments.output}")
    return 0
