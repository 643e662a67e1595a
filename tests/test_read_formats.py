"""Tables and documents, as people and their programs save them."""

import csv
import datetime
import gzip
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie.errors import InputError
from code4uie.read import read, read_rows, rows_from
from code4uie.records import BadRow, Record

RECORDS = [Record("007", 'Zoë, "A"; B', {"from": "wire"}), Record("8", "", {"from": "note"})]
CSV = 'id,text,from\n007,"Zoë, ""A""; B",wire\n8,,note\n'


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", ",,\n,,,,\n"),
        "Review\nMade on 1 July, by Ada\n\n" + CSV,
        CSV.replace("8,", "id,text,from\n8,"),
        'sep=;\n ID ;Body;from\n007;"Zoë, ""A""; B";wire\n8;;note',
        'id, text, from\n007, "Zoë, ""A""; B", wire\n8, , note\n',
        'id\ttext\tfrom\n007\tZoë, "A"; B\twire\n8\t\tnote\n',
    ],
)
def test_csv_as_saved(tmp_path, content):
    assert list(read(saved(tmp_path, "a.csv", content))) == RECORDS


@given(texts=st.lists(st.text('a,;\t|" \r\né')), delimiter=st.sampled_from(",;\t|"))
def test_whatever_csv_writes_reads_back(tmp_path_factory, texts, delimiter):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    path = saved(tmp_path_factory.getbasetemp(), "any.csv", table.getvalue())
    assert [record.text for record in read(path)] == texts


def test_bad_csv_rows_are_named_and_cost_no_others(tmp_path):
    content = b'id,text\n1,a, b\n2,"never closed\n3,c\n4,"d\n\xe9"\n5,"e\nf"\n6,' + b"g" * 200_000
    rows = read_rows(saved(tmp_path, "a.csv", content))
    assert [(row.where[-1], row.reason[:7]) if isinstance(row, BadRow) else row.id for row in rows] == [
        *(("2", "3 cells"), ("3", "bad quo"), "3", ("5", "not UTF"), "5", "6")
    ]


def test_a_quote_in_unquoted_tsv_is_a_character(tmp_path):
    path = saved(tmp_path, "a.tsv", 'id\ttext\n1\t"Go" she said\n2\t"Stop\n3\tend\n')
    assert [record.text for record in read(path)] == ['"Go" she said', '"Stop', "end"]


@pytest.mark.parametrize("content", ["Ada left.\nBob came.\n", "1,Ada left.\n", "a,b\nx,y\nz,comment\nq,r\n"])
def test_data_is_never_taken_for_a_header(tmp_path, content):
    with pytest.raises(InputError, match="no obvious text column"):
        read(saved(tmp_path, "a.csv", content))


def test_the_only_column_beside_the_id_is_the_text(tmp_path):
    assert list(read(saved(tmp_path, "a.csv", "id,Meldung\n1,Ada\n"))) == [Record("1", "Ada")]


def test_xlsx(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["About"])
    book.active.append(["Not a document"])
    for title, rows in {
        "July": [["Press cuttings"], [], ["ID", "Text", "day"], [7, "Ada_x000D_", datetime.date(1943, 7, 1)]],
        "August": [[None, "id", "text"], [None, 8, 1843], [None, 9]],
        "Old": [["text"], ["hidden"]],
    }.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book["July"]["A4"].number_format = "000"
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    expected = [Record("007", "Ada\r", {"day": "1943-07-01"}), Record("8", "1843"), Record("9", "")]
    assert list(read(tmp_path / "a.xlsx")) == expected


def test_dataframes_series_and_parquet(tmp_path):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    frame = pandas.DataFrame(
        {"id": [7, 8], "body": ["Ada", None], "at": pandas.to_datetime(["1943-07-01", None])}
    )
    frame.to_parquet(tmp_path / "a.parquet")
    packed = saved(tmp_path, "a.parquet.gz", gzip.compress((tmp_path / "a.parquet").read_bytes()))
    expected = [Record("7", "Ada", {"at": "1943-07-01T00:00:00"}), Record("8", "", {"at": None})]
    assert list(rows_from(frame)) == list(read(tmp_path / "a.parquet")) == list(read(packed)) == expected
    assert [record.text for record in rows_from(frame["body"])] == ["Ada", ""]
    with pytest.raises(InputError, match="no column 'title'"):
        rows_from(frame, text_column="title")


def test_html_gives_what_a_reader_sees(tmp_path):
    pytest.importorskip("lxml")
    page = """<title>News</title><style>p {}</style><h1>Zoë</h1><p><b>A</b>da\n  &amp; Bob<br>left<!-- no -->
        <script>alert("<p>")</script><table><tr><td>a<td>b</table>"""
    [record] = read(saved(tmp_path, "a.html", page + "<div>" * 5000 + "deep"))
    assert record.text == "News\n\nZoë\n\nAda & Bob\nleft\n\na\tb\n\ndeep"


def test_docx_has_its_tables_and_accepts_tracked_changes(tmp_path):
    pytest.importorskip("mammoth")
    body = (
        "<p><r><t>Ada</t><br/></r><del><r><delText>came</delText></r></del><ins><r><t>left</t></r></ins></p>"
    )
    body += "<tbl><tr><tc><p><r><t>a &lt;b&gt;</t></r></p></tc></tr></tbl>"
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{space}"><body>{body}</body></document>')
    assert [record.text for record in read(tmp_path / "a.docx")] == ["Ada\nleft\n\na <b>"]


def pdf(path, *pages):
    pytest.importorskip("pypdfium2")
    document = pytest.importorskip("fpdf").FPDF()
    document.set_font("Helvetica")
    for text in pages:
        document.add_page()
        document.text(10, 10, text)
    document.output(path)
    return path


def test_a_pdf_says_where_its_pages_start(tmp_path):
    [record] = read(pdf(tmp_path / "a.pdf", "Zoë came.", "", "Ada left."))
    assert record.text == "Zoë came.\n\nAda left.\n"
    assert record.meta == {"page_starts": [0, 10, 11], "pages_without_text": [2]}


def test_a_pdf_with_no_text_layer_is_a_bad_row(tmp_path):
    [row] = read_rows(pdf(tmp_path / "a.pdf", ""))
    assert "no text layer" in row.reason


@pytest.mark.parametrize(
    ("suffix", "library"),
    [("pdf", "pypdfium2"), ("docx", "mammoth"), ("xlsx", "openpyxl"), ("parquet", "pyarrow")],
)
def test_a_damaged_file_is_named(tmp_path, suffix, library):
    pytest.importorskip(library)
    with pytest.raises(InputError, match=rf"a\.{suffix}: not a readable"):
        read(saved(tmp_path, f"a.{suffix}", "Ada left."))
