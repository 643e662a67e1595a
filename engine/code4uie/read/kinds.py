"""Tell what kind of file this is, and hand it to its reader."""

from importlib import import_module

from code4uie.errors import InputError, needs_extra
from code4uie.read import brat, conll, docbin, documents, jsonfiles, tables
from code4uie.read.limits import MAX_PACKED_BYTES, Unusable
from code4uie.read.rows import WHOLE_FILE, Options, Rows
from code4uie.read.sources import File
from code4uie.read.streams import Stream, head, seekable, whole, whole_text, zstd_opener

_SUFFIXES = {
    "text": ".txt .text",
    "Markdown": ".md .markdown .rst",
    "JSON": ".json .jsonl .jsonlines .ndjson",
    "CSV": ".csv",
    "TSV": ".tsv .tab",
    "CoNLL": ".conll .iob .iob2 .bio",
    "xlsx": ".xlsx .xlsm",
    "Parquet": ".parquet .pq",
    "HTML": ".html .htm .xhtml",
    "PDF": ".pdf",
    "docx": ".docx",
    "DocBin": ".spacy",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_LIBRARIES = {
    "xlsx": ("formats", "openpyxl"),
    "Parquet": ("formats", "pyarrow.parquet"),
    "HTML": ("formats", "lxml.etree"),
    "PDF": ("formats", "pypdfium2"),
    "docx": ("formats", "mammoth", "lxml.etree"),
    "DocBin": ("spacy", "spacy"),
}
_MAGIC = {b"%PDF-": "PDF", b"PAR1": "Parquet"}


class UnknownType(Unusable):
    def __init__(self, file: File) -> None:
        known = " ".join(suffixes.split()[0] for suffixes in _SUFFIXES.values())
        advice = (
            "it has no .txt file beside it" if file.suffix == ".ann" else f"save it as one of {known} .jsonl"
        )
        super().__init__(f"cannot read this type of file; {advice}")


def may_be_misnamed_or_lack_columns(file: File) -> bool:
    return _KINDS.get(file.suffix) in (None, "JSON", "CSV", "TSV", "xlsx", "Parquet")


def check_libraries(file: File) -> None:
    try:
        _import_for(_KINDS.get(file.suffix, ""))
        if file.name.endswith((".zst", ".zstd")):
            zstd_opener()
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error


def _import_for(kind: str) -> None:
    if kind in _LIBRARIES:
        extra, *modules = _LIBRARIES[kind]
        with needs_extra(extra, f"Reading {kind}"):
            for module in modules:
                import_module(module)


def rows_of(file: File, stream: Stream, options: Options) -> Rows:
    kind = _kind(file, stream, options)
    _import_for(kind)
    match kind:
        case "JSON":
            one = file.suffix == ".json" and not file.piped
            return jsonfiles.json_rows(stream, options.text_column, may_be_one_document=one)
        case "CSV" | "TSV":
            return tables.csv_rows(stream, options, tabs=kind == "TSV")
        case "CoNLL":
            return conll.conll_rows(stream)
        case "HTML":
            return iter([(WHOLE_FILE, documents.html_text(whole_text(stream)))])
        case "text" | "Markdown":
            text = whole_text(stream)
            return iter(
                [(WHOLE_FILE, brat.brat_document(text, file.annotations) if file.annotations else text)]
            )
    return _binary_rows(kind, stream, options)


def _binary_rows(kind: str, stream: Stream, options: Options) -> Rows:
    try:
        with seekable(stream) as file:
            match kind:
                case "xlsx":
                    yield from tables.xlsx_rows(file, options)
                case "Parquet":
                    yield from tables.parquet_rows(file, options)
                case "docx":
                    yield WHOLE_FILE, documents.docx_text(file)
                case "PDF":
                    yield WHOLE_FILE, documents.pdf_document(whole(file, MAX_PACKED_BYTES))
                case "DocBin":
                    yield from docbin.docbin_rows(whole(file, MAX_PACKED_BYTES))
    except Unusable:
        raise
    except Exception as error:  # What a damaged file makes these libraries raise is not documented.
        raise Unusable(f"not a readable {kind} file: damaged, encrypted or misnamed ({error})") from error


def _kind(file: File, stream: Stream, options: Options) -> str:
    kind = _KINDS.get(file.suffix)
    if kind in ("text", "TSV") and not file.annotations and conll.looks_like_conll(head(stream)):
        return "CoNLL"
    if kind:
        return kind
    for magic, kind in _MAGIC.items():
        if stream.peek().startswith(magic):
            return kind
    if file.suffix and b"\0" in stream.peek():
        raise UnknownType(file)
    start = head(stream)
    if jsonfiles.looks_like_json(start):
        return "JSON"
    if conll.looks_like_conll(start):
        return "CoNLL"
    if start.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        return "HTML"
    if file.suffix:
        raise UnknownType(file)
    return "CSV" if tables.looks_like_table(start, options.text_column) else "text"
