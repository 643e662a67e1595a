"""`code4uie schemas`."""

import ast
import sys
from argparse import ArgumentParser, Namespace

from code4uie.errors import InputError
from code4uie.schema import shipped_schemas


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?")


def run(arguments: Namespace) -> int:
    shipped = shipped_schemas()
    if arguments.name is None:
        for name, path in shipped.items():
            print(f"{name:9}{(ast.get_docstring(ast.parse(path.read_bytes())) or '').splitlines()[0]}")
    elif file := shipped.get(arguments.name.lower()):
        sys.stdout.buffer.write(file.read_bytes())
    else:
        raise InputError(f"there is no schema {arguments.name}. The schemas are: {', '.join(shipped)}")
    return 0
