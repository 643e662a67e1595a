"""Retrieval, students and the embedded LLM as Ray tasks, which Ray runs again if a worker dies.

Everything else stays on the driver, so there is one store, one quota and one budget, as in a local run.
"""

import asyncio
import hashlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from code4uie.answer.annotator import Annotated, Annotator
from code4uie.answer.llm.plan import Plan
from code4uie.call.backends.base import Backend
from code4uie.call.backends.local import LocalBackend
from code4uie.call.embedded import EmbeddedModel
from code4uie.call.model import Reply
from code4uie.errors import InputError, JobStopped, needs_extra
from code4uie.options import Limits
from code4uie.prompt.form import Prompt
from code4uie.records import Record
from code4uie.retrieve.index import Retriever, Search, search_folder
from code4uie.student import Student

_GATHER_SECONDS = 0.02


class Cluster:
    def __init__(self, address: str, limits: Limits) -> None:
        if address == "local":
            # Whoever reaches Ray can run code, so a cluster of one machine listens on loopback alone.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        if sys.version_info >= (3, 15) and not find_spec("ray"):
            raise InputError(
                f"Ray has no build for Python 3.{sys.version_info.minor}. "
                "Leave out --ray, or install code4uie with its 'ray' extra on Python 3.14"
            )
        with needs_extra("ray", "Running on Ray"):
            import ray
        if not ray.is_initialized():
            _connect(address)
        self._needs = {"CPU": limits.worker_cpus, "GPU": limits.worker_gpus}
        resources = ray.cluster_resources()
        self.workers = int(min(resources.get(name, 0) // need for name, need in self._needs.items() if need))
        if not self.workers:
            raise InputError(f"the Ray cluster has no room for a worker that needs {self._needs}")

    def host(self, backend: Backend) -> Backend:
        """The embedded model moves to the workers. Any other stays on the driver."""
        return RemoteModel(self, backend.model_name) if isinstance(backend, LocalBackend) else backend

    def open_search(self, plan: Plan) -> Search:
        if not (plan.pool and plan.retriever.has_index):
            return plan.open_search()
        return RemoteSearch(self, search_folder(plan.pool, plan.retriever), plan.retriever)

    def annotator(self, student: Student) -> Annotator:
        import ray

        from code4uie.cluster import worker

        task, shipped = self.task(worker.annotate), _shipped(student.folder)

        async def annotate(pieces: Sequence[Record]) -> list[Annotated]:
            try:
                return list(_returned(await task.remote(*shipped, pieces)))
            except ray.exceptions.RayError as error:
                raise _stopped(error) from error

        return Annotator(annotate, 2 * self.workers)

    def task(self, function: Callable[..., Any]) -> Any:
        import ray

        # Without max_calls=0, Ray ends a GPU worker after each task, and its model with it.
        cpus, gpus = self._needs.values()
        return ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=0, max_retries=20)(function)


class RemoteSearch:
    def __init__(self, cluster: Cluster, folder: Path, retriever: Retriever) -> None:
        from code4uie.cluster import worker

        self._task, self._retriever, self._shipped = cluster.task(worker.search), retriever, _shipped(folder)

    def search(self, sentences: Sequence[Record], count: int) -> list[list[int]]:
        import ray

        try:
            found = ray.get(self._task.remote(*self._shipped, self._retriever, sentences, count))
        except ray.exceptions.RayError as error:
            raise _stopped(error) from error
        return list(_returned(found))


class RemoteModel(LocalBackend):
    """Sends the prompts that arrive together as one task, for the worker's model to batch."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        from code4uie.cluster import worker

        super().__init__(name)
        self.width = EmbeddedModel.width * 2 * cluster.workers
        self._task = cluster.task(worker.complete)
        self._open: tuple[list[Prompt], asyncio.Task[list[Reply | BaseException]]] | None = None

    def check(self, budget: float | None, *, batch_api: bool) -> None:
        Backend.check(self, None, batch_api=batch_api)  # The driver needs no torch.

    async def complete(self, prompt: Prompt) -> Reply:
        if not self._open or len(self._open[0]) == EmbeddedModel.width or self._open[1].done():
            prompts: list[Prompt] = []
            self._open = prompts, asyncio.create_task(self._send(prompts))
        prompts, sending = self._open
        place = len(prompts)
        prompts.append(prompt)
        if isinstance(outcome := (await asyncio.shield(sending))[place], BaseException):
            raise outcome
        return outcome

    async def _send(self, prompts: list[Prompt]) -> list[Reply | BaseException]:
        import ray

        await asyncio.sleep(_GATHER_SECONDS)
        if self._open and self._open[0] is prompts:
            self._open = None
        try:
            return list(await self._task.remote(self.model_name, prompts))
        except ray.exceptions.RayError as error:
            return [_stopped(error)] * len(prompts)


def _shipped(folder: Path) -> tuple[str, dict[str, Any]]:
    """A hash of the folder's files, and where each is in Ray's object store."""
    import ray

    files, digest = {}, hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(content := path.read_bytes())
        files[path.relative_to(folder).as_posix()] = ray.put(content)
    return digest.hexdigest(), files


def _returned(outcome: Any) -> Any:
    """A worker returns our own errors. Raised, they would reach the user wrapped in a remote traceback."""
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _connect(address: str) -> None:
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    options: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot reach Ray at {address}: {error}") from None
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler would end the job unsaved.


def _stopped(error: Exception) -> JobStopped:
    return JobStopped(f"Ray could not run a task: {str(error).strip().splitlines()[-1]}")
