"""From a row of any file to a record: find its format, its text and its id."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from code4uie.errors import InputError
from code4uie.read.ids import Ids
from code4uie.read.labelled import Labelled, annotators, corpora, libraries, own, with_labels
from code4uie.read.labelled.formats import Format, looks_like_labels, without
from code4uie.read.labelled.tokens import align_loosely, join
from code4uie.read.limits import DOCUMENT_TOO_LONG, MAX_DOCUMENT_CHARS, NoSuchColumn, Unusable
from code4uie.read.values import storable
from code4uie.records import KINDS, Json, Problem, Record

Rows = Iterator[tuple[int | str, Any]]
"""What a file's reader yields: a line number or other place, and the row or an `Unusable` for it."""

WHOLE_FILE = 0
"""The place of a file's only document."""

_FORMATS = (*corpora.FORMATS, *annotators.FORMATS, *libraries.FORMATS, own.FORMAT)
_TEXT_NAMES = {
    *("abstract", "article", "body", "comment", "content", "contents", "context", "description"),
    *("document", "fulltext", "message", "note", "pagecontent", "paragraph", "passage", "review"),
    *("sentence", "transcript", "tweet"),
}
_ID_NAMES = ("id", "docid", "documentid", "uid", "uuid")


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _spelled(columns: Collection[str], wanted: str) -> list[str]:
    return [wanted] if wanted in columns else [name for name in columns if _bare(name) == _bare(wanted)]


def text_column_among(columns: Collection[str], wanted: str | None) -> list[str]:
    """The columns that could hold the text. The choice is obvious if there is just one."""
    found = _spelled(columns, wanted or "text")
    return found if found or wanted else [name for name in columns if _bare(name) in _TEXT_NAMES]


def id_column_among(columns: Collection[str], names: Collection[str] = _ID_NAMES) -> str | None:
    return next((found for name in names for found in _spelled(columns, name)), None)


@dataclass(frozen=True, slots=True)
class Options:
    labels: bool
    text_column: str | None
    id_column: str | None
    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"there is no encoding {self.encoding!r}; cp1252 and utf-16 are two") from None


@dataclass(frozen=True, slots=True)
class Cells:
    """A table's row, where a blank or a number in the text column is text too."""

    row: Json
    text_column: str


class RowReader:
    """Reads the rows of one file. What depends only on a row's keys is worked out once."""

    def __init__(self, options: Options, ids: Ids) -> None:
        self._options, self._ids = options, ids
        self._formats: dict[tuple[str, ...], list[Format]] = {}
        self._columns: dict[tuple[Any, ...], tuple[str, str | None]] = {}
        self._has_text_field = False
        self._format_text: str | None = None  # The text field of the last labelled row that showed it.
        self._plain_keys: tuple[str, ...] | None = None  # Those of the last row, if no format has them.
        self._plain_columns: tuple[str, str | None] = "text", None

    def record(self, row: Any, file_name: str | None = None) -> Record:
        """`file_name` is the id of last resort, for a file's only document."""
        if type(row) is not dict:
            return self._from_other(row, file_name)
        row = storable(row)
        keys = tuple(row)
        if keys != self._plain_keys:
            if (formats := self._formats.get(keys)) is None:
                formats = _remember(self._formats, keys, [each for each in _FORMATS if each.has_keys(keys)])
            for each in formats:
                if each.fits(row):
                    return self._from_format(row, each, file_name)
            self._plain_columns = self._columns_of(keys)
            self._plain_keys = None if formats else keys
        return self._labelled(self._from_fields(row, self._plain_columns, file_name), None, row)

    def _from_other(self, row: Any, file_name: str | None) -> Record:
        match row:
            case Unusable():
                raise row
            case str():
                return self._from_fields({"text": storable(row)}, ("text", None), file_name)
            case Cells():
                fields = storable(row.row)
                text = fields.get(row.text_column)
                if not isinstance(text, list | dict):
                    fields[row.text_column] = "" if text is None else str(text)
                if self._options.text_column or text_column_among(fields, None):
                    return self.record(fields)
                return self._from_fields(fields, self._columns_of(tuple(fields), row.text_column), None)
            case Record():
                fields = storable({"id": row.id, "text": row.text, "meta": dict(row.meta)})
                record = self._from_fields(fields, ("text", "id"), None)
                if not self._options.labels or not (row.labelled or row.problems):
                    return record
                return with_labels(record, partial(own.FORMAT.label, storable(row.to_json())))
            case Labelled():
                columns = "text", "id" if "id" in row.fields else None
                record = self._from_fields(storable(row.fields), columns, file_name)
                return self._labelled(record, row.label, record.meta) if row.label else record
            case [text, annotations] if libraries.is_spacy_pair(row):
                return self.record(libraries.spacy_document(storable(text), storable(annotations)), file_name)
        expected = "an object with a text field, or a string"
        raise Unusable(f"a row must be {expected}, but this is {_described(row)}")

    def _from_format(self, row: Json, form: Format, file_name: str | None) -> Record:
        wanted = self._options.text_column
        try:
            fields = form.document(row)
            fields |= {key: row[key] for key in _spelled(row, wanted or "text") if isinstance(row[key], str)}
            if form.tokens and not (wanted and _spelled(fields, wanted)):
                fields["text"] = _take_text(fields, form.tokens(row))
            self._format_text = (None if wanted else form.text(row)) or self._format_text
        except TypeError, KeyError, AttributeError:
            raise Unusable(f"the row looks like {form.name}, but its text or tokens are malformed") from None
        if form is own.FORMAT and not self._options.labels:
            fields |= own.users_fields(row)
        text = self._format_text if "text" not in fields and self._format_text in fields else None
        record = self._from_fields(fields, self._columns_of(tuple(fields), text, form.ids), file_name)
        others = without(*KINDS)(fields) if form is own.FORMAT else fields  # It reports on those itself.
        return self._labelled(record, partial(form.label, row), others)

    def _labelled(self, record: Record, label: Any, others: Mapping[str, Any]) -> Record:
        """The record with its labels, if they are wanted, and a problem if `others` seem to hold more."""
        if not self._options.labels:
            return record
        record = with_labels(record, label) if label else record
        unread = [repr(key) for key in others if key != "meta" and looks_like_labels(key, others[key])]
        if not unread:
            return record
        detail = f"{', '.join(unread)} looks like labels, but is in no format that code4uie reads"
        problem = Problem("unsupported", detail, 0, len(record.text))
        return replace(record, problems=(*record.problems, problem))

    def _from_fields(self, fields: Json, columns: tuple[str, str | None], file_name: str | None) -> Record:
        """Takes the text and the id out of `fields`, and the rest is the record's meta."""
        text_column, id_column = columns
        text = fields.pop(text_column)
        name = fields.pop(id_column, text) if id_column else None  # One column can be both.
        if type(text) is not str:
            raise Unusable(f"{text_column!r} must be a string, but is {_described(text)}")
        if len(text) > MAX_DOCUMENT_CHARS:
            raise Unusable(DOCUMENT_TOO_LONG)
        if name is None or name == "":
            name = self._ids.typed(storable(file_name)) if file_name else self._ids.made_from(text)
        elif type(name) not in (bool, list, dict):
            name = self._ids.typed(str(name))
        else:
            raise Unusable(f"{id_column!r} must be a string or a number, but is {_described(name)}")
        if "meta" in fields and isinstance(fields["meta"], dict):
            meta = fields.pop("meta")
            fields = {f"meta.{key}" if key in fields else key: value for key, value in meta.items()} | fields
        return Record(name, text, fields)

    def _columns_of(
        self, keys: tuple[str, ...], text: str | None = None, ids: str = ""
    ) -> tuple[str, str | None]:
        if known := self._columns.get((keys, text, ids)):
            return known
        wanted_text, wanted_id = self._options.text_column, self._options.id_column
        # Once rows have had a "text" field, a row without one is broken: its "note" is no stand-in.
        wanted_text = wanted_text or text or ("text" if self._has_text_field else None)
        found = text_column_among(keys, wanted_text)
        if len(found) != 1:
            raise NoSuchColumn(keys, "text", wanted_text)
        self._has_text_field |= found == ["text"]
        id_column = id_column_among(keys, [wanted_id] if wanted_id else ("id", *ids.split(), *_ID_NAMES))
        if wanted_id and id_column is None:
            raise NoSuchColumn(keys, "id", wanted_id)
        return _remember(self._columns, (keys, text, ids), (found[0], id_column))


def _take_text(fields: Json, sentences: list[list[str]]) -> str:
    """A tokenized row's own text, taken out of `fields`, or else its tokens joined."""
    tokens = [token for sentence in sentences for token in sentence]
    sentence = fields.pop("sentence", None)
    for text in (fields.get("text"), sentence):
        if text and isinstance(text, str):
            return text
    for key in text_column_among(fields, None):
        if isinstance(fields[key], str) and align_loosely(tokens, fields[key]).count(None) < len(tokens) / 2:
            return str(fields.pop(key))
    return " ".join(map(join, sentences))


def _remember[T](cache: dict[Any, T], key: Any, value: T) -> T:
    if len(cache) > 1000:  # Rows whose keys all differ must not fill the memory.
        cache.clear()
    cache[key] = value
    return value


def _described(value: Any) -> str:
    names = {type(None): "null", bool: "true or false", int: "a number", float: "a number", dict: "an object"}
    return names.get(type(value), f"a {type(value).__name__}")
