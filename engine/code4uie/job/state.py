"""Opening a job for one process alone, and writing down its progress as it happens."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from time import perf_counter

import filelock
import orjson

from code4uie.call.cost import Ledger
from code4uie.errors import InputError, JobStopped
from code4uie.job.results import ResultsFile
from code4uie.job.store import Store, has_state, state_folder
from code4uie.records import Json

_TURNS_A_COMMIT = 6
"""An idle loop takes them in microseconds. A busy one gathers dozens of replies for one write."""
_OTHER_FORMATS = (".gz", ".zst", ".csv", ".tsv", ".xlsx", ".parquet", ".html", ".graphml")


class JobState:
    def __init__(self, store: Store, results: ResultsFile | None) -> None:
        self.store = store
        self.results = results
        self.ledger = Ledger(**store.fact("ledger") or {})
        self.ledger.unconfirmed += self.ledger.in_flight
        self.ledger.in_flight = 0
        self.seconds_writing = 0.0
        self.on_failure: Callable[[BaseException], object] = lambda error: None
        self._due = False
        self._waiting: list[Callable[[], object]] = []
        self._failure: JobStopped | None = None

    def commit_soon(self) -> None:
        """Commit a few turns of the loop from now, together with whatever else finishes by then."""
        if not self._due:
            self._due = True
            self._commit_after(_TURNS_A_COMMIT)

    def after_commit(self, then: Callable[[], object]) -> None:
        self._waiting.append(then)
        self.commit_soon()

    async def committed(self) -> None:
        done = asyncio.Event()
        self.after_commit(done.set)
        await done.wait()
        if self._failure:
            raise self._failure

    def commit(self) -> None:
        started = perf_counter()
        with stopping_on_disk_errors():
            self.store.set_fact("ledger", self.ledger)
            # After a failed append, another would bury the torn line in the middle of the file.
            (self.results if self.results and not self._failure else self.store).commit()
        self.seconds_writing += perf_counter() - started

    def sync(self) -> None:
        with stopping_on_disk_errors():
            self.store.sync()
            if self.results:
                self.results.sync()

    def finish(self) -> None:
        self.commit()
        if self._failure:
            raise self._failure
        if self.results:
            with stopping_on_disk_errors():
                self.results.swap_in_replacements()
        self.sync()

    def close(self) -> None:
        self._due = False
        self.store.close()

    def _commit_after(self, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._commit_after, turns - 1)
        elif self._due:
            self._commit_or_stop()

    def _commit_or_stop(self) -> None:
        self._due = False
        waiting, self._waiting = self._waiting, []
        try:
            self.commit()
        except JobStopped as error:
            self._failure = error
            self.on_failure(error)
        finally:
            for then in waiting:
                then()


@contextmanager
def open_job(output: Path | None, settings: Json) -> Iterator[JobState]:
    if output is None:
        with closing(JobState(Store(None), None)) as state:
            yield state
        return
    check_output(output)
    with ExitStack() as stack:
        with stopping_on_disk_errors():
            folder = state_folder(output)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(_lock(folder).acquire(timeout=0.5))
            except filelock.Timeout:
                raise InputError(f"{output}: another process is running this job") from None
            store = stack.enter_context(closing(Store(folder)))
            _check_settings(store, output, settings)
            results = ResultsFile(output, store)
            results.recover()
        yield stack.enter_context(closing(JobState(store, results)))


def check_output(output: Path) -> None:
    if output.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{output}: results are plain JSONL. Write NAME.jsonl, then use `code4uie convert`")
    if output.exists() and not output.is_file():
        raise InputError(f"{output} is not a plain file. Name a file for the results")
    if _has_content(output) and not has_state(output):
        raise InputError(
            f"{output} exists, and no {state_folder(output).name} beside it shows it to be a job's results. "
            "It is left alone: choose another output file"
        )


def is_running(output: Path) -> bool:
    with suppress(filelock.Timeout), _lock(state_folder(output)).acquire(timeout=0):
        return False
    return True


@contextmanager
def stopping_on_disk_errors() -> Iterator[None]:
    try:
        yield
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{error.filename}: cannot write the job here: {error.strerror}") from None
    except (OSError, sqlite3.OperationalError) as error:
        raise JobStopped(f"the job cannot be written to disk: {error}") from None


def _lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder / "lock", thread_local=False)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _check_settings(store: Store, output: Path, settings: Json) -> None:
    new, old = orjson.loads(orjson.dumps(settings)), store.fact("settings")
    if old and old != new:
        changes = ", ".join(
            f"{name} ({old.get(name)} to {value})"
            if name in ("model", "k", "retrieval", "stages", "recipe", "split", "lexicon")
            else name
            for name, value in new.items()
            if old.get(name) != value
        )
        if store.has_open_batches():
            raise InputError(
                f"{output} has batches under way with other settings. Changed: {changes}. "
                "Run the old command, with --cancel-batches if you no longer want them"
            )
        if _has_content(output):
            raise InputError(
                f"{output} holds results made with other settings. Changed: {changes}. "
                f"Restore the old settings, choose another output file, or delete {output.name} to redo it"
            )
        store.db.execute("DELETE FROM failures")
    store.set_fact("settings", new)
    store.db.commit()
