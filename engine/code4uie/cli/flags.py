"""Flags that several commands take, and what they become."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import Any, get_args

import code4uie
from code4uie.options import Retrieval, TaskName
from code4uie.read import files_of, kind_by_name


def add_inputs(command: ArgumentParser) -> None:
    command.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="files, folders, globs, URLs, or - for stdin"
    )
    command.add_argument("--text-column", metavar="NAME", help="where it is not obvious")
    command.add_argument("--id-column", metavar="NAME")
    add_encoding(command)


def add_encoding(command: ArgumentParser) -> None:
    command.add_argument("--encoding", metavar="NAME", help="of text files, such as cp1252 (default: UTF-8)")


def add_schema(group: Any) -> None:
    group.add_argument("--schema", metavar="NAME|FILE.py", help="default: taken from the examples' labels")
    group.add_argument("--task", choices=get_args(TaskName), help="default: every kind in the schema")


def add_retrieval(group: Any) -> None:
    group.add_argument("--retrieval", choices=get_args(Retrieval), help="default: hybrid")
    group.add_argument(
        "--encoder", metavar="NAME", help="the embedding model, or column:NAME for your own vectors"
    )
    group.add_argument("--anonymiser", metavar="NAME", help="the flair tagger of anonymous retrieval")


def files(arguments: Namespace) -> code4uie.Files:
    options = {name: getattr(arguments, name) for name in ("text_column", "id_column", "encoding")}
    return code4uie.Files(*arguments.inputs, **options)


def results(arguments: Namespace) -> Any:
    return encoded_unless_json([arguments.results], arguments.encoding) or arguments.results


def encoded_unless_json(paths: list[str] | None, encoding: str | None) -> code4uie.Files | None:
    """Results, indexes and typed examples are JSON in UTF-8, whatever the files beside them are in."""
    if not (paths and encoding) or any(
        file.piped or kind_by_name(file) == "JSON" for file in files_of(paths)
    ):
        return None
    return code4uie.Files(*paths, encoding=encoding)


def options(cls: Any, arguments: Namespace) -> Any:
    return cls(
        **{field.name: getattr(arguments, field.name) for field in fields(cls) if field.name in arguments}
    )
