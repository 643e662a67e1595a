"""Flat tables and the graph, read back by other people's libraries, and what every format shares."""

import csv
import json
import os
import stat
from dataclasses import replace

import pytest

from code4uie.errors import InputError
from code4uie.export import FORMATS, table_rows, tables, write
from code4uie.records import Argument, EventMention, Record, RelationMention
from labelled_samples import ADA, BANK, CUT_OFF, QUIT, STORY, TEXT, about, span

FIRST_SENTENCE = TEXT[: TEXT.index(" It rained")]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_xlsx(path):
    rows = []
    for sheet in pytest.importorskip("openpyxl").load_workbook(path):
        header, *body = sheet.values
        assert {cell.data_type for row in sheet for cell in row if cell.value is not None} <= {"s", "n", "b"}
        rows += [dict(zip(header, row, strict=True)) for row in body]
    return rows


def read_parquet(path):
    return pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist()


READERS = {"csv": read_csv, "xlsx": read_xlsx, "parquet": read_parquet}


def table(records, folder, suffix):
    lost = write(records, folder / f"out.{suffix}")
    return READERS[suffix](folder / f"out.{suffix}"), lost


def test_a_row_for_each_entity_relation_and_argument():
    rows = list(table_rows(STORY))
    assert [(row["kind"], row["type"], row.get("role")) for row in rows] == [
        ("entity", "Person", None),
        ("entity", "Organization", None),
        ("entity", "Place", None),
        ("relation", "works-for", None),
        ("event", "Hire", "employee"),
        ("event", "Hire", "position"),
        ("event", "Quit", None),
    ]
    assert rows[3] == {
        **{
            "id": "007",
            "kind": "relation",
            "type": "works-for",
            "sentence": FIRST_SENTENCE,
            "desk": "business",
        },
        **{"head": "Ada", "head_type": "Person", "head_start": 2, "head_end": 5},
        **{"tail": "Bank of Oslo", "tail_type": "Organization", "tail_start": 17, "tail_end": 29},
    }
    assert [(row["event"], row["sentence"]) for row in rows[5:]] == [
        (1, FIRST_SENTENCE),
        (2, "Later she quit."),
    ]


def test_a_finding_across_sentences_quotes_only_those_it_touches():
    far, near = (replace(QUIT, arguments=(Argument("who", filler),)) for filler in (ADA, span("It")))
    rows = table_rows(Record("a", TEXT, events=(far, near)))
    assert [row["sentence"] for row in rows] == [
        f"{FIRST_SENTENCE} … Later she quit.",
        "It rained. Later she quit.",
    ]


def test_a_mention_is_traced_to_its_page():
    record = replace(STORY, meta={"page_starts": [0, BANK.start, BANK.start, TEXT.index("Later")]})
    rows = list(table_rows(record))
    assert [row["page"] for row in rows] == [1, 3, 3, 1, 1, 1, 4]
    assert "page_starts" not in rows[0]


def test_no_meta_field_or_attribute_overwrites_another_column():
    meta = {"type": "memo", "meta_type": "m", "attr_type": "a", "page_starts": "iv"}
    (row,) = table_rows(Record("a", TEXT, meta, (replace(ADA, attributes={"type": "alias"}),)))
    assert (row["type"], row["attr_type"], row["page_starts"]) == ("Person", "alias", "iv")
    assert (row["meta_type"], row["meta_meta_type"], row["meta_attr_type"]) == ("memo", "m", "a")


@pytest.mark.parametrize("suffix", READERS)
def test_tables_hold_the_rows_and_count_the_rest(tmp_path, suffix):
    records = [
        replace(STORY, problems=(CUT_OFF,)),
        Record("b", "Nothing.", entities=()),
        about("Bo", late=1.5),
    ]
    rows, lost = table(records, tmp_path, suffix)

    def filled(row):
        return {name: " ".join(str(cell).split()) for name, cell in row.items() if cell not in (None, "")}

    assert list(map(filled, rows)) == [filled(row) for record in records for row in table_rows(record)]
    assert lost == {"problems": 1, "documents with nothing found": 1}


@pytest.mark.parametrize("suffix", READERS)
def test_an_empty_table_still_opens(tmp_path, suffix):
    assert table([], tmp_path, suffix) == ([], {})


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_column_takes_a_type_that_keeps_every_value(tmp_path, suffix):
    first = about("x", price=1, mixed=7, tweet=1234567890123456789, tags=["a"], seen=True)
    rows, _ = table([first, about("y", price=2.5, mixed="n/a", tweet=5)], tmp_path, suffix)
    assert [[row[name] for name in first.meta] for row in rows] == [
        [1, "7", "1234567890123456789", '["a"]', True],
        [2.5, "n/a", "5", None, None],
    ]


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]


def test_formulas_stay_text_in_csv(tmp_path):
    rows, lost = table([about("x", **{"=note": cell}) for cell in [*FORMULAS, "-3.5"]], tmp_path, "csv")
    assert [row["'=note"] for row in rows] == [*(f"'{cell}" for cell in FORMULAS), "-3.5"]
    assert list(lost.values()) == [len(FORMULAS) + 1]


def test_formulas_and_error_values_stay_text_in_xlsx(tmp_path):
    cells = [*FORMULAS, "#N/A", "007"]
    rows, lost = table([about("x", **{"=note": cell}) for cell in cells], tmp_path, "xlsx")
    assert ([row["=note"] for row in rows], lost) == (cells, {})


def test_xlsx_keeps_within_what_excel_opens(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SHEET_ROWS", 3)
    rows, lost = table(
        [about("x", note=note) for note in ("a\x0cb", "😀" * 20_000, "_x0041_")], tmp_path, "xlsx"
    )
    openpyxl = pytest.importorskip("openpyxl")
    assert [openpyxl.utils.escape.unescape(row["note"]) for row in rows] == [
        "a\ufffdb",
        "😀" * 16_383,
        "_x0041_",
    ]
    assert list(lost.values()) == [1, 1]
    assert [sheet.max_row for sheet in openpyxl.load_workbook(tmp_path / "out.xlsx")] == [3, 2]


def test_the_graph_merges_repeated_entities_and_quotes_each_edge(tmp_path):
    text = "ADA <left> the Bank\nof Oslo\x00 & co."
    ada, bank = span("ADA", "Person", text=text), span("Bank\nof Oslo", "Organization", text=text)
    left = RelationMention("left", replace(ada, type=None), bank, {"sure": True})
    lost = write([STORY, Record("b", text, {}, (ada, bank), (left,))], tmp_path / "out.graphml")
    graph = pytest.importorskip("networkx").read_graphml(tmp_path / "out.graphml")
    label = dict(graph.nodes(data="label"))
    assert {data["label"]: data.get("mentions") for _, data in graph.nodes(data=True)} == {
        **{"Ada": 2, "Bank of Oslo": 2, "Oslo": 1, "chief economist": 1, "joined": None, "quit": None}
    }
    assert {
        (label[a], d["label"], label[b], d["document"], d["sentence"]) for a, b, d in graph.edges(data=True)
    } == {
        ("Ada", "works-for", "Bank of Oslo", "007", FIRST_SENTENCE),
        ("Ada", "left", "Bank of Oslo", "b", text.replace("\x00", "\ufffd")),
        ("joined", "employee", "Ada", "007", FIRST_SENTENCE),
        ("joined", "position", "chief economist", "007", FIRST_SENTENCE),
    }
    assert lost == {"meta fields": 1, "control characters (each is now \ufffd)": 1}


def test_records_are_lines_in_jsonl_and_an_array_in_json(tmp_path):
    record = replace(
        STORY, problems=(CUT_OFF,), events=(EventMention("Quit", QUIT.trigger, (), {"sure": False}),)
    )
    assert write([record], tmp_path / "out.jsonl") == write([record] * 2, tmp_path / "out.JSON") == {}
    assert (tmp_path / "out.jsonl").read_bytes() == record.to_line()
    assert json.loads((tmp_path / "out.JSON").read_bytes()) == [record.to_json()] * 2


@pytest.mark.parametrize("to", FORMATS)
def test_a_failure_leaves_the_old_output_and_nothing_else(tmp_path, to):
    def failing():
        yield STORY
        raise InputError("bad row")

    if to != "brat":
        (tmp_path / "out").write_text("old")
    with pytest.raises(InputError, match=r"bad row|extra"):
        write(failing(), tmp_path / "out", to=to)
    assert [path.read_text() for path in tmp_path.iterdir()] == ([] if to == "brat" else ["old"])


def test_replacing_a_file_keeps_its_link_and_its_privacy(tmp_path):
    (tmp_path / "real.jsonl").touch(0o600)
    (tmp_path / "link.jsonl").symlink_to("real.jsonl")
    write([STORY], tmp_path / "link.jsonl")
    assert (tmp_path / "real.jsonl").read_bytes() == STORY.to_line()
    assert stat.S_IMODE((tmp_path / "real.jsonl").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("name", "to", "message"),
    [
        ("out.txt", None, "--to one of: records, csv"),
        ("out.csv", "excel", "no format 'excel'"),
        ("pipe", "csv", "not a regular file"),
        (".", "csv", "not a regular file"),
        (".", "brat", "new or empty folder"),
        ("pipe/out.csv", None, "Cannot write"),
    ],
)
def test_a_bad_target_is_refused(tmp_path, name, to, message):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=message):
        write([STORY], tmp_path / name, to=to)
