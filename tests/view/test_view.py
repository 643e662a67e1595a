"""Reading the page, in a real browser."""

import unicodedata
from dataclasses import replace

import pytest

from code4uie.errors import InputError
from code4uie.records import Argument, EventMention, Problem, Record, RelationMention
from code4uie.score import score
from code4uie.view import page as page_module
from code4uie.view import write_page
from labelled_samples import ADA, BANK, CUT_OFF, HIRE, OSLO, STORY, TEXT, WORKS_FOR, about, span
from view.pages import box_of, choose_type, counts, listed, marks, press, rows

IS_IN_VIEW = """node => {
    const { left, top, height } = node.getClientRects()[0];
    return node.contains(document.elementFromPoint(left + 5, top + height / 2));
}"""


def test_everything_in_a_document_is_shown_at_its_place(view):
    sale = EventMention("Sale", None, (Argument("buyer", ADA),), {"price": 2.5, "day": None}, source="llm")
    entities = (replace(ADA, confidence=0.62, source="student"), replace(BANK, source="person"), OSLO)
    meta = {"info": {"title": "Jobs", "tags": ["a", "b"], "draft": False, "by": None}}
    story = replace(STORY, meta=meta, entities=entities, events=(*STORY.events, sale), problems=(CUT_OFF,))
    tab = view([story])
    assert tab.text_content(".c4u-text") == TEXT
    assert marks(tab) == [
        *(["Ada", "Person 62%"], ["joined", "Hire"], ["Bank of Oslo", "Organization ✓"]),
        *(["Oslo", "Place"], ["quit", "Quit"]),
    ]
    assert marks(tab, "mark[style] mark") == [["Oslo", "Place"]]
    assert rows(tab) == [
        "Ada works-for Bank of Oslo",
        "Hire joined employee Ada position chief\r\neconomist",
        "Quit quit",
        "Sale · price=2.5 no trigger buyer Ada",
        "cut-off the reply ran out of room",
    ]
    header = ["info.title Jobs", "info.tags a, b", "info.draft false", "labelled by student, person, llm"]
    assert tab.locator("header span").all_text_contents() == header
    assert tab.is_hidden("#partial")
    choose_type(tab, "works-for")
    tab.hover("li")
    outlines = tab.locator("mark.lit").evaluate_all(
        "marks => marks.map(mark => [mark.textContent, getComputedStyle(mark).outlineStyle])"
    )
    assert outlines == [["Ada", "solid"], ["Bank of Oslo", "solid"]]


def test_search_and_filters_narrow_the_documents(view):
    troubled = Record("empty", "Nothing (yet).", entities=(), problems=(CUT_OFF,))
    names = about(
        unicodedata.normalize("NFD", "José 한글") + " of Google’s İstanbul", "b", info={"title": "Köln"}
    )
    tab = view([STORY, about("Oslo fjord"), names, troubled])
    assert (counts(tab)["Entities"]["Thing"], counts(tab)["Problems"]) == ([2], {"cut-off": [1]})
    for words, ids in {
        "OSLO": ["007", "a"],
        "(yet": ["empty"],
        "007": ["007"],
        ".*": [],
        "José 한글 of Google's istanbul": ["b"],
        "koln": ["b"],
        "f oslo as chief e": ["007"],
    }.items():
        tab.fill("#search", words)
        assert listed(tab) == ids
    assert tab.evaluate("[...CSS.highlights.get('search')].map(String)") == ["f Oslo as chief\r\ne"]
    tab.fill("#search", "")
    for show, ids in {"nothing": ["empty"], "problem": ["empty"], "something": ["007", "a", "b"]}.items():
        tab.select_option("#show", show)
        assert listed(tab) == ids
    assert (choose_type(tab, "Thing"), tab.text_content("#status")) == (["a", "b"], "2 of 4 documents")
    tab.fill("#search", "fjord")
    assert listed(tab) == ["a"]
    tab.goto("about:blank")
    tab.go_back()
    assert (listed(tab), tab.input_value("#search"), tab.input_value("#show")) == (
        ["a"],
        "fjord",
        "something",
    )
    tab.fill("#search", "")
    tab.select_option("#show", "nothing")
    assert (listed(tab), tab.is_visible("#empty")) == ([], True)


def test_a_long_article_scrolls_to_what_is_asked_for_while_the_page_stays_still(view):
    text = "\n".join(f"Line {number} names Ada{number} here." for number in range(200))
    names = [
        span(f"Ada{number} ", text=text).at(f"Ada{number}", text.index(f"Ada{number} "))
        for number in range(200)
    ]
    roles = {0: "first", 100: "middle", 199: "Vulnerable_System_Owner_Version"}
    arguments = tuple(Argument(role, names[number]) for number, role in roles.items())
    events = [
        EventMention("Meet", names[1], arguments),
        *(EventMention("Other", name) for name in names[2:50]),
    ]
    late = EventMention("Late", names[150])
    tab = view([Record(id, text, events=(*events, late)) for id in "ab"])
    tab.evaluate("scrollTo(0, 220)")  # The top of the text is now out of sight.
    for number in (100, 0, 199):
        tab.click(f"li q:text-is('Ada{number}')")
        tab.mouse.move(0, 0)
        assert tab.locator("mark.selected").all_text_contents() == [f"Ada{number}"]
        assert (tab.locator("mark.selected").evaluate(IS_IN_VIEW), tab.evaluate("scrollY")) == (True, 220)
    choose_type(tab, "Late")
    assert tab.locator("mark:text-is('Ada150')").first.evaluate(IS_IN_VIEW)
    assert tab.locator("li b:text-is('Late')").first.evaluate(IS_IN_VIEW)
    pieces = tab.locator("#types .name[title^=Vulnerable]").evaluate(
        """name => [...name.childNodes].filter(node => node.length).map(node => {
            const range = new Range();
            range.selectNode(node);
            return range.getClientRects().length;
        })"""
    )
    assert pieces == [1, 1, 1, 1]  # No word is on two lines.


@pytest.mark.parametrize(
    ("text", "spans", "from_left"),
    [
        ("وصل الوفد إلى الرياض 15 مارس", ["الرياض", "15 مارس"], "مارس 15 الرياض إلى"),
        ("From שלום חיפה אילת today", ["חיפה", "אילת"], "From אילת חיפה שלום today"),
    ],
)
def test_labels_neither_reorder_words_nor_cut_spans(view, text, spans, from_left):
    tab = view([Record("a", text, entities=tuple(span(words, "City", text=text) for words in spans))])
    assert sorted(from_left.split(), key=lambda word: box_of(tab, word)["left"]) == from_left.split()
    boxes = tab.locator("mark").evaluate_all("marks => marks.map(m => m.getBoundingClientRect().toJSON())")
    assert boxes[1]["right"] <= boxes[0]["left"]


def test_gold_shows_misses_and_false_hits_as_the_scorer_counts_them(view):
    hire = replace(HIRE, arguments=(HIRE.arguments[0], Argument("employer", BANK)))
    entities = (ADA, ADA, replace(BANK, type="ORGANIZATION"), replace(OSLO, type="Person"))
    relations = (replace(WORKS_FOR, tail=replace(BANK, type="Place")),)
    results = [
        replace(STORY, entities=entities, relations=relations, events=(hire,)),
        about("Unscored", "extra"),
    ]
    gold = [STORY, about("Lost", "lost")]
    tab = view(results, gold=gold)
    assert marks(tab, "mark.c4u-false[style]") == [["Oslo", "false hit: Person"]]
    missed = [["Oslo", "missed: Place"], ["quit", "missed: Quit"], ["Lost", "missed: Thing"]]
    assert marks(tab, "mark.c4u-missed[style]") == missed
    assert rows(tab)[:3] == [
        "Ada Person false hit: works-for Bank of Oslo Place (gold: works-for(Person, Organization))",
        "Ada Person missed: works-for Bank of Oslo Organization (result: works-for(Person, Place))",
        "Hire joined employee Ada false hit: employer Bank of Oslo missed: position chief\r\neconomist",
    ]
    assert tab.locator(".c4u-note").all_text_contents() == ["no result", "not in the gold"]
    assert [{name.lower(): cells for name, cells in group.items()} for group in counts(tab).values()] == [
        {name.lower(): [s.correct, s.predicted - s.correct, s.gold - s.correct] for name, s in scores.items()}
        for scores in score(results, gold).by_type.values()
    ]
    for show, ids in {"missed": ["007", "lost"], "false": ["007"]}.items():
        tab.select_option("#show", show)
        assert listed(tab) == ids
    assert choose_type(tab, "Hire") == ["007"]  # Only an argument of it is false.
    errors = [["Bank of Oslo", "false hit: employer"], ["chief\r\neconomist", "missed: position"]]
    assert (marks(tab, "mark.c4u-link"), tab.is_hidden("#editor")) == (errors, True)


def test_gold_shows_wrong_values_and_judges_an_event_with_no_trigger_whole(view):
    def sale(buyer, price):
        return EventMention("Sale", None, (Argument("buyer", buyer),), {"price": price})

    def story(*events):
        return [Record("a", TEXT, events=events)]

    tab = view(story(sale(ADA, 2)), gold=story(sale(ADA, 3), sale(BANK, 4)))
    assert rows(tab) == [
        "Sale · price=2 no trigger (gold: Sale.price=3) buyer Ada",
        "missed: Sale · price=4 no trigger missed: buyer Bank of Oslo",
    ]
    assert counts(tab)["Values"] == {"Sale.price": [0, 1, 2]}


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
    assert listed(tab) == [markup] == tab.locator(".c4u-text").all_text_contents()
    assert [list(group) for group in counts(tab).values()] == [[markup]] * 5
    for key in ("j", *["ArrowDown"] * 4):
        press(tab, key)
        assert tab.locator("img, [onerror], article script").count() == 0


def test_the_end_of_many_documents_is_one_step_away_and_the_keyboard_keeps_its_place(view, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_PAGE_BYTES", 300_000)
    tab = view(about(f"word {number}", str(number)) for number in range(12_000))
    held = int(tab.text_content("#status").split()[0].replace(",", ""))
    assert 1000 < held < 12_000
    assert f"only {held:,} of 12,000 documents" in tab.inner_text("#partial")
    assert counts(tab) == {"Entities": {"Thing": [12_000]}}
    tab.press("#more", "Enter")
    assert listed(tab) == [str(number) for number in range(50, 100)]
    press(tab, "Tab Tab")
    assert tab.text_content(":focus") == tab.text_content("mark.selected") == "word 50"
    tab.press("#last", "Enter")
    assert (listed(tab)[-1], tab.get_attribute(":focus", "id")) == (str(held - 1), "last")
    assert len(listed(tab)) <= 50


def test_no_documents(view):
    assert view([]).text_content("#status") == "0 documents"
