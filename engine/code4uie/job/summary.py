"""How a job stands, during a run and after it."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from code4uie.answer.base import Activity
from code4uie.call.ledger import Ledger
from code4uie.errors import InputError
from code4uie.job.forecast import Forecast
from code4uie.store.database import saved_database
from code4uie.store.documents import Documents
from code4uie.store.state import is_running, saved_ledger


@dataclass(frozen=True, kw_only=True)
class Summary(Activity):
    state: Literal["running", "finished", "stopped"]
    done: int = 0
    """Documents of this input that have a result, from this run or an earlier one."""
    resumed: int = 0
    """Those of them that an earlier run did."""
    total: int | None = None
    """Documents in the input: an estimate until all of it has been read."""
    failed: int = 0
    failures: Mapping[str, str] = field(default_factory=dict)
    """The reason for each failed document, by id. A run lists the first 100, and `job_status` all."""
    unanswered: int = 0
    """Documents whose result has a sentence that the provider declined, or whose reply was unreadable."""
    first_unanswered: tuple[str, ...] = ()
    replaced: int = 0
    """Results that this run replaced, as their documents had changed or they lacked an answer."""
    absent: int = 0
    """Results whose documents this input does not have."""
    pruned: int = 0
    bad_rows: int = 0
    first_bad_rows: tuple[str, ...] = ()
    problems: Mapping[str, int] = field(default_factory=dict)
    """By kind, in this run's results."""
    spent: Ledger = field(default_factory=Ledger)
    """Over all the job's runs."""
    run_calls: int = 0
    run_cost: float = 0
    """The part of `spent` that this run added."""
    seconds: float = 0
    sentences: int = 0
    """Pieces of text that this run finished."""
    eta_seconds: float | None = None
    bottleneck: Literal["quota", "model", "retrieval", "input", "engine"] = "model"
    rest: Forecast | None = None
    """After a `sample`, what the rest of the input will take, going by what the sample took."""

    @property
    def documents_a_second(self) -> float:
        return (self.done - self.resumed) / self.seconds if self.seconds else 0


def job_status(output: str | os.PathLike[str]) -> Summary:
    """How the job with this results file stands. It may be running in another process."""
    path = Path(output).resolve()
    if not (db := saved_database(path)):
        raise InputError(f"{output}: no job has this results file")
    with closing(db):
        fields, documents, running = (
            db.fact("summary") or {"state": "running"},
            Documents(db),
            is_running(path),
        )
        fields |= {name: tuple(fields.get(name, ())) for name in ("first_bad_rows", "first_unanswered")}
        fields |= {"spent": saved_ledger(db, is_running=running), "failures": documents.failures()}
        summary = Summary(**fields | {"failed": len(fields["failures"])})
        if running:
            return summary if summary.state == "running" else replace(summary, state="running", reason=None)
        if summary.state != "running":
            return summary
        return replace(
            summary, state="stopped", reason="its process was killed", done=len(documents), eta_seconds=None
        )
