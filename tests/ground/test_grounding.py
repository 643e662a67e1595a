"""From strings to offsets in the original document."""

import csv
import json
import re
import unicodedata

import pytest
from bench.datasets import SETS
from bench.perfect import ceiling, gold_of, running_text
from hypothesis import given
from hypothesis import strategies as st

from code4uie import Method, Record
from code4uie.ground import ground
from code4uie.records import Mention
from jobs import answered, kinds, spans


def people(text, *names):
    return answered(
        text, ", ".join(f"Person({json.dumps(name)})" for name in names), method=Method(split="none")
    )


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("Al met Alan and Al", ["Al", "Al"], [("Al", 0), ("Al", 16)]),
        ("Bo saw Al, and Al saw Cy and Al", ["Cy", "Al"], [("Cy", 22), ("Al", 29)]),
        ("Bank of China left China", ["Bank of China", "China"], [("Bank of China", 0), ("China", 19)]),
        ("Bank of China left", ["Bank of China", "China"], [("Bank of China", 0), ("China", 8)]),
        ("Al is here", ["Al", "Al", "Al"], [("Al", 0)]),
        ("我在北京见了北京人", ["北京", "北京"], [("北京", 2), ("北京", 6)]),
        ("😀 Zoë 😀 Al", ["Al", "😀"], [("Al", 8), ("😀", 0)]),
        ("O’BRIEN—Jr came", ["o'brien-jr"], [("O’BRIEN—Jr", 0)]),
        ("Ada\r\n  Lovelace came", ["Ada Lovelace"], [("Ada\r\n  Lovelace", 0)]),
        ("Ada\nKing and Ada King", ["Ada King", "Ada King"], [("Ada\nKing", 0), ("Ada King", 13)]),
        ("Kevin O 'Brien", ["O'Brien"], [("O 'Brien", 6)]),
        ("in Cancu\u0301n, Jose\u0301.", ["Cancún", "Jose"], [("Cancu\u0301n", 3), ("Jose\u0301", 12)]),
        ("Herr Strauß", ["STRAUSS"], [("Strauß", 5)]),
        ("us and US", ["US"], [("US", 7)]),
        ("McDonald hired Donald.", ["Donald"], [("Donald", 15)]),
        ("CD4 cells and CD patients", ["CD"], [("CD", 14)]),
        ("The US told us so", ["US", "US"], [("US", 4)]),
        ("took 500mg", ["500"], [("500", 5)]),
        ("Statt 2,5 mg erhielt er 5 mg am Abend.", ["5 mg"], [("5 mg", 24)]),
        ("exons 2,5,8", ["5"], [("5", 8)]),
        ("Annas Bruder sah Anna", ["Anna"], [("Anna", 17)]),
        ("בירושלים, כי ירושלים יפה", ["ירושלים"] * 2, [("ירושלים", 1), ("ירושלים", 13)]),
        ("amoxi-\ncillin or amoxicillin", ["amoxicillin"], [("amoxicillin", 17)]),
    ],
)
def test_strings_get_their_offsets(text, names, expected):
    assert spans(people(text, *names).entities) == expected


@pytest.mark.parametrize(
    ("marked", "name"),
    [
        ("דנה גרה ב⟦ירושלים⟧", "ירושלים"),
        ("וכשב⟦תל אביב⟧ ירד גשם", "תל אביב"),
        ("חבר ה⟦כנסת⟧", "כנסת"),
        ("גר בִּ⟦ירוּשָׁלַיִם⟧", "ירושלים"),
        ("דובר ⟦צה״ל⟧", 'צה"ל'),
        ("زار الوفد تونس و⟦مصر⟧", "مصر"),
        ("وب⟦القاهرة⟧ متحف", "القاهرة"),
        ("قال لل⟦جزيرة⟧", "جزيرة"),
        ("وصل ⟦مُحَمَّد⟧", "محمد"),
        ("وصل ⟦مُحَمَّدٌ⟧ أمس", "محمد"),
        ("وصل ⟦محمـــد⟧", "مُحَمَّد"),
        ("⟦Anna⟧s Bruder", "Anna"),
        ("des ⟦Bundesgerichtshof⟧es", "Bundesgerichtshof"),
        ("asuu ⟦Oulu⟧ssa", "Oulu"),
        ("письмо ⟦Петров⟧у", "Петров"),
        ("жил в ⟦Лондон⟧е", "Лондон"),
        ("⟦ঢাকা⟧য়", "ঢাকা"),
        ("⟦বাংলাদেশ⟧ের মানুষ", "বাংলাদেশ"),
        ("⟦சென்னை⟧யில்", "சென்னை"),
        ("她去了⟦⻓沙⟧", "长沙"),
        ("在⟦⻘⼭⟧", "青山"),
        ("took ⟦amoxi-\ncillin⟧ daily", "amoxicillin"),
        ("a ⟦Rolls-\nRoyce⟧", "Rolls-Royce"),
        ("⟦Rolls-\r\n  Royce Hold-\r\nings⟧", "Rolls-Royce Holdings"),
        ("⟦Rolls-Royce Hold-\nings⟧", "Rolls-Royce Holdings"),
        ("*⟦Borrelia* infection⟧", "Borrelia infection"),
        ("<i>⟦E. coli</i> K-12⟧", "E. coli K-12"),
        ("[⟦Acme](https://example.com) Ltd⟧", "Acme Ltd"),
        ("> ⟦Northwind\n> Trading⟧", "Northwind Trading"),
        ("⟦AT&amp;T⟧", "AT&T"),
        ("met ⟦Ada⟧", "**Ada**"),
    ],
)
def test_a_name_is_placed_through_affixes_marks_hyphens_and_markup(marked, name):
    before, written, after = re.split("[⟦⟧]", marked)
    assert spans(people(before + written + after, name).entities) == [(written, len(before))]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a partial view", "art"),
        ("the arts", "art"),
        ("Indian food", "India"),
        ("Mr Jones", "Jon"),
        ("Johnson", "John"),
        ("Иванов", "Иван"),
        ("ישראלי", "ישראל"),
        ("ירדן", "דן"),
        ("المصري", "مصر"),
        ("रामायण", "राम"),
        ("2,5 mg", "5 mg"),
        ("re-sign", "resign"),
        ("10<sup>6</sup>", "106"),
        ("pages 1-\n2", "12"),
        ("a party", "art"),
        ("Germany", "German"),
        ("1500", "500"),
        ("2.5 mg", "5 mg"),
        ("1,500", "500"),
        ("Al", " "),
    ],
)
def test_part_of_a_word_is_not_a_mention(text, name):
    result = people(text, name)
    assert (result.entities, kinds(result)) == ((), ["not-in-text"])


def test_relation_ends_are_the_closest_unused_pair():
    text = "Ada of Acme said much later that Acme pays Ada well"
    result = answered(text, 'WorkFor("Ada", "Acme"), WorkFor("Ada", "Acme")')
    assert [(r.head.start, r.tail.start) for r in result.relations] == [(0, 7), (43, 33)]


def test_a_repeated_trigger_goes_with_its_arguments():
    text = "Ada joined first and only much later Bo joined"
    result = answered(text, 'Hire("joined", employee=["Bo"])')
    assert spans(result.events[0].mentions()) == [("joined", 40), ("Bo", 37)]


WORDS = st.lists(st.sampled_from(["al", "alan", "bo", "bob", "é", "x1"]), min_size=1, max_size=12)


@given(WORDS, st.data())
def test_listing_every_occurrence_matches_brute_force(words, data):
    text = " ".join(words)
    named = data.draw(st.sets(st.sampled_from(words)))
    expected = sorted((m[0], m.start()) for m in re.finditer(r"\S+", text) if m[0] in named)
    change = data.draw(st.sampled_from([str, str.upper, lambda s: unicodedata.normalize("NFD", s)]))
    listed = data.draw(st.permutations([Mention(change(word), type="T") for word, _ in expected]))
    assert sorted(spans(ground(Record("", text, entities=tuple(listed))).entities)) == expected


def test_repetitive_text_is_grounded_whole():
    record = Record("", "a " * 200_000, entities=(Mention("a", type="T"),) * 2_000)
    assert len({entity.start for entity in ground(record).entities}) == 2_000


@pytest.mark.parametrize(
    ("name", "least"),
    [("conll03", 99.9), ("conll04", 98.5), ("ade", 98.5), ("phee", 99), ("genia", 97), ("casie", 97)],
)
def test_a_simulated_perfect_model_scores_near_100(data, name, least):
    scores = ceiling(SETS[name], gold_of(name))
    assert min(score.f1 for score in scores.values()) >= least


def test_running_text_loses_hardly_any_mention(data):
    counts = [running_text(name) for name in ("CoNLL04", "Portuguese", "Chinese")]
    assert sum(row["Lost"] for row in counts) < 0.005 * sum(row["Mentions"] for row in counts)


def test_a_whole_novel_goes_to_the_viewer_and_a_table_with_exact_offsets(data, job):
    def answer(request):
        text = " ".join(json.loads(request.question.rpartition("text = ")[2]).split())
        return str(
            [f"Person({name!r})" for name in re.findall(r"(?:Mr\.|Mrs\.|Miss) [A-Z][a-z]+\b", text)]
        ).replace('"', "")

    job.input, job.server.answer, job.server.record = data / "raw" / "austen-emma.txt", answer, False
    table, text = job.folder / "table.csv", job.input.read_bytes().decode()
    assert [
        job.run("--price", "0,0").status,
        job.cli("view", job.output).status,
        job.cli("convert", job.output, "-o", table).status,
    ] == [0] * 3
    with table.open(encoding="utf-8-sig", newline="") as file:
        found = [(row["text"], int(row["start"]), int(row["end"])) for row in csv.DictReader(file)]
    assert found == [(m[0], *m.span()) for m in re.finditer(r"(?:Mr\.|Mrs\.|Miss)\s+[A-Z][a-z]+\b", text)]
