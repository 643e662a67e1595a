"""Scoring results, from Python."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from code4uie.api.files import Records, records_of
from code4uie.options import TaskName, check_choice
from code4uie.records import Record
from code4uie.score import Evaluation, measures_in, measures_of, respelled, score
from code4uie.store.database import saved_database
from code4uie.task import TASKS

log = logging.getLogger("code4uie")


def evaluate(
    results: Records, gold: Records, *, task: TaskName | None = None, heads: str | None = None
) -> Evaluation:
    """With `heads`, a spaCy model's name or `rule`, an argument needs only the right head word."""
    from code4uie.score.heads import head_finder

    check_choice("task", task or "ner", TaskName)
    truth, measures = gold_for(results, gold)
    measures = measures_of(TASKS[task]) if task else measures
    evaluation = score(records_of(results), truth, measures, head_finder(heads) if heads else None)
    if not measures and (unscored := [m for m in measures_in(truth) if m not in evaluation.by_type]):
        log.warning("The results have no list for the gold's %s, so they are not scored", ", ".join(unscored))
    for measure, scores in evaluation.by_type.items():
        ours = ", ".join([name for name, counts in scores.items() if not counts.gold][:8])
        theirs = ", ".join([name for name, counts in scores.items() if not counts.predicted][:8])
        if ours and theirs:
            log.warning("Among %s, only the results have %s, and only the gold %s", measure, ours, theirs)
    return evaluation


def gold_for(results: Records, gold: Records) -> tuple[list[Record], Sequence[str] | None]:
    """The gold and the measures. A job beside the results knows its task and its schema's spellings."""
    truth = list(records_of(gold))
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
