"""Time each reader on a generated file, and on one ten times the size.

    python bench/readers.py [NAME...]

Each reading is a fresh process, so that its peak memory is its own. Times are CPU seconds.
"""

import compression.zstd
import csv
import gzip
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

MEASURE = """
import sys, time
from code4uie.read import read_rows
from code4uie.records import Record

def read(path):
    start = time.process_time()
    assert all(type(row) is Record for row in read_rows(path, labels=sys.argv[3] == "True"))
    return time.process_time() - start

read(sys.argv[1])  # A tiny file first, to leave imports out of the time.
seconds = read(sys.argv[2])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(seconds, int(peak.split()[1]) / 1024)
"""
WORDS = "Ada Byron joined Acme in Leeds after the spring review of its engine works".split()  # noqa: SIM905


def sentences(count):
    return (f"{' '.join(WORDS)} number {number} ." for number in range(count))


def rows(count):
    return ({"id": f"r{n}", "text": text, "year": 1843} for n, text in enumerate(sentences(count)))


def lines(path, values, opener=open):
    with opener(path, "wt") as file:
        file.writelines(json.dumps(value) + "\n" for value in values)


def zstd(path, count):
    lines(path, rows(count), compression.zstd.open)


def table(path, count):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text", "year"), *(row.values() for row in rows(count))])


def xlsx(path, count):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in [("id", "text", "year"), *(row.values() for row in rows(count))]:
        sheet.append(list(cells))
    book.save(path)


def parquet(path, count):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows(count))), path)


def docx(path, count):
    body = "".join(f"<p><r><t>{text}</t></r></p>" for text in sentences(count))
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{space}"><body>{body}</body></document>')


def pdf(path, count):
    from fpdf import FPDF

    document = FPDF()
    document.set_font("Helvetica")
    for number, text in enumerate(sentences(count)):
        if number % 40 == 0:
            document.add_page()
        document.text(10, 10 + number % 40 * 6, text)
    document.output(path)


def folder(path, count, annotations=None):
    path.mkdir()
    for number, text in enumerate(sentences(count)):
        (path / f"{number}.txt").write_text(text)
        if annotations:
            (path / f"{number}.ann").write_text(annotations)


def conll(path, count):
    tags = {"Ada": "B-PER", "Byron": "I-PER", "Acme": "B-ORG"}
    blocks = (
        "".join(f"{word} {tags.get(word, 'O')}\n" for word in text.split()) for text in sentences(count)
    )
    path.write_text("\n".join(blocks))


def docbin(path, count):
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab

    vocab, tags = Vocab(), ["B-PER", "I-PER", "O", "B-ORG"] + ["O"] * (len(WORDS) - 1)
    DocBin(docs=(Doc(vocab, text.split(), ents=tags) for text in sentences(count))).to_disk(path)


def labelled(make):
    return lambda path, count: lines(path, map(make, sentences(count)))


ADA = {"type": "PER", "text": "Ada Byron", "start": 0, "end": 9}
SHIFTED = {"text": "joined", "startOffset": 11, "endOffset": 17}
STUDIO = [{"result": [{"type": "labels", "value": {**ADA, "labels": ["PER"]}}]}]
OVER_TOKENS = {
    "SpERT": {"entities": [{"type": "PER", "start": 0, "end": 2}], "relations": []},
    "OneIE": {"entity_mentions": [{"entity_type": "PER", "start": 0, "end": 2}]},
    "UIE": {"entity": [{"type": "PER", "offset": [0, 1]}], "relation": [], "event": []},
}
JSON_FORMATS = {
    "records": lambda text: {"text": text, "entities": [ADA]},
    **{name: lambda text, rest=rest: {"tokens": text.split(), **rest} for name, rest in OVER_TOKENS.items()},
    "DyGIE++": lambda text: {"doc_key": text, "sentences": [text.split()], "ner": [[[0, 1, "PER"]]]},
    "EEQA": lambda text: {"sentence": text.split(), "event": [[[2, 2, "Hire"], [0, 1, "employee"]]]},
    "CasRel": lambda text: {"text": text, "triple_list": [["Ada Byron", "works-for", "Acme"]]},
    "InstructUIE": lambda text: {
        "sentence": text,
        "entities": [{"name": "Ada", "type": "PER", "pos": [0, 3]}],
    },
    "CASIE": lambda text: {
        "content": text,
        "cyberevent": {"hopper": [{"events": [{"subtype": "Hire", "nugget": SHIFTED}]}]},
    },
    "PHEE": lambda text: {
        "context": text,
        "annotations": [
            {"events": [{"event_type": "Hire", "Trigger": {"text": [["joined"]], "start": [[10]]}}]}
        ],
    },
    "Doccano": lambda text: {"text": text, "label": [[0, 9, "PER"]]},
    "Label Studio": lambda text: {"data": {"text": text}, "annotations": STUDIO},
}
# Name: (file name, sentences at 1x, writer, whether labels are read).
READERS = {
    "JSONL, ids": ("a.jsonl", 100_000, lambda path, count: lines(path, rows(count)), False),
    "JSONL, no ids": ("a.jsonl", 100_000, labelled(lambda text: {"text": text}), False),
    "gzip JSONL": ("a.jsonl.gz", 20_000, lambda path, count: lines(path, rows(count), gzip.open), False),
    "zstd JSONL": ("a.jsonl.zst", 20_000, zstd, False),
    "JSON array": (
        "a.json",
        20_000,
        lambda path, n: path.write_text(json.dumps([*rows(n)], indent=1)),
        False,
    ),
    "CSV": ("a.csv", 20_000, table, False),
    "Parquet": ("a.parquet", 20_000, parquet, False),
    "xlsx": ("a.xlsx", 2_000, xlsx, False),
    "text": ("a.txt", 10_000, lambda path, count: path.write_text("\n".join(sentences(count))), False),
    "HTML": ("a.html", 10_000, lambda path, count: path.write_text("<p>".join(sentences(count))), False),
    "PDF": ("a.pdf", 2_000, pdf, False),
    "docx": ("a.docx", 1_000, docx, False),
    "folder of texts": ("a", 1_000, folder, False),
    "BRAT": ("a", 1_000, lambda path, count: folder(path, count, "T1\tPER 0 9\tAda Byron\n"), True),
    "CoNLL": ("a.conll", 2_000, conll, True),
    "DocBin": ("a.spacy", 1_000, docbin, True),
    **{name: ("a.jsonl", 2_000, labelled(make), True) for name, make in JSON_FORMATS.items()},
}


def measure(file_name, count, write, labels):
    with tempfile.TemporaryDirectory() as scratch:
        tiny, full = Path(scratch, "tiny-" + file_name), Path(scratch, file_name)
        write(tiny, 2)
        write(full, count)
        output = subprocess.check_output([sys.executable, "-c", MEASURE, tiny, full, str(labels)])
    return [float(figure) for figure in output.split()]


def main(names):
    print("| Reader | Sentences at 1x | Seconds, 1x | Seconds, 10x | Peak MB, 1x | Peak MB, 10x |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in names or READERS:
        file_name, count, write, labels = READERS[name]
        (short, small), (long, large) = (
            measure(file_name, count * times, write, labels) for times in (1, 10)
        )
        print(f"| {name} | {count:,} | {short:.3f} | {long:.3f} | {small:.0f} | {large:.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
