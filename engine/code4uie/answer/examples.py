"""Checking examples against the schema, before anything is paid for or trained."""

import logging
from collections.abc import Mapping

from code4uie.errors import InputError
from code4uie.retrieve.pool import Pool
from code4uie.schema.labels import unknown_labels
from code4uie.schema.model import Schema
from code4uie.task import Task

log = logging.getLogger("code4uie")


def check_examples(pool: Pool, schema: Schema, task: Task) -> None:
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
