"""Tables and documents, as people and their programs save them."""

import csv
import datetime
import gzip
import io
import json
import logging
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


@pytest.mark.parametrize(
    "content",
    [
        "Ada left.\nBob came.\n",
        "1,Ada left.\n",
        "a,b\nx,y\nz,comment\nq,r\n",
        "id,channel,Notes\n1,phone,Ada rang.\n2,text,Bob wrote.\n3,mail,Cy came.\n",
        "who,channel,Said\nBob,text,Hello\nCy,mail,Hi\n",
        "who,how,Said\n\nBob,text,Hello\n\nCy,mail,Hi\n",
        ",channel,Said\n0,message,Hello\n",
    ],
)
def test_data_is_never_taken_for_a_header(tmp_path, content):
    with pytest.raises(InputError, match="no obvious text column"):
        read(saved(tmp_path, "a.csv", content))


@pytest.mark.parametrize("title", ["Report, July\n\n", "Report\n", "Text\n"])
def test_a_header_below_a_title(tmp_path, title):
    assert [r.text for r in read(saved(tmp_path, "a.csv", title + "text,from\nAda,wire\n"))] == ["Ada"]


def outline(path):
    return [row.reason if isinstance(row, BadRow) else row.text for row in read_rows(path)]


def test_two_stray_quotes_never_make_four_rows_one(tmp_path):
    table = 'id\ttext\n1\t"Best TV\n2\tb\n3\tc\n4\tIt is 55"\n'
    assert outline(saved(tmp_path, "a.tsv", table)) == ['"Best TV', "b", "c", 'It is 55"']
    bad, *rest = outline(saved(tmp_path, "a.csv", table.replace("\t", ",")))
    assert ("closes 3 rows below" in bad, rest) == (True, ["b", "c", 'It is 55"'])
    bad, last = outline(saved(tmp_path, "b.tsv", 'text\tby\n"Best TV\tAda\nIt is 55"\tBo\nend\tCy\n'))
    assert ("stray quotes" in bad, last) == (True, "end")


def test_a_blank_cell_too_many_is_a_bad_row(tmp_path):
    bad, good = outline(saved(tmp_path, "a.csv", "id,text,from\n1,Ada rang, Bob wrote.,\n2,Cy,\n"))
    assert (bad[:27], good) == ("4 cells under a header of 3", "Cy")


@pytest.mark.parametrize(
    ("saved_as", "named"),
    [
        ("cp1252", "cp1252"),
        ("utf-16", None),
        ("utf-32", None),
        ("utf-16-be", "utf-16-be"),
        ("utf-8-sig", "cp1252"),
    ],
)
def test_encodings(tmp_path, saved_as, named):
    many = "".join(f"n{number},€é€,x\n" for number in range(3000))
    records = list(read(saved(tmp_path, "a.csv", (CSV + many).encode(saved_as)), encoding=named))
    assert (records[:2], [record.text for record in records[2:]]) == (RECORDS, ["€é€"] * 3000)


@pytest.mark.parametrize(
    ("named", "message"),
    [(None, "--encoding cp1252"), ("ascii", "not ascii text"), ("hex", "no encoding 'hex'")],
)
def test_a_wrong_encoding_is_named(tmp_path, named, message):
    with pytest.raises(InputError, match=message):
        list(read(saved(tmp_path, "a.csv", CSV.encode("cp1252")), encoding=named))


def test_a_sheet_that_is_not_read_is_named(tmp_path, caplog):
    book = pytest.importorskip("openpyxl").Workbook()
    for title, rows in {
        "One": [["id", "text"], [1, "Ada"]],
        "Two": [["id", "Notes"], [2, "Bo"]],
        "About": [["Ours"]],
    }.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    logging.getLogger("code4uie").addHandler(caplog.handler)
    text, reason = outline(tmp_path / "a.xlsx")
    logging.getLogger("code4uie").removeHandler(caplog.handler)
    assert (text, "'Two' is not read" in reason, "'Notes'" in reason) == ("Ada", True, True)
    assert "'About' is not read" in caplog.text


def test_hugging_face_parquet_has_the_names_of_its_tags(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    feature = {"feature": {"names": ["O", "B-PER"], "_type": "ClassLabel"}, "_type": "List"}
    metadata = {"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})}
    table = arrow.table({"id": ["0"], "tokens": [["Go", "Ada"]], "ner_tags": [[0, 1]]}, metadata=metadata)
    parquet.write_table(table, tmp_path / "a.parquet")
    [record] = read(tmp_path / "a.parquet")
    assert [(entity.type, entity.text) for entity in record.entities] == [("PER", "Ada")]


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


def docx(path, body):
    pytest.importorskip("mammoth")
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(path, "w") as archive:
        document = f'<document xmlns="{space}" xmlns:w="{space}"><body>{body}</body></document>'
        archive.writestr("word/document.xml", document)
    return path


def run(text, raised=False):
    return f"""<r>{'<rPr><vertAlign w:val="superscript"/></rPr>' * raised}<t>{text}</t></r>"""


def test_docx_has_its_tables_and_accepts_tracked_changes(tmp_path):
    body = f"<p><r><t>Ada</t><br/></r><del><r><delText>came</delText></r></del><ins>{run('left')}</ins></p>"
    body += f"<tbl><tr><tc><p>{run('a &lt;b&gt;')}</p></tc></tr></tbl>"
    assert [record.text for record in read(docx(tmp_path / "a.docx", body))] == ["Ada\nleft\n\na <b>"]


def test_docx_references_readings_and_rows(tmp_path, job):
    body = f"<p>{run('In 2019')}{run('1', True)}{run('2', True)}</p>"
    ruby = f"<rubyPr><hps/></rubyPr><rt>{run('やまだ')}</rt><rubyBase>{run('山田')}</rubyBase>"
    body += f"<p><r><ruby>{ruby}</ruby></r></p>"
    rows = [("Mira Holt", "Acme"), ("Bo", "Initech")]
    cells = ("".join(f"<tc><p>{run(cell)}</p></tc>" for cell in row) for row in rows)
    body += f"<tbl>{''.join(f'<tr>{row}</tr>' for row in cells)}</tbl>"
    job.input, asked = docx(tmp_path / "a.docx", body), set()
    job.server.answer = lambda request: (
        asked.add(json.loads(request.question.removeprefix("text = "))) or "[]"
    )
    assert job.run("--split", "sentence").status == 0
    assert asked == {"In 2019^12", "山田", "Mira Holt\tAcme", "Bo\tInitech"}


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("Mice got 10<sup>6</sup> cells.", "Mice got 10^6 cells."),
        ("10<sup>-3</sup>, in 2019.<sup><a>12</a></sup>", "10^-3, in 2019.^12"),
        ("<sup>1</sup>5 mg of H<sub>2</sub>O, 101<sub>2</sub>, 1<sup>st</sup>", "1 5 mg of H2O, 101_2, 1st"),
        ("<ruby>山田<rt>やまだ</rt></ruby><ruby>花<rp>(</rp><rt>はな</rt><rp>)</rp></ruby>子", "山田花子"),
        ("<table><tr><td><p>a</p><p>b</p><td><div>c</div><tr><td>d</table>", "a\nb\tc\n\nd"),
    ],
)
def test_markup_never_changes_a_number_or_a_name(tmp_path, markup, text):
    pytest.importorskip("lxml")
    assert [record.text for record in read(saved(tmp_path, "a.html", markup))] == [text]


def pdf(path, *pages):
    pytest.importorskip("pypdfium2")
    document = pytest.importorskip("fpdf").FPDF()
    document.set_font("Helvetica")
    for text in pages:
        document.add_page()
        for number, line in enumerate(text.split("\n"), 1):
            document.text(10, 10 * number, line)
    document.output(path)
    return path


def test_a_pdf_says_where_its_pages_start(tmp_path):
    [record] = read(pdf(tmp_path / "a.pdf", "Zoë came.", "", "Ada left."))
    assert record.text == "Zoë came.\n\nAda left.\n"
    assert record.meta == {"page_starts": [0, 10, 11], "pages_without_text": [2]}


@pytest.mark.parametrize(
    ("head", "foot"),
    [("", "{}"), ("Annual Report", "Page {} of 3"), ("Journal of Banks 10{}", ""), ("- {} -", "")],
)
def test_running_heads_and_page_numbers_do_not_break_a_sentence(tmp_path, head, foot):
    bodies = ["It rained.\nAda joined the Bank of", "New Albion.\nShe met Dr.", "Holt there."]
    pages = (f"{head}\n{body}\n{foot}".format(number).strip() for number, body in enumerate(bodies, 1))
    [record] = read(pdf(tmp_path / "a.pdf", *pages))
    assert "Bank of\nNew Albion.\nShe met Dr.\nHolt" in record.text
    assert [record.text[start : start + 3] for start in record.meta["page_starts"][1:]] == ["New", "Hol"]


def test_a_name_across_two_pages_is_placed(tmp_path, job):
    job.input = pdf(tmp_path / "a.pdf", "Ada joined the Bank of\n1", "New Albion today.\n2")
    job.server.answer = lambda request: 'result = [Organization("Bank of New Albion")]'
    job.run()
    assert job.names(str(job.input)) == ["Bank of\nNew Albion"]


def test_lines_that_recur_between_whole_sentences_stay(tmp_path):
    pages = [f"Invoice 100{number}\nAda owes Bo.\nPay by Monday." for number in range(3)]
    [record] = read(pdf(tmp_path / "a.pdf", *pages))
    assert record.text.splitlines() == "\n".join(pages).splitlines()


def test_a_raised_number_in_a_pdf_is_no_further_digit(tmp_path):
    pytest.importorskip("pypdfium2")
    document = pytest.importorskip("fpdf").FPDF()
    document.add_page()
    document.set_font("Helvetica")
    document.write_html("<p>In 2019 mice got 10<sup>6</sup> cells.</p>")
    document.output(tmp_path / "a.pdf")
    [record] = read(tmp_path / "a.pdf")
    assert record.text.split() == ["In", "2019", "mice", "got", "10^6", "cells."]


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
