"""Labelled records for the tests of the writers and the viewer."""

from hypothesis import strategies as st

from code4uie.records import Argument, EventMention, Mention, Problem, Record, RelationMention

TEXT = "🚀 Ada joined the Bank of Oslo as chief\r\neconomist. It rained. Later she quit."


def span(words, type=None, attributes=None, text=TEXT):
    return Mention(words, type=type, attributes=attributes).at(words, text.index(words))


ADA, BANK, OSLO = span("Ada", "Person"), span("Bank of Oslo", "Organization"), span("Oslo", "Place")
WORKS_FOR = RelationMention("works-for", ADA, BANK)
HIRE = EventMention(
    "Hire", span("joined"), (Argument("employee", ADA), Argument("position", span("chief\r\neconomist")))
)
QUIT = EventMention("Quit", span("quit"))
STORY = Record("007", TEXT, {"desk": "business"}, (ADA, BANK, OSLO), (WORKS_FOR,), (HIRE, QUIT))
CUT_OFF = Problem("cut-off", "the reply ran out of room", 0, 5)


def about(words, id="a", **meta):
    """A document that is one entity."""
    return Record(id, words, meta, (span(words, "Thing", text=words),))


@st.composite
def records(draw, alphabet='ab ab.,\n\r\t#=<&"é中😀\u0301\u00a0'):
    """Spans nest, cross and cut words. None starts or ends with white space, which readers trim."""
    text = draw(st.text(st.sampled_from(alphabet), max_size=30)) + "z"
    solid = [index for index, character in enumerate(text) if not character.isspace()]
    extents = st.lists(st.sampled_from(solid), min_size=2, max_size=2).map(sorted)

    def mentions(*types):
        return st.builds(
            lambda at, type: Mention(text[at[0] : at[1] + 1], at[0], at[1] + 1, type),
            extents,
            st.sampled_from(types),
        )

    def some(items):
        return st.lists(items, max_size=4, unique=True).map(tuple)

    entities = draw(some(mentions("Person", "Adverse-Effect")))
    ends = st.one_of(mentions("Person", "Price", None), *map(st.just, entities))
    relations = st.builds(
        RelationMention, st.sampled_from(["works-for", "/people/person/children"]), ends, ends
    )
    arguments = some(st.builds(Argument, st.sampled_from(["buyer", "Attack-Pattern"]), ends))
    events = st.builds(EventMention, st.sampled_from(["Hire", "Life.Die"]), mentions(None), arguments)
    return Record("doc", text, {}, entities, draw(some(relations)), draw(some(events)))
