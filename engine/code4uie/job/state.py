"""Opening a job for one process alone, and writing down its progress as it happens."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from time import perf_counter

import filelock
import orjson

from code4uie.call.cost import Ledger
from code4uie.errors import InputError, JobStopped
from code4uie.job.results import ResultsFile
from code4uie.job.store import Store, existing_store, has_state, state_folder
from code4uie.records import Json

log = logging.getLogger("code4uie")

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

    def finish(self) -> int:
        """Returns the number of results that someone took out of the file during the run."""
        self.commit()
        if self._failure:
            raise self._failure
        with stopping_on_disk_errors():
            gone = self.results.settle() if self.results else 0
        self.sync()
        return gone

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
def open_job(
    output: Path | None, settings: Json, endpoint: str, *, preview: bool = False
) -> Iterator[JobState]:
    """With `preview`, a copy of the state as a run would find it, and nothing on disk is changed."""
    with ExitStack() as stack:
        with stopping_on_disk_errors():
            if output and preview:
                saved = existing_store(output)
                store = stack.enter_context(closing(saved)).scratch_copy() if saved else Store(None)
                store.output = output
            else:
                if output:
                    check_output(output)
                    stack.enter_context(_locked(output))
                store = Store(output)
            stack.callback(store.close)
            store.migrate()
            results = ResultsFile(output, store, events_given=settings["task"][2]) if output else None
            if results and output:
                _take_up(store, output, orjson.loads(orjson.dumps(settings)), endpoint)
                results.reread() if preview else results.settle()
                _retry_unreadable(store, forget_replies=not preview)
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


def _locked(output: Path) -> AbstractContextManager[object]:
    state_folder(output).mkdir(parents=True, exist_ok=True)
    try:
        return _lock(state_folder(output)).acquire(timeout=0.5)
    except filelock.Timeout:
        raise InputError(f"{output}: another process is running this job") from None


def _lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder / "lock", thread_local=False)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _take_up(store: Store, output: Path, settings: Json, endpoint: str) -> None:
    """Go on with the job, or begin a new one where its results were deleted."""
    old = store.fact("settings")
    if old and (version := old.pop("prompt version", None)) and store.has_open_batches():
        store.set_fact("prompt version", version)
    if old and old != settings:
        _check_change(store, output, old, settings)
    had_results = store.count("documents") > 0
    is_new = old != settings or not output.exists() or (had_results and not _has_content(output))
    known = store.fact("endpoints") or [endpoint]
    taken = store.fact("endpoints taken") or [0]
    known += [endpoint] * (endpoint not in known)
    number = known.index(endpoint)
    if number != taken[-1] or (old and old["model"] != settings["model"]):
        store.set_fact("learnt", None)
        if is_new:
            store.set_fact("ledger", None)
        else:
            log.info("This job began at another endpoint. It goes on, and keeps the replies that it has")
    store.endpoints = [other for other in taken if other != number and not is_new] + [number]
    for name, value in {"settings": settings, "endpoints": known, "endpoints taken": store.endpoints}.items():
        store.set_fact(name, value)
    if old != settings:
        _borrow_replies(store, output, settings, endpoint)


def _check_change(store: Store, output: Path, old: Json, new: Json) -> None:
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


def _borrow_replies(store: Store, output: Path, settings: Json, endpoint: str) -> None:
    """More examples change only some prompts. The latest such job in this folder has paid for the rest."""
    beside = (folder.with_suffix("") for folder in output.parent.glob("?*.job"))
    for other in sorted(filter(_has_content, beside), key=lambda path: -path.stat().st_mtime):
        with (
            suppress(InputError, sqlite3.DatabaseError),
            closing(existing_store(other) or Store(None)) as theirs,
        ):
            changed = {
                name for name, value in (theirs.fact("settings") or {}).items() if settings.get(name) != value
            }
            endpoints = theirs.fact("endpoints") or []
            if changed - {"k"} == {"examples"} and endpoint in endpoints and other != output:
                store.copy_replies(theirs, endpoints.index(endpoint))
                log.info("Prompts that %s has paid for are not paid for again", other.name)
                return


def _retry_unreadable(store: Store, *, forget_replies: bool) -> None:
    if forget_replies:
        store.db.executescript("DELETE FROM replies WHERE key IN unreadable; DELETE FROM unreadable")
    store.db.execute(
        "UPDATE documents SET unanswered = 'retry' WHERE unanswered NOT NULL AND unanswered != 'declined'"
    )
    store.db.commit()
