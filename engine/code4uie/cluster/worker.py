"""What runs on a Ray worker. Each process loads an index or a model on first use, and keeps it."""

import asyncio
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import ray

from code4uie.call.embedded import EmbeddedModel
from code4uie.call.model import Reply
from code4uie.errors import Code4UIEError
from code4uie.prompt.form import Prompt
from code4uie.records import Record
from code4uie.retrieve import folders
from code4uie.retrieve.index import Retriever, Search, load_search

_searches: dict[str, Search] = {}
_model = cache(EmbeddedModel)


def search(
    key: str, files: dict[str, Any], retriever: Retriever, sentences: Sequence[Record], count: int
) -> list[list[int]] | Code4UIEError:
    """`files` refers into Ray's object store, so a node fetches the index once and needs no shared disk."""

    def fetch(folder: Path) -> None:
        for name, reference in files.items():
            (folder / name).write_bytes(ray.get(reference))

    try:
        if key not in _searches:
            _searches[key] = load_search(folders.cached(["ray", key], fetch), retriever)
        return _searches[key].search(sentences, count)
    except Code4UIEError as error:
        return error  # Raised, it would reach the user wrapped in a remote traceback.


def complete(name: str, prompts: Sequence[Prompt]) -> list[Reply | BaseException]:
    async def answer(prompt: Prompt) -> Reply:
        return await _model(name).complete(prompt)

    async def answer_all() -> list[Reply | BaseException]:
        return await asyncio.gather(*map(answer, prompts), return_exceptions=True)

    return asyncio.run(answer_all())
