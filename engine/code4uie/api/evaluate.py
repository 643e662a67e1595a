"""Scoring results and comparing runs, from Python."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from code4uie.api.files import Records, records_of
from code4uie.errors import InputError
from code4uie.options import TaskName, check_choice
from code4uie.records import Json, Record
from code4uie.score import Evaluation, HeadFinder, measures_in, measures_of, respelled, score, with_details
from code4uie.score.heads import head_finder
from code4uie.score.measures import measures_asked
from code4uie.store.database import saved_database
from code4uie.task import TASKS

if TYPE_CHECKING:
    from code4uie.score.comparison import Comparison, Run

log = logging.getLogger("code4uie")


def evaluate(
    results: Records, gold: Records, *, task: TaskName | None = None, heads: str | None = None
) -> Evaluation:
    """With `heads`, a spaCy model's name or `rule`, an argument needs only the right head word."""
    chosen, head = _measures_for(task), _head(heads)
    truth, measures = gold_for(results, gold)
    measures = chosen or measures
    evaluation = score(records_of(results), truth, measures, head)
    if not measures and (unscored := [m for m in measures_in(truth) if m not in evaluation.by_type]):
        log.warning("The results have no list for the gold's %s, so they are not scored", ", ".join(unscored))
    _warn_of_names(evaluation)
    return evaluation


def compare(
    a: Records,
    b: Records,
    gold: Records | None = None,
    *,
    task: TaskName | None = None,
    heads: str | None = None,
) -> Comparison:
    """How two runs agree, what each cost, and what changed. With `gold`, also which is better."""
    from code4uie.score.comparison import comparison

    chosen, head = _measures_for(task), _head(heads)
    truth = None if gold is None else _read_gold(gold)
    return comparison(_run("A", a, truth, chosen), _run("B", b, truth, chosen), head)


def gold_for(results: Records, gold: Records) -> tuple[list[Record], Sequence[str] | None]:
    """The gold and the measures. A job beside the results knows its task and its schema's spellings."""
    scoring = _scoring(results)
    return _in_spelling_of(scoring, _read_gold(gold)), with_details(scoring["measures"]) if scoring else None


def _read_gold(gold: Records) -> list[Record]:
    truth = list(records_of(gold))
    if lost := sum(
        problem.kind in ("bad-label", "not-in-text") for record in truth for problem in record.problems
    ):
        log.warning("The gold has %s labels that could not be placed, and they are not scored", lost)
    return truth


def _run(name: str, source: Records, gold: list[Record] | None, measures: Sequence[str] | None) -> Run:
    from code4uie.job.summary import job_status
    from code4uie.score.comparison import Cost, Run

    results, scoring, cost = list(records_of(source)), _scoring(source), None
    if not any(record.labelled for record in results):
        raise InputError(f"run {name} holds no results: it has no list of entities, relations or events")
    if scoring and isinstance(source, str | os.PathLike):
        spent = job_status(source).spent
        cost = Cost(spent.cost, spent.calls, spent.input_tokens, spent.output_tokens)
        measures = measures or with_details(scoring["measures"])
    return Run(results, measures or measures_asked(results), cost, gold and _in_spelling_of(scoring, gold))


def _measures_for(task: TaskName | None) -> Sequence[str] | None:
    check_choice("task", task or "ner", TaskName)
    return with_details(measures_of(TASKS[task])) if task else None


def _head(heads: str | None) -> HeadFinder | None:
    return head_finder(heads) if heads else None


def _scoring(results: Records) -> Json | None:
    """What the job beside the results noted, if there is one."""
    db = saved_database(Path(results).resolve()) if isinstance(results, str | os.PathLike) else None
    if not db:
        return None
    with closing(db):
        scoring: Json | None = db.fact("scoring")
    return scoring


def _in_spelling_of(scoring: Json | None, gold: list[Record]) -> list[Record]:
    return [respelled(record, scoring["labels"]) for record in gold] if scoring else gold


def _warn_of_names(evaluation: Evaluation) -> None:
    for measure, scores in evaluation.by_type.items():
        ours = ", ".join([name for name, counts in scores.items() if not counts.gold][:8])
        theirs = ", ".join([name for name, counts in scores.items() if not counts.predicted][:8])
        if ours and theirs and measure != "events":  # Its types are the triggers'.
            log.warning("Among %s, only the results have %s, and only the gold %s", measure, ours, theirs)
