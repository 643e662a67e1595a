"""From what a user asks for to the answerer that does it."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from code4uie.answer.annotator import Annotator
from code4uie.answer.base import Answerer
from code4uie.answer.llm import Llm
from code4uie.answer.llm.plan import Plan, open_plan
from code4uie.answer.router import Router
from code4uie.answer.router.tutor import Course
from code4uie.answer.student import PREFIX, DefaultStudent, StudentAnswerer
from code4uie.answer.training import TrainingSet, fit_to_learn_from, open_training_set
from code4uie.call.backends import backend_for
from code4uie.call.caller import Caller
from code4uie.call.endpoint import KeySource
from code4uie.call.limits.budget import Budget
from code4uie.call.model import Model
from code4uie.cluster import Cluster
from code4uie.errors import InputError
from code4uie.options import Limits, Method, TaskName
from code4uie.retrieve.index import Examples, open_pool
from code4uie.schema import SchemaSource, load_schema
from code4uie.schema.model import Class
from code4uie.student import Student, out_of_reach
from code4uie.task import task_for

USUAL_AGREEMENT = 95
_ENOUGH_EXAMPLES = 20
"""From this many sentences, a student beats the embedded LLM: docs/student-scores.md has the curve."""
_ENOUGH_ITEMS = 10


@dataclass(frozen=True, kw_only=True)
class Wanted:
    schema: SchemaSource | None
    examples: Examples | None
    task: TaskName | None
    base_url: str | None
    api_key_env: str | None
    api_key: KeySource
    request_fields: Mapping[str, Any]
    method: Method
    limits: Limits
    ray: str | None
    student: bool | str | os.PathLike[str]
    agreement: float | None

    def answerer(self, model: str | Model | None) -> Answerer:
        if isinstance(self.examples, Iterator):  # They may have to be read twice.
            return replace(self, examples=list(self.examples)).answerer(model)
        is_student = isinstance(model, str) and model.partition(":")[0] == PREFIX
        if self.student:
            if is_student:
                raise InputError("--student learns from an LLM. To start from a student, give --from-student")
            return self._router(self._llm("local" if model is None else model))
        if self.agreement is not None:
            raise InputError("--agreement is the promise of a job with --student")
        if isinstance(model, str) and is_student:
            return self._trained_student(model.partition(":")[2])
        if model is not None or self.examples is None or self._llm_options():
            return self._llm("local" if model is None else model)
        examples = open_training_set(self.examples, self.schema, self.task)
        if not _suits_a_student(examples):
            return self._llm("local")
        return DefaultStudent(examples, self.method.split, self._host, self._llm)

    def _llm(self, model: str | Model) -> Llm:
        limits, fields = self.limits, dict(self.request_fields)
        backend = backend_for(model, self.base_url, self.api_key_env, self.api_key, fields, limits.timeout)
        plan = open_plan(self.schema, self.examples, self.task, self.method, backend)
        backend = self._cluster.host(backend) if self._cluster else backend
        backend.given_price = limits.price
        caller = Caller(backend, limits, Budget(limits.budget))
        if self._cluster:  # Two searches a worker, so that each has its next one waiting.
            return Llm(plan, caller, self._cluster.open_search, 2 * self._cluster.workers)
        return Llm(plan, caller, Plan.open_search)

    def _router(self, llm: Llm) -> Router:
        agreement = USUAL_AGREEMENT if self.agreement is None else self.agreement
        if not 50 <= agreement <= 100:
            raise InputError(f"the agreement is an F1 from 50 to 100, such as 95, not {agreement}")
        if beyond := out_of_reach(llm.schema, llm.task):
            raise InputError(f"a student cannot give {', '.join(beyond):.300}. Leave out --student")
        first = None if isinstance(self.student, bool) else Student(self.student)
        if first:
            first.check(llm.schema, llm.task)
        examples = () if self.examples is None else open_pool(self.examples, for_training=fit_to_learn_from)
        course = Course(schema=llm.schema, task=llm.task, examples=examples, first=first, host=self._host)
        return Router(llm, course, agreement)

    def _trained_student(self, name: str) -> Answerer:
        if not name:
            raise InputError("a student is named by its folder, as in --model student:my-student")
        if unused := self._llm_options():
            raise InputError(f"a student takes no {' and no '.join(unused)}: those are for an LLM")
        student = Student(Path(name).expanduser())
        schema = student.schema if self.schema is None else load_schema(self.schema)
        task = task_for(self.task, schema) if self.task else student.task
        student.check(schema, task)
        identity = {"student": student.fingerprint[:12]}
        return StudentAnswerer(student.folder, identity, student.schema, task, self.method.split, self._host)

    def _llm_options(self) -> list[str]:
        """Those given that only an LLM has a use for."""
        usual = Method(split=self.method.split)
        names = [name for name, value in vars(self.method).items() if value != getattr(usual, name)]
        given = {"base URL": self.base_url, "request fields": self.request_fields, "price": self.limits.price}
        return names + [name for name, value in given.items() if value]

    @cached_property
    def _cluster(self) -> Cluster | None:
        return Cluster(self.ray, self.limits) if self.ray else None

    @property
    def _host(self) -> Callable[[Student], Annotator]:
        return self._cluster.annotator if self._cluster else Annotator.here


def _suits_a_student(examples: TrainingSet) -> bool:
    if out_of_reach(examples.schema, examples.task):
        return False
    schema, uses, counts = examples.schema, examples.pool.uses, Counter[Class | None]()
    for use, count in uses.items():
        if not (use.role or use.attribute or use.as_end):
            counts[schema.find(use.kind, use.type)] += count
    wants_arguments = examples.task.with_roles and any(cls.roles for cls in schema.of_kind("events"))
    if (
        "events" in examples.task.kinds
        and wants_arguments
        and not any(u.role for u in uses if u.kind == "events")
    ):
        return False
    for kind in examples.task.kinds:
        seen = [counts[cls] for cls in schema.of_kind(kind) if not cls.abstract]
        # The LLM can at least try a type from its docstring alone.
        if sum(seen) < _ENOUGH_ITEMS or 2 * seen.count(0) > len(seen):
            return False
    return len(examples.pool) >= _ENOUGH_EXAMPLES
