"""`code4uie demo`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import code4uie
from code4uie.cli import display, jobs
from code4uie.records import Record

_DEMO = Path(__file__).parents[2] / "demo"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", default="demo-results.jsonl")
    parser.add_argument("--model", default="local", metavar="local:NAME", help="another embedded model")


def run(arguments: Namespace) -> int:
    with code4uie.Extractor(
        _DEMO / "schema.py", examples=_DEMO / "examples.jsonl", model=arguments.model
    ) as extractor:
        status = jobs.run(extractor, _DEMO / "news.jsonl", arguments.output)
    for record in sorted(code4uie.Files(arguments.output), key=lambda record: record.id):
        _show_record(record)
    display.say(
        f"The results are in {arguments.output}. The embedded model is tiny and makes mistakes.",
        "For real work, give `code4uie extract` a strong one, such as --model openai:gpt-6-luna.",
    )
    return status


def _show_record(result: Record) -> None:
    lines = [f"{result.id}: {result.text}"]
    lines += [f"  {e.type:13} {e.text} [{e.start}:{e.end}]" for e in result.entities or ()]
    lines += [f"  {r.type:13} {r.head.text} -> {r.tail.text}" for r in result.relations or ()]
    for event in result.events or ():
        details = [f"{argument.role}: {argument.mention.text}" for argument in event.arguments]
        details += [name for name, value in (event.attributes or {}).items() if value is True]
        lines.append(
            f"  {event.type:13} {event.trigger.text if event.trigger else ''} ({', '.join(details)})"
        )
    lines += [f"  {'problem':13} {problem.kind}: {problem.detail}" for problem in result.problems]
    display.write("\n".join(lines) + "\n")
