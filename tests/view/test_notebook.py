"""A record in a notebook, where no script runs."""

from html.parser import HTMLParser

from hypothesis import given, settings

from code4uie.records import EventMention, Record
from code4uie.view import record_html
from labelled_samples import records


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


def test_an_event_with_no_trigger_and_nested_meta_are_shown():
    event = EventMention("Sale", None, attributes={"price": 2.5})
    html = record_html(Record("a", "<b>", {"author": {"name": "Bo"}}, events=(event,)))
    assert all(part in html for part in ("Sale · price=2.5", "<i>author.name</i> Bo", "&lt;b&gt;"))
