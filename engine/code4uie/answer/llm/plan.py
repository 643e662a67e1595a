"""Everything that decides a job's prompts, settled and checked before any call."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import cache, partial
from statistics import fmean

import orjson

from code4uie.answer.splitter import Splitter
from code4uie.call.backends.base import Backend
from code4uie.errors import InputError
from code4uie.options import Method, Retrieval, TaskName
from code4uie.prompt.compact import CompactRecipe
from code4uie.prompt.form import Prompt
from code4uie.prompt.paper import PaperRecipe
from code4uie.prompt.tokens import chat_tokens, estimate_tokens
from code4uie.records import Json, Problem, Record
from code4uie.retrieve.index import (
    Examples,
    Retriever,
    Search,
    built_retriever,
    narrowed,
    open_pool,
    open_search,
    search_folder,
)
from code4uie.retrieve.pool import Pool
from code4uie.retrieve.process import MovingSearch
from code4uie.schema import SchemaSource, load_schema
from code4uie.schema.labels import infer_schema, unknown_labels
from code4uie.schema.model import Schema, fingerprint
from code4uie.task import Task, task_for

log = logging.getLogger("code4uie")

PROMPT_VERSION = 2
"""Raise it with any change that gives the same settings other prompts. Open batches need the old ones."""

_WORTH_A_SECOND_CALL = 0.8
_SAME_TYPE_REACH = 4
_CHOICES = ("k", "retrieval", "stages", "recipe", "split")


def open_plan(
    schema: SchemaSource | None,
    examples: Examples | None,
    task: TaskName | None,
    method: Method,
    backend: Backend,
) -> Plan:
    if schema is None and examples is None:
        raise InputError("give a schema, examples, or both. `code4uie schemas` lists the ready-made schemas")
    declared = None if schema is None else load_schema(schema)
    column = Retriever(encoder=method.encoder).column
    pool = None if examples is None else open_pool(examples, column)
    declared = declared or infer_schema(pool.uses if pool else Counter())
    asked = task_for(task, declared)
    if pool:
        _check_examples(pool, declared, asked)
    return Plan(declared, asked, pool, method, backend)


class Plan:
    def __init__(
        self,
        schema: Schema,
        task: Task,
        examples: Pool | None,
        method: Method,
        backend: Backend,
        version: int = PROMPT_VERSION,
    ) -> None:
        self.schema, self.task, self.method, self._version = schema, task, method, version
        self._with = cache(partial(Plan, schema, task, examples, backend=backend))
        self.pool = examples
        self.retriever = self._choose_retriever()
        self.pool = examples and narrowed(examples, task, self.retriever.column)
        self.splitter = Splitter(
            method.split or "sentence", task.events_given, version == 1, self.retriever.column
        )
        recipe = PaperRecipe if method.recipe == "paper" else CompactRecipe
        size = len(self.pool or ())
        self.k = min(recipe.default_k(size) if method.k is None else method.k, size)
        self.recipe = recipe(
            self.schema, self.task, self.pool if self.pool and self.k else (), version=version
        )
        if self.k in (0, size) and recipe is CompactRecipe:
            # Every prompt gets every example, so one order serves all of them, and can be cached.
            self.retriever = replace(self.retriever, retrieval="fixed")
        self.stages = self._choose_stages(backend.header_is_free)

    def open_search(self) -> Search:
        assert self.pool
        search = open_search(self.pool, self.retriever, self.schema, self.task)
        if self.retriever.retrieval != "hybrid" or self.retriever.column:
            return search
        return MovingSearch(search, search_folder(self.pool, self.retriever))

    def resuming(self, stored: Json) -> Plan:
        """For a job that is under way. Its settings stand wherever the user has made no choice."""
        now, method = self.settings(), self.method
        left_open = [name for name in _CHOICES if getattr(method, name) in (None, "auto")]
        is_same_job = all(
            orjson.dumps(stored[name]) == orjson.dumps(now[name]) for name in ("schema", "task", "examples")
        )
        if is_same_job and (kept := [name for name in left_open if stored[name] != now[name]]):
            log.info(
                "This job goes on with its own %s", ", ".join(f"{name} ({stored[name]})" for name in kept)
            )
            values = stored | {"retrieval": stored["retrieval"].split()[0]}
            method = replace(method, **{name: values[name] for name in left_open})
        version = stored["prompt version"] or PROMPT_VERSION
        return (
            self if (method, version) == (self.method, self._version) else self._with(method, version=version)
        )

    def settings(self) -> Json:
        """What must stay the same for new results to belong with a job's old ones."""
        shown = self.schema.needed_by(self.recipe.classes, with_roles=True)
        return {
            "schema": fingerprint(shown),
            "task": astuple(self.task),
            "examples": self.pool.fingerprint[:12] if self.pool and self.k else None,
            "k": self.k,
            "retrieval": " ".join(filter(None, astuple(self.retriever))),
            "stages": self.stages,
            "recipe": self.method.recipe or "compact",
            "split": self.splitter.split,
            "prompt version": self._version,
        }

    def picks(self, pieces: Sequence[Record], search: Search) -> list[list[int]]:
        """The examples for each piece, nearest first. No sentence is its own example."""
        assert self.pool
        by_type = self.task.events_given and self.retriever.retrieval == "hybrid"
        found = search.search(pieces, self.k * (_SAME_TYPE_REACH if by_type else 1) + 1)
        found = [
            self.pool.without_text(picks, piece.text) for picks, piece in zip(found, pieces, strict=True)
        ]
        if by_type:
            found = [self._same_type_first(picks, piece) for picks, piece in zip(found, pieces, strict=True)]
        return [picks[: self.k] for picks in found]

    def first_prompt(self, piece: Record, picks: Sequence[int]) -> Prompt:
        if piece.events:
            return self.recipe.arguments(piece.text, picks, piece.events[0])
        write = self.recipe.first_stage if self.stages == 2 else self.recipe.extraction
        shared = self.retriever.retrieval == "fixed" and picks == list(range(self.k))
        return write(piece.text, picks, shared=shared)

    def unknown_event(self, piece: Record) -> Problem | None:
        if piece.events and not self.schema.find("events", piece.events[0].type):
            trigger = piece.events[0].trigger
            where = (trigger.start, trigger.end) if trigger else (0, len(piece.text))
            return Problem("unknown-class", piece.events[0].type, *where)
        return None

    def _same_type_first(self, picks: list[int], piece: Record) -> list[int]:
        wanted = [self.schema.find("events", event.type) for event in piece.events or ()]
        return sorted(
            picks, key=lambda at: all(c not in wanted for c, _ in self.recipe.items(self.recipe.example(at)))
        )

    def _choose_retriever(self) -> Retriever:
        method = self.method
        built = built_retriever(self.pool) if self.pool else None
        usual: Retrieval = "embedding" if method.recipe == "paper" else built.retrieval if built else "hybrid"
        retrieval = method.retrieval or usual
        if retrieval == "sibling" and not self.task.events_given:
            raise InputError("sibling retrieval goes by the given event's type, so it needs --task eae")
        defaults = built if built and built.retrieval == retrieval else Retriever()
        return Retriever(
            retrieval, method.encoder or defaults.encoder, method.anonymiser or defaults.anonymiser
        )

    def _choose_stages(self, header_is_free: bool) -> int:
        if self.method.stages == 2 and not self.task.allows_two_stages:
            raise InputError("ed and eae have one stage only")
        if self.method.stages != "auto":
            return self.method.stages
        if not self.task.allows_two_stages:
            return 1
        one, two = (fmean(costs) for costs in zip(*self._sample_costs(header_is_free), strict=True))
        return 2 if two < _WORTH_A_SECOND_CALL * one else 1

    def _sample_costs(self, header_is_free: bool) -> Iterator[tuple[float, float]]:
        """The tokens of one stage and of two, for some of the examples taken as input."""
        recipe, size = self.recipe, len(self.recipe.pool)

        def tokens(prompt: Prompt) -> float:
            free = header_is_free and prompt.header_is_shared and len(prompt.header) < 12_000
            return chat_tokens(prompt) - free * estimate_tokens(prompt.header)

        for at in range(0, size, size // 8 + 1) if size else [0]:
            picks = [(at + step) % size for step in range(self.k)]
            text = recipe.example(at).text if size else "A sentence of the usual length. " * 4
            names = {cls.name for pick in picks[:2] for cls, _ in recipe.items(recipe.example(pick))}
            classes = tuple(cls for cls in recipe.classes if cls.name in names) or recipe.classes[-2:]
            two = tokens(recipe.first_stage(text, picks)) + tokens(recipe.second_stage(text, picks, classes))
            yield tokens(recipe.extraction(text, picks)), two


def _check_examples(pool: Pool, schema: Schema, task: Task) -> None:
    if pool.problems:
        log.warning("Flaws in the examples: %s. `code4uie convert` shows where", _listed(pool.problems))
    unknown = unknown_labels(pool.uses, schema, task.kinds)
    used = {use.type for use in pool.uses if use.kind in task.kinds and not use.as_end}
    if used and used <= unknown.keys():
        raise InputError(f"no label in the examples matches a class of the schema: {_listed(unknown)}")
    if unknown:
        log.warning("Labels in the examples that the schema lacks are left out: %s", _listed(unknown))
    labelled = {kind for kinds in pool.labelled for kind in kinds}
    if labelled & set(task.kinds) and (bare := set(task.kinds) - labelled):
        log.warning("No example is labelled with %s. --task picks one kind", " or ".join(sorted(bare)))


def _listed(counts: Mapping[str, int]) -> str:
    shown = sorted(counts.items(), key=lambda pair: -pair[1])[:12]
    return ", ".join(f"{name} ({count:,})" for name, count in shown) + ", ..." * (len(counts) > len(shown))
