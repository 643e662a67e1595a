"""A causal language model in this process. Importing this package does not import torch."""

import asyncio
import gc
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from queue import SimpleQueue
from threading import Event, Thread
from typing import TYPE_CHECKING

from code4uie.call.model import Reply
from code4uie.compute.memory import release_memory
from code4uie.errors import Code4UIEError, JobStopped, PromptTooLong, needs_extra
from code4uie.prompt.form import Prompt

if TYPE_CHECKING:
    from code4uie.call.embedded.generation import Tokenizer

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class EmbeddedModel:
    """Continues `prompt.code` greedily, on one thread that batches the calls in flight."""

    width = 16
    """How many calls to keep in flight. More would cost memory and gain no speed."""

    def __init__(self, name: str) -> None:
        with needs_extra("local", "The embedded model"):
            for library in ("torch", "transformers"):
                if find_spec(library) is None:
                    raise ModuleNotFoundError(name=library)
        self._name = name
        self._calls: SimpleQueue[tuple[Prompt, Future[Reply]] | None] = SimpleQueue()
        self._unanswered: set[Future[Reply]] = set()
        self._closing = Event()
        # A daemon, because nothing can interrupt a download and Ctrl-C must not wait for one.
        self._worker = Thread(target=self._work, name="code4uie-model", daemon=True)

    async def complete(self, prompt: Prompt) -> Reply:
        if self._closing.is_set():
            raise JobStopped("The embedded model is closed.")
        if self._worker.ident is None:
            self._worker.start()
        future: Future[Reply] = Future()
        self._unanswered.add(future)
        self._calls.put((prompt, future))
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._unanswered.discard(future)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text))

    def close(self) -> None:
        self._closing.set()
        self._calls.put(None)
        for future in list(self._unanswered):
            _resolve(future, JobStopped("The embedded model is closed."))
        if self._worker.is_alive():
            self._worker.join(1.5)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        from code4uie.call.embedded.generation import Tokenizer

        return Tokenizer(self._name)

    def _work(self) -> None:
        try:
            self._serve()
            gc.collect()  # A reference cycle can hold the network.
            release_memory()
            return
        except Code4UIEError as error:
            failure = error
        except BaseException as error:  # A panic in the tokenizer is no Exception.
            failure = JobStopped(f"The embedded model failed with {type(error).__name__}: {error}")
            failure.__cause__ = error
        for future in list(self._unanswered):
            _resolve(future, failure)
        while not self._closing.is_set() and (call := self._calls.get()):
            _resolve(call[1], failure)

    def _serve(self) -> None:
        from code4uie.call.embedded.decoder import load_decoder
        from code4uie.call.embedded.generation import Generation

        tokenizer = self._tokenizer
        decoder = load_decoder(self._name, self._closing)
        running: dict[Generation, Future[Reply]] = {}
        while not self._closing.is_set():
            while not running or not self._calls.empty():
                if (call := self._calls.get()) is None:
                    return
                prompt, future = call
                try:
                    running[Generation(prompt, tokenizer, decoder.context, decoder.end_tokens)] = future
                except PromptTooLong as error:
                    _resolve(future, error)
            decoder.advance([generation for generation, future in running.items() if not future.done()])
            for generation, future in list(running.items()):
                if generation.reply:
                    _resolve(future, generation.reply)
                if future.done():
                    del running[generation]


def _resolve(future: Future[Reply], outcome: Reply | Exception) -> None:
    with suppress(InvalidStateError):  # The caller has cancelled.
        if isinstance(outcome, Reply):
            future.set_result(outcome)
        else:
            future.set_exception(outcome)
