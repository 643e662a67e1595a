"""A job as it was asked for, and opening it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from code4uie.answer.base import Answerer, Session
from code4uie.compute.threads import uninterrupted
from code4uie.errors import InputError
from code4uie.job.feed import Chunk, chunks
from code4uie.job.inputs import Inputs
from code4uie.store.database import Database
from code4uie.store.documents import Documents
from code4uie.store.settings import binding_settings
from code4uie.store.state import JobState, disk_errors, open_database


@dataclass(frozen=True, kw_only=True)
class Job:
    answerer: Answerer
    inputs: Inputs
    output: Path | None = None
    limit: int | None = None
    sample: int | None = None
    batch_api: bool = False
    cancel_batches: bool = False
    prune: bool = False

    def __post_init__(self) -> None:
        for name, size in (("limit", self.limit), ("sample", self.sample)):
            if size is not None and size < 1:
                raise InputError(f"{name} must be 1 or more, not {size}")
        if self.limit and self.sample:
            raise InputError("a pilot takes the first documents (limit) or random ones (sample), not both")
        if self.sample and not self.inputs.can_repeat:
            raise InputError(
                "a sample needs input that can be read more than once. For a stream, give a limit"
            )

    @property
    def pilot_size(self) -> int | None:
        return self.limit or self.sample


@dataclass(frozen=True)
class OpenJob:
    job: Job
    answerer: Answerer
    """The job's own, with the settings that its state holds."""
    state: JobState
    session: Session
    is_preview: bool

    def chunks(self) -> Iterator[Chunk]:
        """The work that is left. It is for another thread, so it has its own connection to a running job."""
        job = self.job
        with ExitStack() as stack:
            db = self.state.db if self.is_preview else stack.enter_context(closing(Database(job.output)))
            known = Documents(db) if job.output else None
            yield from chunks(
                job.inputs.groups(job.limit, job.sample), self.answerer.splitter, known, prune=job.prune
            )


@asynccontextmanager
async def open_job(job: Job, *, preview: bool = False, retry: bool = True) -> AsyncIterator[OpenJob]:
    """With `preview`, the job as a run would find it, and nothing on disk is changed.

    Without `retry`, replies that could not be read are kept.
    """

    def open_state() -> tuple[Answerer, JobState]:
        db = stack.enter_context(open_database(job.output, preview=preview))
        with disk_errors():
            binding = binding_settings(db, job.output) if job.output else None
            answerer = job.answerer.resuming(binding) if binding else job.answerer
            settings, events_given = answerer.settings(), answerer.task.events_given
            state = JobState(db, job.output, settings, answerer.endpoint, events_given=events_given)
            if state.results and not preview:
                state.results.settle()
            if retry:
                state.replies.forget_unreadable()
                state.documents.retry_unanswered()
            db.commit()
        return answerer, state

    with ExitStack() as stack:
        answerer, state = await uninterrupted(open_state)
        session = answerer.session(state, batch_api=job.batch_api, cancel_batches=job.cancel_batches)
        yield OpenJob(job, answerer, state, session, preview)
