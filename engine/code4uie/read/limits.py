"""How much the readers take, and how they say no."""

from collections.abc import Collection

MAX_DOCUMENT_CHARS = 10_000_000
MAX_LINE_BYTES = 64 * 2**20
"""For a line, a JSON value, and a text or HTML file."""
MAX_PACKED_BYTES = 512 * 2**20
"""For what has to be unpacked whole: a PDF, a docx file, a workbook's strings, a DocBin."""

NOT_UTF8 = "not UTF-8 text; save the file as UTF-8, or name its encoding, as in --encoding cp1252"
UNPACKS_TOO_LARGE = f"the file unpacks to more than the limit of {MAX_PACKED_BYTES >> 20} MiB"
DOCUMENT_TOO_LONG = f"the document is longer than the limit of {MAX_DOCUMENT_CHARS:,} characters"
TOO_DEEP = "values are nested deeper than the limit of 250 levels"


class Unusable(Exception):
    """A row or file that cannot be read. Yielded for a row, raised to give up on the rest of a file."""

    def __init__(self, reason: str, line: int | str = 0) -> None:
        super().__init__(reason)
        self.line = line


class NoSuchColumn(Unusable):
    """The text or id column cannot be found, which the user mends with a flag."""

    def __init__(self, columns: Collection[str], role: str, wanted: str | None, line: int | str = 0) -> None:
        listed = ", ".join(repr(name[:40]) for name in list(columns)[:20]) or "none"
        unnamed = f"no obvious {role} column among {listed}; name it with --{role}-column"
        absent = f"no column {wanted!r} for the {role}; the columns are {listed}"
        super().__init__(absent if wanted else unnamed, line)
        self.columns = columns


class DuplicateId(Unusable):
    """A row that is sound in itself, so it says nothing against its file."""
