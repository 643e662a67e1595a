"""One configuration on one sample, and its score."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from bench.datasets import RUNS, SETS
from code4uie import Extractor, Files, Limits, Method, Record, evaluate, job_status
from code4uie.score import Score

RESAMPLES = 2_000


@dataclass(frozen=True)
class Setup:
    """What all the runs of one command share."""

    model: str
    base_url: str | None
    api_key_env: str | None
    budget: float | None
    size: int | None
    sets: list[str] | None
    anonymiser: str | None
    heads: str

    @property
    def folder(self):
        return RUNS / "accuracy" / re.sub(r"\W+", "-", self.model)


@dataclass(frozen=True)
class Run:
    data: str
    size: int
    task: str | None = None
    method: Method = field(default_factory=Method)
    labels: int | None = None
    """How many of the pool's sentences may be used. None is all."""
    wrap: type | None = None
    """Makes another model out of the one that the setup names."""

    @property
    def name(self) -> str:
        method = self.method
        parts = [self.data, self.size, self.task or SETS[self.data].task, method.recipe, method.k]
        parts += [method.retrieval, method.stages, self.labels, self.wrap and self.wrap.__name__]
        return "-".join(map(str, parts))

    @property
    def examples(self) -> list[Path] | list[Record]:
        data = SETS[self.data]
        return data.files("pool") if self.labels is None else data.sample("pool", self.labels)


@dataclass(frozen=True)
class Outcome:
    counts: np.ndarray
    """A row a sentence: correct, predicted, gold."""
    prompt_tokens: float = 0

    @property
    def f1(self) -> float:
        return Score(*self.counts.sum(axis=0)).f1

    def resampled(self) -> np.ndarray:
        """The F1 of each bootstrap sample. Samples of one size are drawn alike, so differences are paired."""
        draws = np.random.default_rng(0).integers(len(self.counts), size=(RESAMPLES, len(self.counts)))
        correct, predicted, gold = self.counts[draws].sum(axis=1).T
        return 200 * correct / np.maximum(predicted + gold, 1)


def interval(values: np.ndarray) -> str:
    return "{:.1f} to {:.1f}".format(*np.percentile(values, [2.5, 97.5]))


@cache
def sample(data: str, size: int, with_events: bool = False) -> list[Record]:
    return SETS[data].sample("test", size, with_events=with_events)


def scored(
    results: list[Record], gold: list[Record], task: str, heads: str | None = None, **figures
) -> Outcome:
    evaluation = evaluate(results, gold, task=task, heads=heads)
    rows = [(score.correct, score.predicted, score.gold) for score in evaluation.by_document]
    return Outcome(np.array(rows), **figures)


def perform(run: Run, setup: Setup) -> Outcome:
    run, data = replace(run, size=setup.size or run.size), SETS[run.data]
    task = run.task or data.task
    gold = sample(run.data, run.size, task == "eae")
    output = setup.folder / f"{run.name}.jsonl"
    method = replace(run.method, anonymiser=setup.anonymiser if run.method.retrieval == "anonymous" else None)
    model = {"model": setup.model, "base_url": setup.base_url, "api_key_env": setup.api_key_env}
    with Extractor(
        data.schema,
        examples=run.examples or None,
        task=task,
        method=replace(method, split="none"),
        limits=Limits(budget=setup.budget),
        **({"model": run.wrap(**model)} if run.wrap else model),
    ) as extractor:
        extractor.run(gold, output)
    results = list(Files(output))
    return scored(
        results,
        gold,
        task,
        setup.heads if task == "eae" else None,
        prompt_tokens=job_status(output).spent.input_tokens / len(results),
    )
