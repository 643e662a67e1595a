"""Tell what kind of file this is, and hand it to its reader."""

from importlib import import_module

from code4uie.errors import needs_extra
from code4uie.read.documents import delimited, jsonfiles, markup, pdf, tables
from code4uie.read.labelled import brat, conll, docbin, pubtator
from code4uie.read.limits import MAX_PACKED_BYTES, Unusable
from code4uie.read.rows import WHOLE_FILE, Options, Rows
from code4uie.read.sources import File
from code4uie.read.streams import Stream, as_utf8, by_first_bytes, head, seekable, whole, whole_text

_SUFFIXES = {
    "text": ".txt .text",
    "Markdown": ".md .markdown .rst",
    "JSON": ".json .jsonl .jsonlines .ndjson",
    "CSV": ".csv",
    "TSV": ".tsv .tab",
    "CoNLL": ".conll .iob .iob2 .bio",
    "PubTator": ".pubtator",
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
_BINARY = ("xlsx", "Parquet", "docx", "PDF", "DocBin")


class UnknownType(Unusable):
    def __init__(self, file: File) -> None:
        known = " ".join(suffixes.split()[0] for suffixes in _SUFFIXES.values())
        is_stray = file.suffix == ".ann"
        advice = "it has no .txt file beside it" if is_stray else f"save it as one of {known} .jsonl"
        super().__init__(f"cannot read this type of file; {advice}")


def kind_by_name(file: File) -> str | None:
    return _KINDS.get(file.suffix)


def import_libraries(file: File, kind: str | None) -> None:
    if kind in _LIBRARIES:
        extra, *modules = _LIBRARIES[kind]
        with needs_extra(extra, f"{file.name}: Reading {kind}"):
            for module in modules:
                import_module(module)


def rows_of(file: File, stream: Stream, options: Options) -> Rows:
    kind = kind_by_name(file) or by_first_bytes(stream, _MAGIC)
    if kind not in _BINARY:
        stream = as_utf8(stream, options.encoding)
        kind = _text_kind(file, stream, options)
    import_libraries(file, kind)
    match kind:
        case "JSON":
            one = file.suffix == ".json" and not file.piped
            return jsonfiles.json_rows(stream, options.text_column, may_be_one_document=one)
        case "CSV" | "TSV":
            return delimited.csv_rows(stream, options, tabs=kind == "TSV")
        case "CoNLL":
            return conll.conll_rows(stream)
        case "PubTator":
            return pubtator.pubtator_rows(stream)
        case "HTML":
            return iter([(WHOLE_FILE, markup.html_text(whole_text(stream)))])
        case "text" | "Markdown":
            text = whole_text(stream)
            labelled = file.annotations and brat.brat_document(text, file.annotations, options.encoding)
            return iter([(WHOLE_FILE, labelled or text)])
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
                    yield WHOLE_FILE, markup.docx_text(file)
                case "PDF":
                    yield WHOLE_FILE, pdf.pdf_document(whole(file, MAX_PACKED_BYTES))
                case "DocBin":
                    yield from docbin.docbin_rows(whole(file, MAX_PACKED_BYTES))
    except Unusable:
        raise
    except Exception as error:  # What a damaged file makes these libraries raise is not documented.
        raise Unusable(f"not a readable {kind} file: damaged, encrypted or misnamed ({error})") from error


def _text_kind(file: File, stream: Stream, options: Options) -> str:
    """Corpora come under any name, so a name that says little gives way to the content."""
    kind = kind_by_name(file)
    if kind not in (None, "text", "TSV") or file.annotations:
        return kind or "text"
    if not kind and file.suffix and b"\0" in stream.peek():
        raise UnknownType(file)
    start = head(stream)
    if not kind and jsonfiles.looks_like_json(start):
        return "JSON"
    if pubtator.looks_like_pubtator(start):
        return "PubTator"
    if conll.looks_like_conll(start):
        return "CoNLL"
    if kind:
        return kind
    if start.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        return "HTML"
    if file.suffix:
        raise UnknownType(file)
    return "CSV" if delimited.looks_like_table(start, options.text_column) else "text"
