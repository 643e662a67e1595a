"""`code4uie status`."""

from argparse import ArgumentParser, Namespace

import code4uie
from code4uie.cli import display, progress
from code4uie.job.summary import Summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("output", nargs="?", default="results.jsonl", metavar="RESULTS")
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> int:
    summary = code4uie.job_status(arguments.output)
    if arguments.json:
        display.as_json(summary)
    else:
        _show_status(summary)
    return 0


def _show_status(summary: Summary) -> None:
    display.write(summary.state + (f": {summary.reason}" if summary.reason else ""))
    if summary.state == "running":
        display.write(progress.pulse(summary))
    display.write("\n".join(progress.report(summary)))
    for document_id, reason in summary.failures.items():
        display.write(f"failed {document_id}: {reason}")
    for document_id in summary.first_unanswered:
        display.write(f"unanswered in part: {document_id}")
    for row in summary.first_bad_rows:
        display.write(f"bad row {row}")
