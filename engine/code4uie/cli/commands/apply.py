"""`code4uie apply`."""

from argparse import ArgumentParser, Namespace

import code4uie
from code4uie.cli import display


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corrections", help="the file that a page saved")
    parser.add_argument("results", help="it is changed in place")


def run(arguments: Namespace) -> int:
    changed = code4uie.apply_corrections(arguments.corrections, arguments.results)
    display.say(f"Changed {display.amount(changed, 'result')} in {arguments.results}")
    return 0
