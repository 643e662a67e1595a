"""What runs on a Ray worker. Each process loads an index or a model on first use, and keeps it."""

import asyncio
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import ray

from code4uie.answer.annotator import Annotated
from code4uie.call.embedded import EmbeddedModel
from code4uie.call.model import Reply
from code4uie.errors import Code4UIEError
from code4uie.prompt.form import Prompt
from code4uie.records import Record
from code4uie.retrieve import folders
from code4uie.retrieve.index import Retriever, load_search
from code4uie.student import Student

_search, _student, _model = cache(load_search), cache(Student), cache(EmbeddedModel)


def search(
    key: str, files: dict[str, Any], retriever: Retriever, sentences: Sequence[Record], count: int
) -> list[list[int]] | Code4UIEError:
    try:
        return _search(_fetched(key, files), retriever).search(sentences, count)
    except Code4UIEError as error:
        return error


def annotate(key: str, files: dict[str, Any], pieces: Sequence[Record]) -> list[Annotated] | Code4UIEError:
    try:
        return _student(_fetched(key, files)).annotate_with_risk(pieces)
    except Code4UIEError as error:
        return error


def complete(name: str, prompts: Sequence[Prompt]) -> list[Reply | BaseException]:
    async def answer(prompt: Prompt) -> Reply:
        return await _model(name).complete(prompt)

    async def answer_all() -> list[Reply | BaseException]:
        return await asyncio.gather(*map(answer, prompts), return_exceptions=True)

    return asyncio.run(answer_all())


def _fetched(key: str, files: dict[str, Any]) -> Path:
    """`files` refers into Ray's object store, so a node fetches them once and needs no shared disk."""

    def fetch(folder: Path) -> None:
        for name, reference in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(ray.get(reference))

    return folders.cached(["ray", key], fetch)
