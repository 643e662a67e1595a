"""The choices that users make, with their defaults."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

from code4uie.errors import InputError

TaskName = Literal["ner", "re", "ed", "eae", "ee"]
Retrieval = Literal["hybrid", "embedding", "anonymous", "random", "semi-random", "sibling", "fixed"]
RecipeName = Literal["compact", "paper"]
Split = Literal["sentence", "passage", "none"]
Stages = Literal["auto", 1, 2]

MAX_K = 200
PASSAGE_SIZE = 3_000
MAX_PASSAGE_SIZE = 20_000


@dataclass(frozen=True, kw_only=True)
class Method:
    """How prompts are made and answers placed. These decide the results, so a job keeps them throughout."""

    k: int | None = None
    """Examples in each prompt: 4, or all if there are no more than 8. With the paper's recipe, 10."""
    retrieval: Retrieval | None = None
    """hybrid, unless the index was built for another or the recipe is the paper's."""
    stages: Stages = "auto"
    recipe: RecipeName | None = None
    """compact, unless the job began with another."""
    split: Split | None = None
    """passage for a served model and sentence for any other, unless the job began with another."""
    passage_size: int | None = None
    """The most characters in a passage: 3,000, unless the job began with another."""
    encoder: str | None = None
    """A model's name or folder, or `column:NAME` for vectors that come with the examples and the input."""
    anonymiser: str | None = None
    """The flair tagger of anonymous retrieval."""

    def __post_init__(self) -> None:
        check_choice("retrieval", self.retrieval or "hybrid", Retrieval)
        check_choice("stages", self.stages, Stages)
        check_choice("recipe", self.recipe or "compact", RecipeName)
        check_choice("split", self.split or "sentence", Split)
        if self.k is not None and not 0 <= self.k <= MAX_K:
            raise InputError(f"k must be from 0 to {MAX_K}, not {self.k}")
        if (size := self.passage_size) is not None:
            if not 1 <= size <= MAX_PASSAGE_SIZE:
                raise InputError(f"a passage's size must be from 1 to {MAX_PASSAGE_SIZE:,}, not {size}")
            if self.split not in (None, "passage"):
                raise InputError(f"a passage's size has no meaning where split is {self.split}")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Ceilings on an extractor, which all its calls share. They may change between runs of a job."""

    concurrency: int = 1_024
    rpm: float | None = None
    tpm: float | None = None
    budget: float | None = None
    """US dollars, over all a job's runs and all an extractor's calls: 5, or `math.inf` for no cap."""
    price: tuple[float, float] | None = None
    """US dollars for a million input tokens and a million output tokens, in place of the listed prices."""
    timeout: float = 600
    """Seconds that one call may take."""
    patience: float = 3_600
    """Seconds to wait out an outage before the job stops."""
    worker_cpus: float = 1
    worker_gpus: float = 0
    """What each Ray worker asks for."""

    def __post_init__(self) -> None:
        for name in ("concurrency", "rpm", "tpm", "timeout", "patience", "worker_cpus"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be a number above 0, not {value}")
        if not all(amount >= 0 for amount in (self.budget or 0, self.worker_gpus, *(self.price or ()))):
            raise InputError("a budget, a price or a count of GPUs must be a number, 0 or above")


def check_choice(name: str, value: object, choices: Any) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(map(str, get_args(choices)))}, not {value!r}")
