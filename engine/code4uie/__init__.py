"""Entities, relations and events with exact offsets, from an LLM and a few labelled examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from code4uie.records import Record

if TYPE_CHECKING:
    from code4uie.api.corrections import apply_corrections
    from code4uie.api.evaluate import compare, evaluate
    from code4uie.api.extractor import Extractor
    from code4uie.api.files import build_index, convert
    from code4uie.api.training import train
    from code4uie.api.view import write_review, write_viewer
    from code4uie.errors import CallFailed, Code4UIEError, InputError, JobStopped
    from code4uie.job.inputs import Files
    from code4uie.job.summary import job_status
    from code4uie.options import Limits, Method
    from code4uie.schema.classes import Entity, Event, Relation, role, value

__all__ = [
    "CallFailed",
    "Code4UIEError",
    "Entity",
    "Event",
    "Extractor",
    "Files",
    "InputError",
    "JobStopped",
    "Limits",
    "Method",
    "Record",
    "Relation",
    "apply_corrections",
    "build_index",
    "compare",
    "convert",
    "evaluate",
    "job_status",
    "role",
    "train",
    "value",
    "write_review",
    "write_viewer",
]

# Lightest first. A name is imported when it is first used, so that the CLI starts quickly.
_HOMES = (
    *("errors", "options", "schema.classes", "api.files", "api.evaluate", "api.view"),
    *("api.corrections", "job.inputs", "job.summary", "api.training", "api.extractor"),
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"code4uie.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'code4uie' has no attribute {name!r}")


def _show_in_notebook(record: Record) -> str:
    from code4uie.view import record_html

    return record_html(record)


# A notebook asks the record itself. It is taught here, so that records need not know the viewer.
Record._repr_html_ = _show_in_notebook  # type: ignore[attr-defined]


def __dir__() -> list[str]:
    return __all__
