"""Everything that decides a job's prompts, settled and checked before any call."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import cache, partial
from typing import NamedTuple

import orjson

from code4uie.answer.examples import check_examples
from code4uie.answer.llm.picks import Picker
from code4uie.answer.llm.stages import choose_stages
from code4uie.answer.splitter import Splitter
from code4uie.call.backends.base import Backend
from code4uie.errors import InputError
from code4uie.options import PASSAGE_SIZE, Method, Retrieval, TaskName
from code4uie.prompt.compact import CompactRecipe
from code4uie.prompt.form import Prompt
from code4uie.prompt.paper import PaperRecipe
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
from code4uie.schema.labels import infer_schema
from code4uie.schema.model import Schema, fingerprint
from code4uie.split import Passage
from code4uie.task import task_for

log = logging.getLogger("code4uie")

PROMPT_VERSION = 2
"""Raise it with any change that gives the same settings other prompts. Open batches need the old ones."""

_LONG_SENTENCE = 400
_CHOICES = ("k", "retrieval", "stages", "recipe", "split", "passage_size")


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
    plan = Plan(declared, task, pool, method, backend)
    if pool:
        check_examples(pool, plan.schema, plan.task)
    return plan


class Carried(NamedTuple):
    """What a job that is under way keeps, and no option can ask for."""

    version: int = PROMPT_VERSION
    infers_values: bool = True
    sizes_passages: bool = True
    passage_stages: int | None = None


class Plan:
    def __init__(
        self,
        declared: Schema | None,
        task: TaskName | None,
        examples: Pool | None,
        method: Method,
        backend: Backend,
        carried: Carried | None = None,
    ) -> None:
        self.method, self._carried = method, (carried := carried or Carried())
        self._with = cache(partial(Plan, declared, task, examples, backend=backend))
        uses = examples.uses if examples else Counter()
        self.schema = declared or infer_schema(uses, with_values=carried.infers_values)
        self.task = task_for(task, self.schema)
        self.pool = examples
        self.retriever = self._choose_retriever()
        self.pool = examples and narrowed(examples, self.task, self.retriever.column)
        self.splitter = self._choose_splitter(backend)
        recipe = PaperRecipe if method.recipe == "paper" else CompactRecipe
        size = len(self.pool or ())
        self.k = min(recipe.default_k(size) if method.k is None else method.k, size)
        shown = self.pool if self.pool and self.k else ()
        self.recipe = recipe(self.schema, self.task, shown, version=carried.version)
        if self.k in (0, size) and recipe is CompactRecipe:
            # Every prompt gets every example, so one order serves all of them, and can be cached.
            self.retriever = replace(self.retriever, retrieval="fixed")
        choose = partial(choose_stages, method.stages, self.recipe, self.k, backend.header_is_free)
        self.stages = choose()
        passage_size = self.splitter.passage_size
        self._passage_stages = passage_size and (
            carried.passage_stages or min(self.stages, choose(passage_size))
        )

    def open_search(self) -> Search:
        assert self.pool
        search = open_search(self.pool, self.retriever, self.schema, self.task)
        if self.retriever.retrieval != "hybrid" or self.retriever.column:
            return search
        return MovingSearch(search, search_folder(self.pool, self.retriever))

    def resuming(self, stored: Json) -> Plan:
        """For a job that is under way. Its settings stand wherever the user has made no choice."""
        version = stored["prompt version"] or PROMPT_VERSION
        method, carried = self.method, Carried(version)
        now = self.settings()
        if now["schema"] != stored["schema"]:
            carried = carried._replace(infers_values=False)
            now = self._with(method, carried=carried).settings()
        if all(
            orjson.dumps(stored[name]) == orjson.dumps(now[name]) for name in ("schema", "task", "examples")
        ):
            method, carried = _with_stored_choices(method, carried, stored, now)
        return (
            self if (method, carried) == (self.method, self._carried) else self._with(method, carried=carried)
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
            "passage size": self.splitter.passage_size,
            "passage stages": self._passage_stages,
            "prompt version": self._carried.version,
        }

    def picks(self, pieces: Sequence[Record], search: Search) -> list[list[int]]:
        """The examples for each piece, nearest first."""
        assert self.pool
        return Picker(self.pool, self.recipe, search, self.retriever.retrieval, self.k).picks(pieces)

    def stages_for(self, piece: Record) -> int:
        is_long = isinstance(piece, Passage) and len(piece.text) > _LONG_SENTENCE
        return (is_long and self._passage_stages) or self.stages

    def first_prompt(self, piece: Record, picks: Sequence[int]) -> Prompt:
        if piece.events:
            return self.recipe.arguments(piece, picks, piece.events[0])
        write = self.recipe.first_stage if self.stages_for(piece) == 2 else self.recipe.extraction
        shared = self.retriever.retrieval == "fixed" and picks == list(range(self.k))
        return write(piece, picks, shared=shared)

    def unknown_event(self, piece: Record) -> Problem | None:
        if piece.events and not self.schema.find("events", piece.events[0].type):
            trigger = piece.events[0].trigger
            where = (trigger.start, trigger.end) if trigger else (0, len(piece.text))
            return Problem("unknown-class", piece.events[0].type, *where)
        return None

    def _choose_splitter(self, backend: Backend) -> Splitter:
        method, carried = self.method, self._carried
        suits_passages = method.passage_size or (backend.reads_passages and method.recipe != "paper")
        split = method.split or ("passage" if suits_passages else "sentence")
        size = method.passage_size or PASSAGE_SIZE if split == "passage" and carried.sizes_passages else None
        return Splitter(split, self.task.events_given, carried.version == 1, self.retriever.column, size)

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


def _with_stored_choices(method: Method, carried: Carried, stored: Json, now: Json) -> tuple[Method, Carried]:
    """A job's own settings, wherever the user has made no choice."""
    values = {name: stored.get(name.replace("_", " ")) for name in _CHOICES}
    left_open = [name for name in _CHOICES if getattr(method, name) in (None, "auto")]
    if method.passage_size and stored["split"] != "passage":  # That size is a choice of passages.
        left_open = [name for name in left_open if name != "split"]
    if method.split not in (None, "passage"):
        left_open.remove("passage_size")
    shown = {name.replace("_", " "): values[name] for name in left_open if values[name] is not None}
    if kept := [f"{name} ({value})" for name, value in shown.items() if value != now[name]]:
        log.info("This job goes on with its own %s", ", ".join(kept))
        values["retrieval"] = stored["retrieval"].split()[0]
        chosen: Json = {name: values[name] for name in left_open}
        method = replace(method, **chosen)
    if stored["split"] == "passage" and not (values["passage_size"] or method.passage_size):
        carried = carried._replace(sizes_passages=False)
    if "stages" in left_open and (kept or stored.get("passage stages") != now["passage stages"]):
        carried = carried._replace(passage_stages=stored.get("passage stages"))
    return method, carried
