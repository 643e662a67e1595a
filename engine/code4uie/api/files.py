"""The Python API for files of results and labels. Each takes paths, `Files(...)` or records."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from code4uie.options import Method, TaskName, check_choice
from code4uie.read import read
from code4uie.records import Record
from code4uie.retrieve.index import Examples, Retriever, save_index
from code4uie.score import Evaluation, measures_in, measures_of, respelled, score
from code4uie.store.database import saved_database
from code4uie.task import TASKS

log = logging.getLogger("code4uie")

PathLike = str | os.PathLike[str]
Records = PathLike | Iterable[Record]


def evaluate(
    results: Records, gold: Records, *, task: TaskName | None = None, heads: str | None = None
) -> Evaluation:
    """With `heads`, a spaCy model's name or `rule`, an argument needs only the right head word."""
    from code4uie.score.heads import head_finder

    check_choice("task", task or "ner", TaskName)
    truth, measures = _gold_for(results, gold)
    measures = measures_of(TASKS[task]) if task else measures
    evaluation = score(_records(results), truth, measures, head_finder(heads) if heads else None)
    if not measures and (unscored := [m for m in measures_in(truth) if m not in evaluation.by_type]):
        log.warning("The results have no list for the gold's %s, so they are not scored", ", ".join(unscored))
    for measure, scores in evaluation.by_type.items():
        ours = ", ".join([name for name, counts in scores.items() if not counts.gold][:8])
        theirs = ", ".join([name for name, counts in scores.items() if not counts.predicted][:8])
        if ours and theirs:
            log.warning("Among %s, only the results have %s, and only the gold %s", measure, ours, theirs)
    return evaluation


def convert(records: Records, output: PathLike, *, to: str | None = None) -> dict[str, int]:
    """Write a table, a graph or an annotation format. Returns counts of what that format cannot hold."""
    from code4uie.export import write

    return write(_records(records), output, to=to)


def write_viewer(results: Records, output: PathLike, *, gold: Records | None = None) -> None:
    """Write one offline HTML page. With `gold`, it shows misses and false hits."""
    from code4uie.view import write_page

    truth, measures = (None, None) if gold is None else _gold_for(results, gold)
    write_page(_records(results), output, gold=truth, measures=measures)


def build_index(examples: Examples, output: PathLike, *, method: Method | None = None) -> int:
    """Save examples with their embeddings and graph, for use as `examples`. Returns their number."""
    method = method or Method()
    return save_index(
        examples, output, Retriever(method.retrieval or "hybrid", method.encoder, method.anonymiser)
    )


def _gold_for(results: Records, gold: Records) -> tuple[list[Record], Sequence[str] | None]:
    """The gold and the measures. A job beside the results knows its task and its schema's spellings."""
    truth = list(_records(gold))
    if lost := sum(
        problem.kind in ("bad-label", "not-in-text") for record in truth for problem in record.problems
    ):
        log.warning("The gold has %s labels that could not be placed, and they are not scored", lost)
    db = saved_database(Path(results).resolve()) if isinstance(results, str | os.PathLike) else None
    if not db:
        return truth, None
    with closing(db):
        scoring = db.fact("scoring")
    if not scoring:
        return truth, None
    return [respelled(record, scoring["labels"]) for record in truth], scoring["measures"]


def _records(source: Records) -> Iterable[Record]:
    return read(source) if isinstance(source, str | os.PathLike) else source
