"""Output appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from code4uie.errors import InputError


@contextmanager
def staged(path: str | os.PathLike[str], *, folder: bool = False) -> Iterator[Path]:
    """Give a draft of `path` to write. On success it takes its place, with any file written beside it."""
    target = Path(path).resolve()
    try:
        if target.exists():
            _check_replaceable(target, folder=folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".code4uie-", dir=target.parent) as drafts:
            draft = Path(drafts, target.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)  # A private file stays private.
            for written in list(draft.parent.iterdir()):
                written.replace(target.with_name(written.name))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}") from error


def _check_replaceable(target: Path, *, folder: bool) -> None:
    if not folder and not target.is_file():
        raise InputError(f"{target} is not a regular file. Name a file to write.")
    if folder and (not target.is_dir() or any(target.iterdir()) or target == Path.cwd()):
        raise InputError(f"This format writes a folder, and {target} is in use. Name a new or empty folder.")
