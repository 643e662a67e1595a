"""`student.json`: what a student was trained for and how, and how well it did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from code4uie.errors import InputError
from code4uie.records import Json
from code4uie.schema.model import Attribute, Class, Role, Schema
from code4uie.score import Score
from code4uie.student.calibration import Calibration
from code4uie.task import Task

NAME = "student.json"
VERSION = 1
"""The format of a student's folder, which includes the shape of its network."""


@dataclass(frozen=True, slots=True)
class Settings:
    """What was asked for, and what was taken from the examples."""

    base: str
    layers: int
    """How many of the base's layers are used."""
    minutes: float
    seed: int
    passes: int
    """Training ends after reading this many examples, repeats included, unless its time ends first."""
    window: int
    """The most tokens that the encoder reads at once."""
    widest: int
    """The most words in a mention."""
    overlaps: Mapping[str, str]
    """Which entities, and which triggers, may overlap: `none`, `nested` ones, or `any` that do not cross."""
    untyped: Sequence[str]
    """The roles, as `Class.role`, whose fillers have no type in the examples."""
    untaught: Sequence[str]
    """The attributes and the roles of events, as `Class.field`, that no example shows."""


@dataclass(frozen=True, slots=True)
class Report:
    settings: Settings
    examples: int
    held_out: int
    """Examples that were kept from training, to calibrate and score the student."""
    passes: int
    seconds: float
    mentions: Mapping[str, int]
    """How often each class, by name, is in the examples to train on. An estimate for a large pool."""
    by_type: Mapping[str, Mapping[str, Score]]
    """The held-out score of each type or role, for each measure."""
    finds_nothing: bool = False
    """Whether it came out of training unable to find an item, even in its own examples."""

    @property
    def measures(self) -> dict[str, Score]:
        return {measure: sum(scores.values(), Score()) for measure, scores in self.by_type.items()}


@dataclass(frozen=True, slots=True)
class Manifest:
    schema: Schema
    task: Task
    report: Report
    calibrations: Mapping[str, Calibration]
    trained_from: str
    """A hash of the examples and of all that was asked for."""
    fingerprint: str = ""
    """A hash of all that decides the student's answers."""
    version: int = VERSION


def read_manifest(folder: Path) -> Manifest:
    if not (folder / NAME).is_file():
        raise InputError(f"{folder} is not a student, as it has no {NAME}. Make one with: code4uie train")
    try:
        fields = orjson.loads((folder / NAME).read_bytes())
        if fields["version"] > VERSION:
            raise InputError(f"{folder}: this student has format {fields['version']}, so upgrade code4uie")
        report = fields["report"]
        report["settings"] = Settings(**report["settings"])
        report["by_type"] = {measure: _each(Score, scores) for measure, scores in report["by_type"].items()}
        fields["report"], fields["task"] = Report(**report), _frozen(Task, fields["task"])
        fields["schema"] = Schema(
            tuple(map(_class, fields["schema"]["classes"])), tuple(fields["schema"]["kinds"])
        )
        return Manifest(**fields | {"calibrations": _each(Calibration, fields["calibrations"])})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, error) from None


def damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"{folder}: this student is damaged ({error!r}). Delete it and train it again")


def _each(cls: Any, named: Json) -> Json:
    return {name: cls(**fields) for name, fields in named.items()}


def _frozen(cls: Any, fields: Json) -> Any:
    return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()})


def _class(fields: Json) -> Any:
    roles = [_frozen(Role, role) for role in fields["roles"]]
    attributes = [_frozen(Attribute, attribute) for attribute in fields["attributes"]]
    return _frozen(Class, fields | {"roles": roles, "attributes": attributes})
