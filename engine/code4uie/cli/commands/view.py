"""`code4uie view`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import code4uie
from code4uie.cli import display, flags
from code4uie.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_page(parser, ".html")
    parser.add_argument("--gold", nargs="+", metavar="FILE", help="show misses and false hits")


def run(arguments: Namespace) -> int:
    page = page_of(arguments, ".html")
    gold = code4uie.Files(*arguments.gold, encoding=arguments.encoding) if arguments.gold else None
    code4uie.write_viewer(flags.results(arguments), page, gold=gold, schema=arguments.schema)
    display.say(f"Open {page} in a browser")
    return 0


def add_page(parser: ArgumentParser, suffix: str) -> None:
    parser.add_argument("results")
    parser.add_argument("-o", "--output", metavar="PAGE", help=f"default: beside the results, as {suffix}")
    parser.add_argument("--schema", help="the types to offer (default: the job's, or those in the results)")
    flags.add_encoding(parser)


def page_of(arguments: Namespace, suffix: str) -> Path:
    page = Path(arguments.output or Path(arguments.results).with_suffix(suffix))
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: the page's name must end in .html")
    if page.is_file() and page.stat().st_size and b"code4uie" not in page.read_bytes()[:1000]:
        raise InputError(f"{page} exists and is not a page that code4uie wrote. Choose another name with -o")
    return page
