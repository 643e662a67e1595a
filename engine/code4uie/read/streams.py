"""A file's bytes: counted, decompressed, and cut into lines of bounded length."""

import codecs
import gzip
import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import IO, Any

from code4uie.read.limits import DOCUMENT_TOO_LONG, MAX_DOCUMENT_CHARS, MAX_LINE_BYTES, NOT_UTF8, Unusable
from code4uie.read.sources import File

Stream = io.BufferedReader

_BLOCK = 2**14
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\x28\xb5\x2f\xfd": zstd.open}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class _Raw(io.RawIOBase):
    """A function that gives bytes, as a raw stream that never waits for more than is there."""

    def __init__(self, read: Callable[[int], bytes], seek: Callable[[int, int], int] | None = None) -> None:
        self._read, self._seek, self._unread = read, seek, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._read(len(buffer))
        data, self._unread = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def seekable(self) -> bool:
        return self._seek is not None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._seek(offset, whence) if self._seek else super().seek(offset, whence)


@contextmanager
def opened(file: File, on_read: Callable[[int], None] = lambda count: None) -> Iterator[Stream]:
    """The decompressed content. `on_read` gets the number of bytes taken from the file as stored."""

    def read(size: int) -> bytes:
        # fsspec's files inherit a read1 that does not work, or lack one.
        data: bytes = source.read1(size) if isinstance(source, io.BufferedIOBase) else source.read(size)
        on_read(len(data))
        return data

    with ExitStack() as stack:
        source: Any = stack.enter_context(file.open())
        stream: Stream = Stream(_Raw(read, None if file.piped or "://" in file.name else source.seek), _BLOCK)
        if unpack := by_first_bytes(stream, _DECOMPRESSORS):
            stream = Stream(_Raw(stack.enter_context(unpack(stream)).read1), _BLOCK)
        yield stream


def as_utf8(stream: Stream, encoding: str | None) -> Stream:
    """A text file as the readers take it. Its byte-order mark counts before `encoding`."""

    def read(size: int) -> bytes:
        try:
            return next(texts, "").encode()
        except UnicodeError:
            raise Unusable(f"not {encoding} text; name the right encoding with --encoding") from None

    encoding = codecs.lookup(by_first_bytes(stream, _BYTE_ORDER_MARKS) or encoding or "utf-8").name
    texts = codecs.iterdecode(iter(stream.read1, b""), encoding)
    return stream if encoding == "utf-8" else Stream(_Raw(read), _BLOCK)


def by_first_bytes[T](stream: Stream, choices: dict[bytes, T]) -> T | None:
    start = stream.peek()
    return next((choice for first, choice in choices.items() if start.startswith(first)), None)


@contextmanager
def seekable(stream: Stream) -> Iterator[IO[bytes]]:
    """For formats whose index is at the end: a pipe or a download goes through a temporary file."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def head(stream: Stream) -> str:
    """The start of a text file, to tell its format and layout by. Nothing is consumed."""
    start = stream.peek()
    if start.count(0) * 8 > len(start) or start.startswith(b"\xff"):
        raise Unusable(NOT_UTF8)  # UTF-16 can pass for UTF-8 with a NUL after every letter.
    return start.decode("utf-8-sig", "replace")


def whole(stream: IO[bytes], limit: int) -> bytes:
    content = bytearray()
    while block := stream.read(2**18):
        content += block
        if len(content) > limit:
            raise Unusable(f"the file is larger than the limit of {limit >> 20} MiB")
    return bytes(content)


def whole_text(stream: Stream) -> str:
    head(stream)
    content = whole(stream, MAX_LINE_BYTES)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unusable(NOT_UTF8, content.count(b"\n", 0, error.start) + 1) from None


def decoded(line: bytes, number: int = 0) -> str:
    if len(line) > MAX_LINE_BYTES:
        raise Unusable(f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB", number)
    try:
        return line.decode("utf-8-sig" if line.startswith(codecs.BOM_UTF8) else "utf-8")
    except UnicodeDecodeError:
        raise Unusable(NOT_UTF8, number) from None


def lines(stream: Stream) -> Iterator[bytes]:
    """Lines with their ends. One over the limit comes cut short, but still too long for `decoded`."""
    return chain.from_iterable(block.splitlines(keepends=True) for block in blocks_of_lines(stream))


def paragraphs(stream: Stream) -> Iterator[tuple[int, list[bytes]]]:
    """Each run of lines between blank ones, with the number of its first line."""
    run: list[bytes] = []
    size = 0
    for number, line in enumerate(chain(lines(stream), [b""]), 1):
        if line.strip():
            run.append(line)
            if (size := size + len(line)) > MAX_DOCUMENT_CHARS:
                raise Unusable(f"{DOCUMENT_TOO_LONG}; a blank line must end each one", number)
        elif run:
            yield number - len(run), run
            run, size = [], 0


def blocks_of_lines(stream: Stream) -> Iterator[bytes]:
    unfinished = bytearray()
    while block := stream.read1(_BLOCK):
        # A last CR waits for the next block, which may open with its LF.
        end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
        if end:
            yield b"".join((unfinished, block[:end]))
            unfinished.clear()
        if len(unfinished) <= MAX_LINE_BYTES:
            unfinished += block[end:]
    yield bytes(unfinished)
