"""`code4uie convert`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import code4uie
from code4uie.api.files import as_labelled
from code4uie.cli import display, flags
from code4uie.errors import InputError
from code4uie.read import read_rows
from code4uie.records import BadRow, Record
from code4uie.store.database import state_folder

_SHOWN_OF_A_KIND = 3


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_inputs(parser)
    parser.add_argument("-o", "--output", required=True, metavar="OUT")
    parser.add_argument(
        "--to",
        metavar="FORMAT",
        help="records, csv, xlsx, parquet, graphml, conll, brat, label-studio, doccano or spacy; "
        "default: by OUT's name",
    )
    parser.add_argument(
        "--rows",
        metavar="CLASS",
        help="a table with a row for each event, relation or entity of this class, and a column for each "
        "role and value",
    )
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists")


def run(arguments: Namespace) -> int:
    output = Path(arguments.output)
    _spare_results(output)
    if output.is_file() and output.stat().st_size and not arguments.force:
        raise InputError(f"{output} exists. Choose another name, or replace it with --force")
    counts: Counter[str] = Counter()
    flaws: Counter[str] = Counter()

    def records() -> Iterator[Record]:
        for row in read_rows(arguments.inputs, skip=[output], **flags.files(arguments).columns):
            if isinstance(row, BadRow):
                counts["bad rows"] += 1
                display.say(f"Skipped {row}")
                continue
            counts["documents"] += 1
            counts.update({str(kind): len(getattr(row, kind)) for kind in row.labelled})
            for problem in row.problems:
                flaws[problem.kind] += 1
                if flaws[problem.kind] <= _SHOWN_OF_A_KIND:
                    passage = row.text[problem.start : problem.end][:80]
                    display.say(f"{row.id}: {problem.kind}: {problem.detail} (at {passage!r})")
            yield row

    rows = arguments.rows and as_labelled(arguments.rows, arguments.inputs[0])
    lost = code4uie.convert(records(), output, to=arguments.to, rows=rows)
    display.say(f"Wrote {output}{' from' if rows else ':'} {display.counted(counts) or 'nothing'}")
    if flaws:
        display.say(f"Problems in the records: {display.counted(flaws)}")
    if lost:
        display.say(f"What this format cannot hold: {display.counted(lost)}")
    return int(counts["bad rows"] > 0)


def _spare_results(output: Path) -> None:
    if state_folder(output).exists() and output.exists():
        raise InputError(f"{output} holds a job's results, so it is never replaced. Choose another name")
