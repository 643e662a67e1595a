"""A student's folder appears whole or not at all. Until then, the work lies in a hidden folder beside it."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import orjson
from filelock import FileLock, Timeout

from code4uie.errors import InputError
from code4uie.student.manifest import NAME, Manifest

ENCODER = "encoder"
HEADS = "heads.safetensors"


class Earlier(NamedTuple):
    """A student of the same schema and task, whose training goes on."""

    folder: Path
    unseen: int
    """How many of the examples, at their end, are new to it."""


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """Locked against a second run. It is kept when training is cut short, for its checkpoint."""
    if folder.exists():
        ours = {NAME, ENCODER, HEADS} if (folder / NAME).is_file() else set()
        if not folder.is_dir() or {path.name for path in folder.iterdir()} - ours - {".DS_Store"}:
            raise InputError(f"{folder} holds something other than a student. Give a new or empty folder")
    if folder.is_mount() or folder == Path.cwd():
        raise InputError(f"a student takes the place of its folder. Give one inside {folder}")
    work = folder.with_name(f".{folder.name}.training")
    lock = FileLock(work / "lock")
    try:
        work.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is training {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
    finished = False
    try:
        yield work
        finished = True
    finally:
        lock.release()
        if finished or not any(work.glob("*.safetensors")):
            shutil.rmtree(work, ignore_errors=True)


def publish(draft: Path, manifest: Manifest, folder: Path) -> None:
    """Add the manifest to the weights in `draft`, and put them in the place of any earlier student."""
    settings = replace(manifest.report.settings, base="", minutes=0)
    digest = hashlib.sha256(
        orjson.dumps([manifest.schema.classes, manifest.task, settings, manifest.calibrations])
    )
    for path in _files(draft):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    manifest = replace(manifest, fingerprint=digest.hexdigest())
    (draft / NAME).write_bytes(orjson.dumps(manifest, option=orjson.OPT_INDENT_2))
    for path in _files(draft):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    if folder.exists():
        shutil.rmtree(earlier := draft.with_name("replaced"), ignore_errors=True)
        folder.rename(earlier)
    draft.rename(folder)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())
