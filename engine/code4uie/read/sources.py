"""From what the user typed (files, folders, globs, stdin, URLs) to a list of files."""

import glob
import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from code4uie.errors import InputError, needs_extra

Source = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_COMPRESSED = (".gz", ".gzip", ".zst", ".zstd")
_WEB = ("http://", "https://")
# Hidden files, Office's lock files, and what systems and corpora keep beside the documents.
_CLUTTER = re.compile(
    r"\..*|~\$.*|.*~|__MACOSX|_SUCCESS|Thumbs\.db|desktop\.ini|LICENSE|README|.*\.(conf|schema)"
)


@dataclass(frozen=True, slots=True)
class File:
    name: str
    """As the user gave it, less any secret in a URL."""
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int
    named: bool = True
    """False for what a folder or glob brought in."""
    piped: bool = False
    """It can be read only once, and reading may wait."""
    annotations: File | None = None
    """The BRAT `.ann` file beside a `.txt` file."""

    @property
    def suffix(self) -> str:
        """The extension that tells the format, under any for compression."""
        path = PurePath((self.name.partition("?")[0] if "://" in self.name else self.name).lower())
        return path.with_suffix("").suffix if path.suffix in _COMPRESSED else path.suffix


def files_of(sources: Source, skip: Collection[Path] = ()) -> list[File]:
    """Every file that `sources` name, once each and in a stable order."""
    names: Iterable[Any] = [sources] if isinstance(sources, str | os.PathLike) else sources
    files: dict[str, File] = {}
    for source in map(os.fspath, names):
        found = list(_remote(source) if "://" in source else _local(source, skip))
        if not found:
            raise InputError(f"{without_secrets(source)}: no files to read there")
        for file in found:
            files.setdefault(os.path.normpath(Path.cwd() / file.name), file)
    if not files:
        raise InputError("no input was given")
    return list(_pair_annotations(files))


def digest(sources: Source) -> str:
    """A hash of the files' bytes, wherever they lie."""
    whole = hashlib.sha256()
    for file in files_of(sources):
        if file.piped:
            raise InputError(f"{file.name}: a pipe cannot be read twice; save it to a file and name that")
        for part in filter(None, (file, file.annotations)):
            content = hashlib.sha256(part.suffix.encode(errors="replace") + b"\0")
            try:
                with part.open() as stream:
                    while block := stream.read(2**20):
                        content.update(block)
            except OSError as error:
                raise InputError(f"{part.name}: {cause(error)}") from error
            whole.update(content.digest())
    return whole.hexdigest()


def without_secrets(message: str) -> str:
    """Drop the password from each URL, and swap its query, which may be a signature, for a hash."""

    def hide(url: re.Match[str]) -> str:
        query = f"?{hashlib.sha256(url[3].encode()).hexdigest()[:8]}" if url[3] else ""
        return f"://{url[1]}{url[2] or ''}{query}"

    return re.sub(r"://(?:[^/\s]*:[^/\s]*@)?([^?\s]*)(?:(#\S*)|(\?\S*))?", hide, message)


def cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError) and not error.__cause__:
        return "no such file"
    reason = error.__cause__ or error
    return without_secrets(getattr(reason, "strerror", None) or str(reason) or type(reason).__name__)


def _local(source: str, skip: Collection[Path]) -> Iterator[File]:
    if source == "-":
        yield File("stdin", lambda: nullcontext(sys.stdin.buffer), 0, piped=True)
        return
    source = os.path.expanduser(source)  # noqa: PTH111 (Path would respell the name, which is an id)
    try:
        if source and Path(source).is_dir():
            matches = [source]
        elif glob.has_magic(source) and not Path(source).exists():
            matches = sorted(glob.glob(source, recursive=True))  # noqa: PTH207
        else:
            Path(source or "''").stat()
            yield _local_file(source, named=True)
            return
        ours = [str(path.resolve()) for path in skip]
        names = (name for name in _walk(matches, set()) if not _belongs_to_job(name, ours))
        yield from (_local_file(name, named=False) for name in names)
    except OSError as error:
        raise InputError(f"{error.filename or source}: {cause(error)}") from error


def _walk(names: list[str], visited: set[Path], *, top: bool = True) -> Iterator[str]:
    for name in names:
        path = Path(name)
        if not path.is_dir():
            if not _CLUTTER.fullmatch(path.name) and (path.is_file() or path.is_symlink()):
                yield name
        elif (top or not _CLUTTER.fullmatch(path.name)) and (real := path.resolve()) not in visited:
            visited.add(real)
            inside = [os.path.join(name, child.name) for child in path.iterdir()]  # noqa: PTH118
            yield from _walk(sorted(inside), visited, top=False)


def _belongs_to_job(name: str, results: list[str]) -> bool:
    real = os.path.realpath(name) if results else name
    return any(real == path or real.startswith((path + os.sep, path + ".job")) for path in results)


def _local_file(name: str, *, named: bool) -> File:
    path = Path(name)
    if path.suffix == ".ann" and path.with_suffix(".txt").is_file():
        return _local_file(name.removesuffix(".ann") + ".txt", named=named)
    status = path.stat() if path.exists() else path.lstat()  # A dead link fails when it is read.
    piped = stat.S_ISFIFO(status.st_mode) or stat.S_ISCHR(status.st_mode)
    annotations = None
    if path.suffix == ".txt" and (beside := path.with_suffix(".ann")).is_file():
        annotations = File(str(beside), lambda: beside.open("rb"), 0)
    return File(name, lambda: path.open("rb"), status.st_size, named, piped, annotations)


def _remote(url: str) -> Iterator[File]:
    with needs_extra("formats", "Reading a URL"):
        import fsspec
    try:
        system, path = fsspec.url_to_fs(url)
        if url.startswith(_WEB):  # A page is one document, never a folder of its links.
            size = system.info(path).get("size") or 0
            yield File(without_secrets(url), partial(system.open, path, block_size=0), size)
        elif glob.has_magic(path) or system.isdir(path):
            found = (system.glob if glob.has_magic(path) else system.find)(path, detail=True)
            yield from _remote_files(system, found, root=re.split(r"[^/]*[*?[]", path)[0])
        else:
            yield File(without_secrets(url), partial(system.open, path), system.size(path) or 0)
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"{without_secrets(url)}: {cause(error)}") from error


def _remote_files(system: Any, found: dict[str, Any], root: str) -> Iterator[File]:
    for path, facts in sorted(found.items()):
        below = path.removeprefix(root).split("/")
        if facts["type"] == "file" and not any(map(_CLUTTER.fullmatch, below)):
            yield File(system.unstrip_protocol(path), partial(system.open, path), facts["size"], named=False)


def _pair_annotations(files: dict[str, File]) -> Iterator[File]:
    """A listing of a remote folder has a BRAT document's two files side by side."""
    for key, file in files.items():
        stem, suffix = key[:-4], key[-4:]
        if suffix == ".txt" and stem + ".ann" in files:
            yield replace(file, annotations=files[stem + ".ann"])
        elif suffix != ".ann" or stem + ".txt" not in files:
            yield file
