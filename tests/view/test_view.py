"""The viewer, in a real browser."""

import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings

from code4uie.errors import InputError
from code4uie.records import Argument, EventMention, Problem, Record, RelationMention
from code4uie.score import score
from code4uie.view import page as page_module
from code4uie.view import record_html, write_page
from labelled_samples import ADA, BANK, CUT_OFF, HIRE, OSLO, STORY, TEXT, about, records, span

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def tab():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()


@pytest.fixture
def view(tab, tmp_path):
    """Opens the viewer, and fails the test if the page logs an error or asks for anything but itself."""
    path, heard = tmp_path / "page.html", []

    def hear(event):
        heard.append(getattr(event, "url", event))

    def open_page(results, gold=None):
        write_page(results, path, gold=gold)
        tab.goto(path.as_uri())
        listed(tab)
        return tab

    for name in ("console", "pageerror", "request"):
        tab.on(name, hear)
    yield open_page
    for name in ("console", "pageerror", "request"):
        tab.remove_listener(name, hear)
    assert heard == [path.as_uri()]


def listed(tab):
    tab.wait_for_selector("#documents[aria-busy=false]", state="attached")
    return tab.locator(".c4u-id").all_text_contents()


def marks(tab, selector="mark[data-type]"):
    return tab.locator(selector).evaluate_all(
        "marks => marks.map(mark => [mark.textContent, mark.lastChild.dataset.label])"
    )


def counts(tab):
    rows = tab.locator("#types button").evaluate_all(
        "rows => rows.map(r => [...r.children].map(c => c.textContent))"
    )
    return {name: [int(cell.replace(",", "")) for cell in cells] for name, *cells in rows}


def test_everything_in_a_document_is_shown_at_its_place(view):
    tab = view([replace(STORY, problems=(CUT_OFF,))])
    assert tab.text_content(".c4u-text") == TEXT
    assert marks(tab) == [
        *(["Ada", "Person"], ["joined", "Hire"], ["Bank of Oslo", "Organization"]),
        *(["Oslo", "Place"], ["quit", "Quit"]),
    ]
    assert marks(tab, "mark[data-type] mark") == [["Oslo", "Place"]]
    assert tab.locator("li").all_text_contents() == [
        "Ada works-for Bank of Oslo",
        "Hire joined employee Ada position chief\r\neconomist",
        "Quit quit",
        "cut-off the reply ran out of room",
    ]
    assert tab.is_hidden("#partial")
    tab.hover("li")
    assert tab.locator("mark.lit").all_text_contents() == ["Ada", "Bank of Oslo"]


def test_search_and_filters_narrow_the_documents(view):
    troubled = Record("empty", "Nothing (yet).", entities=(), problems=(CUT_OFF,))
    tab = view([STORY, about("Oslo fjord"), about("Bergen", "b"), troubled])
    assert (counts(tab)["Thing"], counts(tab)["cut-off"]) == ([2], [1])
    for words, ids in {
        "OSLO": ["007", "a"],
        "(yet": ["empty"],
        "007": ["007"],
        ".*": [],
        "f oslo as chief e": ["007"],
    }.items():
        tab.fill("#search", words)
        assert listed(tab) == ids
    assert tab.evaluate("[...CSS.highlights.get('search')].map(String)") == ["f Oslo as chief\r\ne"]
    tab.fill("#search", "")
    for show, ids in {"nothing": ["empty"], "problem": ["empty"], "something": ["007", "a", "b"]}.items():
        tab.select_option("#show", show)
        assert listed(tab) == ids
    tab.click("#types button:has-text('Thing')")
    assert (listed(tab), tab.text_content("#status")) == (["a", "b"], "2 of 4 documents")


def test_gold_shows_misses_and_false_hits_as_the_scorer_counts_them(view):
    hire = replace(HIRE, arguments=(HIRE.arguments[0], Argument("employer", BANK)))
    entities = (ADA, ADA, replace(BANK, type="ORGANIZATION"), replace(OSLO, type="Person"))
    results = [replace(STORY, entities=entities, events=(hire,)), about("Unscored", "extra")]
    gold = [STORY, about("Lost", "lost")]
    tab = view(results, gold)
    assert marks(tab, "mark.c4u-false") == [["Oslo", "false hit: Person"]]
    assert marks(tab, "mark.c4u-missed") == [
        ["Oslo", "missed: Place"],
        ["quit", "missed: Quit"],
        ["Lost", "missed: Thing"],
    ]
    assert tab.locator("li").nth(1).text_content() == (
        "Hire joined employee Ada false hit: employer Bank of Oslo missed: position chief\r\neconomist"
    )
    assert tab.locator(".c4u-note").all_text_contents() == ["no result", "not in the gold"]
    assert {name.lower(): cells for name, cells in counts(tab).items()} == {
        name.lower(): [scored.correct, scored.predicted - scored.correct, scored.gold - scored.correct]
        for scores in score(results, gold).by_type.values()
        for name, scored in scores.items()
    }
    for show, ids in {"missed": ["007", "lost"], "false": ["007"]}.items():
        tab.select_option("#show", show)
        assert listed(tab) == ids


@pytest.mark.parametrize("side", ["results", "gold"])
def test_a_kind_that_one_side_does_not_label_is_not_judged(view, side):
    sides = {"results": [STORY], "gold": [STORY], side: [replace(STORY, relations=None, events=None)]}
    tab = view(**sides)
    assert tab.locator(".c4u-correct").count() == 3
    assert tab.locator(".c4u-false, .c4u-missed").count() == 0


def test_gold_for_another_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="another in the gold"):
        write_page([STORY], tmp_path / "page.html", gold=[about("Else", STORY.id)])


def test_markup_stays_text_wherever_it_is(view):
    markup = "</script><!--<script>\"'><img src=x onerror=alert(1)>&amp; $style <!-- data -->"
    mention = span(markup, markup, {markup: markup}, markup)
    event = EventMention(markup, mention, (Argument(markup, mention),), {markup: markup})
    relation, problem = RelationMention(markup, mention, mention), Problem(markup, markup, 0, 3)
    tab = view([Record(markup, markup, {markup: markup}, (mention,), (relation,), (event,), (problem,))])
    assert listed(tab) == [markup] == tab.locator(".c4u-text").all_text_contents() == list(counts(tab))
    assert tab.locator("img, [onerror], article script").count() == 0


def test_a_page_that_holds_only_some_documents_says_so_and_counts_them_all(view, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_PAGE_BYTES", 100_000)
    tab = view(about(f"word {number}", str(number)) for number in range(5000))
    held = int(tab.text_content("#status").split()[0].replace(",", ""))
    assert 100 < held < 5000
    assert f"only {held:,} of 5,000 documents" in tab.inner_text("#partial")
    assert counts(tab) == {"Thing": [5000]}
    tab.click("#more")
    assert listed(tab) == [str(number) for number in range(100)]


def test_the_last_of_100_000_documents_is_found_with_few_on_screen(view):
    tab = view(about(f"word {number}", str(number)) for number in range(100_000))
    assert (len(listed(tab)), tab.text_content("#status")) == (50, "100,000 documents")
    tab.fill("#search", "word 99999")
    assert listed(tab) == ["99999"]


def test_no_documents(view):
    assert view([]).text_content("#status") == "0 documents"


class Marked(HTMLParser):
    """Collects the text under each mark, joining the pieces of one that crosses another."""

    def __init__(self, html):
        super().__init__()
        self.open, self.offsets, self.text, self.inside = [], {}, "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.inside |= ("class", "c4u-text") in attributes
        if tag == "mark":
            self.open.append(dict(attributes)["data-at"])

    def handle_endtag(self, tag):
        self.inside &= tag != "div"
        if tag == "mark":
            self.open.pop()

    def handle_data(self, data):
        if self.inside:
            for at in self.open:
                self.offsets.setdefault(at, set()).update(range(len(self.text), len(self.text) + len(data)))
            self.text += data


@given(records())
@settings(max_examples=50)
def test_a_notebook_marks_exactly_each_span_however_they_overlap(record):
    marked = Marked(record_html(record))
    assert (marked.text, marked.open) == (record.text, [])
    assert marked.offsets == {f"{m.start}-{m.end}": set(range(m.start, m.end)) for m in record.mentions()}
