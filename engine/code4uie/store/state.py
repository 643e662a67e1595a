"""A job's state, open for one process alone, and written down as the job goes."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from time import perf_counter

import filelock

from code4uie.call.ledger import Ledger
from code4uie.call.requester import Journal
from code4uie.compute.threads import Worker, uninterrupted
from code4uie.errors import Code4UIEError, InputError, JobStopped
from code4uie.records import Json
from code4uie.store.batches import Batches
from code4uie.store.database import Database, has_state, saved_database, state_folder
from code4uie.store.documents import Documents
from code4uie.store.migrations import migrate
from code4uie.store.replies import SavedReplies
from code4uie.store.results import ResultsFile
from code4uie.store.settings import adopt_settings, has_content

_TURNS_A_COMMIT = 6
"""An idle loop takes them in microseconds. A busy one gathers dozens of replies for one write."""
_OTHER_FORMATS = (".gz", ".zst", ".csv", ".tsv", ".xlsx", ".parquet", ".html", ".graphml")


class JobState(Journal):
    def __init__(
        self, db: Database, output: Path | None, settings: Json, endpoint: str, *, events_given: bool
    ) -> None:
        """It changes only `db`. The results file is left as it is until `settle`."""
        self.db, self.documents, self.batches = db, Documents(db), Batches(db)
        self.folder = state_folder(output) if output else None
        self.results = ResultsFile(output, db, events_given=events_given) if output else None
        if output and self.results:
            adopt_settings(db, output, settings, endpoint)
            self.results.reread()
        self.replies = SavedReplies(db)
        self.ledger = saved_ledger(db)
        self.seconds_writing = 0.0
        self.on_failure: Callable[[BaseException], object] = lambda error: None
        self._failure: Code4UIEError | None = None
        self._due: asyncio.Event | None = None
        """It is set by the next commit, if one is due."""
        self._syncer = Worker()

    def commit_soon(self) -> None:
        """Commit a few turns of the loop from now, together with whatever else finishes by then."""
        if not self._due:
            self._due = asyncio.Event()
            self._commit_after(_TURNS_A_COMMIT, self._due)

    async def committed(self) -> None:
        self.commit_soon()
        assert self._due
        await self._due.wait()
        if self._failure:
            raise self._failure

    async def sync(self) -> None:
        """Make all that has been noted survive a power cut."""
        self.documents.save_pieces()
        await self.committed()
        with disk_errors():
            await self._syncer.run(self.db.sync)
            if self.results:
                await self._syncer.run(self.results.sync)

    async def settle(self) -> int:
        """Bring the results file up to date. Returns the number of results that someone has taken out of it.

        Nothing else may use the state meanwhile.
        """
        await self.sync()
        with disk_errors():
            return await uninterrupted(self.results.settle) if self.results else 0

    def _commit_after(self, turns: int, done: asyncio.Event) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._commit_after, turns - 1, done)
            return
        began_at, self._due = perf_counter(), None
        try:
            with disk_errors():
                self.replies.save()
                self.db.set_fact("ledger", self.ledger)
                # After a failed append, another would bury the torn line in the middle of the file.
                (self.results if self.results and not self._failure else self.db).commit()
        except Code4UIEError as error:
            self._failure = error
            self.on_failure(error)
        finally:
            self.seconds_writing += perf_counter() - began_at
            done.set()


@contextmanager
def open_database(output: Path | None, *, preview: bool) -> Iterator[Database]:
    """With `preview`, a copy of it, so that nothing on disk is changed."""
    with ExitStack() as stack:
        with disk_errors():
            if output and not preview:
                state_folder(output).mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(job_lock(output).acquire(timeout=0.5))
                except filelock.Timeout:
                    raise InputError(f"{output}: another process is running this job") from None
            db = stack.enter_context(closing(Database(None if preview else output)))
            if preview and (saved := saved_database(output)):
                with closing(saved):
                    saved.backup(db)
            migrate(db, output)
        yield db


def saved_ledger(db: Database, *, is_running: bool = False) -> Ledger:
    ledger = Ledger(**db.fact("ledger") or {})
    if not is_running:
        ledger.unconfirmed, ledger.in_flight = ledger.unconfirmed + ledger.in_flight, 0
    return ledger


def check_output(output: Path) -> None:
    if output.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{output}: results are plain JSONL. Write NAME.jsonl, then use `code4uie convert`")
    if output.exists() and not output.is_file():
        raise InputError(f"{output} is not a plain file. Name a file for the results")
    if has_content(output) and not has_state(output):
        raise InputError(
            f"{output} exists, and no {state_folder(output).name} beside it shows it to be a job's results. "
            "It is left alone: choose another output file"
        )


def is_running(output: Path) -> bool:
    with suppress(filelock.Timeout), job_lock(output).acquire(timeout=0):
        return False
    return True


@contextmanager
def disk_errors(*, only_sqlite: bool = False) -> Iterator[None]:
    """`only_sqlite` is for code that reads other files too."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise JobStopped(f"the job cannot be written to disk: {error}") from None
    except OSError as error:
        if only_sqlite:
            raise
        if isinstance(error, PermissionError | NotADirectoryError | FileExistsError):
            raise InputError(f"{error.filename}: cannot write the job here: {error.strerror}") from None
        raise JobStopped(f"the job cannot be written to disk: {error}") from None


def job_lock(output: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(state_folder(output) / "lock", thread_local=False)
