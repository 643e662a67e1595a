"""Sources, ids, JSON, text, bad input and limits."""

import datetime
import decimal
import gzip
import http.server
import json
import shutil
import subprocess
import sys
import threading
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie.errors import InputError
from code4uie.read import digest, read, read_rows, rows_from
from code4uie.read.limits import MAX_DOCUMENT_CHARS, MAX_LINE_BYTES
from code4uie.records import BadRow, Record

ROWS = [{"id": "007", "text": "Zoë joined\u2028Acme.", "year": 1843}, {"id": 8, "text": ""}]
RECORDS = [Record("007", "Zoë joined\u2028Acme.", {"year": 1843}), Record("8", "")]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def outline(sources, **options):
    return [str(row) if isinstance(row, BadRow) else row.text for row in read_rows(sources, **options)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", JSONL),
        ("a.JSONL", "\ufeff\r\n" + JSONL.replace("\n", "\r\n{}\r\n \r\n").strip()),
        ("a.json", JSONL),
        ("a.data", JSONL),
        ("a.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0)),
        ("a.json", json.dumps(ROWS)),
        ("a.jsonl", "\ufeff" + json.dumps(ROWS, indent=2)),
        ("a.json", "".join(json.dumps(row, indent=0) for row in ROWS)),
        ("a.json", json.dumps({"count": 2, "data": ROWS}, indent=1)),
    ],
)
def test_json_in_any_layout(name, content):
    assert list(read(write(name, content))) == RECORDS


def test_zstd():
    assert list(read(write("a.jsonl.zst", zstd.compress(JSONL.encode())))) == RECORDS


@pytest.mark.parametrize("indent", [None, 1])
def test_values_that_straddle_the_read_buffer(indent):
    rows = [{"text": "é😀\\" * (n * 37 % 3000), "n": [n, -1.5e10, None, True]} for n in range(300)]
    for ascii_only in (True, False):
        records = read(write("a.json", json.dumps(rows, indent=indent, ensure_ascii=ascii_only)))
        assert [{"text": record.text, **record.meta} for record in records] == rows


@pytest.mark.parametrize("text", ["", "One.\r\nTwo.\r", "[1] {a}\n"])
def test_a_text_file_is_one_document_as_stored(text):
    assert list(read(write("./a.txt", "\ufeff" + text))) == [Record("./a.txt", text)]


def test_a_json_file_with_one_object_is_known_by_its_path():
    assert [record.id for record in read(write("a.json", '{"text": "x"}'))] == ["a.json"]


def test_folders_and_globs_leave_out_hidden_files_and_the_jobs_own():
    for name in ("b.txt", "a/c.md", ".d.txt", ".git/e.txt", "~$f.docx", "out.jsonl", "out.jsonl.job-wal"):
        write(f"in/{name}", name)
    for sources in ("in", "in/*", "in/**", ["in/a", Path("in"), "in/b.txt"]):
        records = read_rows(sources, skip=[Path("in/out.jsonl")])
        assert [record.id for record in records] == ["in/a/c.md", "in/b.txt"]


def test_a_linked_folder_is_followed_once():
    write("in/a.txt", "x")
    write("elsewhere/b.txt", "y")
    Path("in/loop").symlink_to(".")
    Path("in/more").symlink_to("../elsewhere")
    assert outline("in") == ["x", "y"]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["good.txt", "gone.txt"], "gone.txt: no such file"),
        ("empty", "empty: no files"),
        ("*.pdf", r"\*.pdf: no files"),
        ([], "no input"),
        (["good.txt", "old.doc"], "old.doc: cannot read this type of file; save it as one of .txt"),
        (
            ["good.txt", "a.csv"],
            "a.csv:1: no obvious text column among 'name', 'age'; name it with --text-column",
        ),
        ("a.jsonl", "a.jsonl:1: no obvious text column among 'body', 'note'"),
        ("latin.txt", "latin.txt:2: not UTF-8 text; save the file as UTF-8"),
        ("wide.txt", "wide.txt: not UTF-8"),
        ("broken.json", "broken.json:3: not valid JSON"),
    ],
)
def test_what_can_be_known_is_raised_by_the_call(sources, message):
    Path("empty").mkdir()
    write("good.txt", "x")
    write("old.doc", b"\xd0\xcf\x11\xe0\0\0")
    write("a.csv", "name,age\nAda,36\n")
    write("a.jsonl", '{"body": "x", "note": "y"}')
    write("latin.txt", "Ada\nZoë".encode("latin-1"))
    write("wide.txt", "Ada".encode("utf-16-le"))
    write("broken.json", "[\n{\n'text': 1}]")
    with pytest.raises(InputError, match=message):
        read_rows(sources)


def test_a_missing_extra_is_named_before_anything_is_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(InputError, match=r"z.pdf: Reading PDF needs the 'formats' extra"):
        read_rows([write("a.txt", "x"), write("z.pdf", "")])


def test_bad_rows_are_named_and_reading_goes_on():
    lines = [
        b'{"text": ',
        b'{"id": 1, "text": "a"}',
        b'{"id": "1", "text": "b"}',
        b'{"text": "\xe9"}',
        b'"a"',
    ]
    lines += [
        b'{"note": "c"}',
        b'{"text": null}',
        b"[" * 1_000_000,
        b'{"text": "d", "x": %s}' % (b"[" * 300 + b"]" * 300),
    ]
    expected = [
        "a.jsonl:1: not valid JSON",
        "a",
        "a.jsonl:3: duplicate id '1'",
        "a.jsonl:4: not UTF-8",
        "a.jsonl:5",
    ]
    expected += ["a.jsonl:6: no column 'text'", "a.jsonl:7: 'text' must be a string, but is null"]
    expected += ["a.jsonl:8: values are nested", "a.jsonl:9: values are nested", "e"]
    found = outline(write("a.jsonl", b"\n".join([*lines, b'{"text": "e"}'])))
    assert [row[: len(start)] for row, start in zip(found, expected, strict=True)] == expected
    with pytest.raises(InputError, match=r"a\.jsonl:1"):
        list(read("a.jsonl"))


def test_a_bad_file_among_many_is_a_bad_row():
    packed = gzip.compress("".join(f'{{"text": "row {n}"}}\n' for n in range(5000)).encode())
    write("in/a.txt", b"\xe9")
    write("in/b.jsonl.gz", packed[: len(packed) // 2])
    write("in/c.png", b"\x89PNG\0")
    write("in/d.txt", "last")
    first, *rows, cut, picture, last = outline("in")
    assert first.startswith("in/a.txt:1: not UTF-8")
    assert rows == [f"row {n}" for n in range(len(rows))]
    assert len(rows) > 2000
    assert cut.startswith("in/b.jsonl.gz: cut short")
    assert (picture.startswith("in/c.png: cannot read"), last) == (True, "last")


def test_limits():
    rows = [b'{"text": "%s"}' % (b"a" * size) for size in (MAX_DOCUMENT_CHARS + 1, MAX_LINE_BYTES, 1)]
    assert outline(write("a.jsonl", b"\n".join(rows))) == [
        "a.jsonl:1: the document is longer than the limit of 10,000,000 characters",
        "a.jsonl:2: the line is longer than the limit of 64 MiB",
        "a",
    ]
    with pytest.raises(InputError, match="larger than the limit of 64 MiB"):
        read_rows(write("a.txt.gz", gzip.compress(b"a" * 2**20) * 5000))


@given(st.lists(st.text("ab", max_size=2)), st.randoms())
def test_made_ids_are_distinct_and_survive_reordering(texts, random):
    ids = {record.id: record.text for record in rows_from(texts)}
    assert len(ids) == len(texts)
    assert {record.id: record.text for record in rows_from(random.sample(texts, len(texts)))} == ids


def test_repeats_and_duplicates_are_caught_far_apart_and_on_another_thread():
    edge = ['{"text": "x"}', '{"text": "x"}', '{"id": "ab", "text": "x"}']
    filler = (f'{{"id": {n}, "text": ""}}' for n in range(110_000))
    rows = read_rows(write("a.jsonl", "\n".join([*edge, '{"id": "扡", "text": ""}', *filler, *edge])))
    with ThreadPoolExecutor(1) as other:
        first, *middle, third, fourth, duplicate = other.submit(list, rows).result()
    assert (third.id, fourth.id) == (first.id + "-3", first.id + "-4")
    assert "duplicate id 'ab'" in duplicate.reason
    assert not any(isinstance(row, BadRow) for row in middle)


def test_columns_by_flag():
    write("a.jsonl", '{"id": 1, "Key": "k", "text": "x", "Title": "y"}')
    assert list(read("a.jsonl", text_column="title", id_column="Key")) == [
        Record("k", "y", {"id": 1, "text": "x"})
    ]
    with pytest.raises(InputError, match="no column 'ref' for the id"):
        read("a.jsonl", id_column="ref")


@pytest.mark.parametrize("layout", ["%s", "[%s]"])
def test_what_lenient_writers_put_in_json(layout):
    row = '{"id": 123456789012345678901234567890, "text": "cut \\ud83d", "score": NaN}'
    [record] = read(write("a.json", layout % row))
    assert record == Record("123456789012345678901234567890", "cut \ufffd", {"score": None})


def test_any_value_in_memory_can_be_written():
    day, odd = datetime.date(1843, 7, 1), {1: {2}, "b": b"\xff", "d": decimal.Decimal("1.50"), "n": 2**70}
    row = {"text": b"Ada", "day": day, **odd}
    [record] = rows_from([row])
    meta = {"day": "1843-07-01", "1": [2], "b": {"base64": "/w=="}, "d": "1.50", "n": str(2**70)}
    assert (record.text, json.loads(record.to_line())["meta"]) == ("Ada", meta)


def test_rows_in_memory_are_neither_changed_nor_read_ahead():
    rows = iter([dict(ROWS[0]), "never asked for"])
    assert next(rows_from(rows)) == RECORDS[0]
    assert list(rows) == ["never asked for"]
    assert list(rows_from(ROWS)) == list(rows_from(ROWS)) == RECORDS


ECHO = "from code4uie.read import read\nfor record in read('-'): print(ascii(record.text), flush=True)"


def test_a_slow_pipe_gives_each_row_as_it_comes():
    with subprocess.Popen([sys.executable, "-c", ECHO], stdin=-1, stdout=-1, bufsize=0) as child:
        watchdog = threading.Timer(30, child.kill)
        watchdog.start()
        for word in (b"one", b"two"):
            child.stdin.write(b'{"text": "%s"}\n' % word)
            assert child.stdout.readline() == b"'%s'\n" % word
        watchdog.cancel()


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (gzip.compress(b"id,text\n1,a\n2,b\n", mtime=0), ["a", "b"]),
        (b"Note, Ada\nleft.", ["Note, Ada\nleft."]),
    ],
)
def test_stdin_is_told_by_its_content(monkeypatch, content, texts):
    with Path(write("piped", content)).open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert outline("-") == texts


def test_progress_rises_to_one_and_is_not_told_for_every_row():
    shares = []
    write("in/a.jsonl", '{"text": "Ada joined Acme."}\n' * 5000)
    write("in/b.txt.gz", gzip.compress(b"x"))
    assert len(list(read_rows("in", on_progress=shares.append))) == 5001
    assert shares == sorted(shares)
    assert (shares[0] < 0.2, shares[-1], len(shares) < 50) == (True, 1, True)


def test_digest_follows_the_bytes_and_not_the_place():
    write("one/a.txt", "Ada")
    write("one/a.ann", "T1\tP 0 3\tAda")
    shutil.copytree("one", "two")
    assert digest("one") == digest("two") == digest("two/a.txt")
    write("two/a.ann", "")
    assert digest("one") != digest("two")


def test_a_remote_folder(tmp_path):
    memory, root = pytest.importorskip("fsspec").filesystem("memory"), f"/{tmp_path.name}"
    files = {
        "a.jsonl.gz": gzip.compress(JSONL.encode()),
        "b.txt": b"Ada",
        "b.ann": b"T1\tP 0 3\tAda",
        ".c": b"",
    }
    memory.pipe({f"{root}/{name}": content for name, content in files.items()})
    for url in (f"memory://{root}", f"memory://{root}/*"):
        *rows, brat = read(url)
        assert (rows, brat.entities[0].text) == (RECORDS, "Ada")


def test_a_web_address_whose_signature_stays_out_of_ids_and_messages(tmp_path):
    pytest.importorskip("fsspec")
    write("a.txt", "Ada")
    write("a.jsonl.gz", gzip.compress(JSONL.encode()))
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        page, *rows = read([f"{site}/a.txt?signature=hunter2", f"{site}/a.jsonl.gz"])
        with pytest.raises(InputError, match=r"gone\.txt.*404") as refusal:
            read(f"{site}/gone.txt?signature=hunter2")
        server.shutdown()
    assert (page.text, rows) == ("Ada", RECORDS)
    assert "hunter2" not in page.id + str(refusal.value)


def test_importing_loads_no_optional_library():
    code = "import sys, code4uie.read; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pyarrow", "openpyxl", "lxml", "fsspec", "spacy"} & set(loaded)
