"""Index folders: where they are cached, and how they appear whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import orjson

VERSION = 1
"""The format of an index on disk."""


def cache_folder(key: object) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "code4uie"
    return Path(os.environ.get("CODE4UIE_CACHE") or home) / name_for(key)


def cached(key: object, build: Callable[[Path], None]) -> Path:
    """The cache's folder for a key, built first if it is not there."""
    folder = cache_folder(key)
    if not folder.is_dir():
        create(folder, build)
    return folder


def name_for(key: object) -> str:
    return hashlib.sha256(orjson.dumps([VERSION, key])).hexdigest()[:24]


def create(folder: Path, build: Callable[[Path], None]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".building-", dir=folder.parent))
    try:
        build(draft)
        for path in filter(Path.is_file, draft.rglob("*")):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        draft.rename(folder)
    except OSError:
        if not folder.is_dir():  # Otherwise another process built the same thing first.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
