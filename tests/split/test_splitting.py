"""Where documents are cut."""

import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie import Extractor, Method, Record
from code4uie.split import MAX_SENTENCE, sentences, spans_of
from code4uie.split.doubt import SURE, doubt, is_plain_boundary
from jobs import SCHEMA, Scripted, spans


def pieces(text, **options):
    return [text[start:end] for start, end in spans_of(Record("", text), "sentence", **options)]


@pytest.mark.parametrize(
    "phrase",
    [
        *("am 3. Oktober 2021", "1. FC Köln", "§ 5 Abs. 1 Satz 2 BGB", "BGH, Urt. v. 12. Mai 2019, Rn. 4"),
        *("BT-Drucks. 16/5846", "Hauptstr. Nord", "die Staatl. Museen", "die evang. Kirche", "Buchst. A"),
        *("XVIII. Armeekorps", "Dipl.-Ing. Weber", "§§ 1 ff. ZPO", "Müller (Hrsg.) Handbuch", "S. Das"),
        *("А. С. Петров", "ул. Ленина", "им. Ломоносова", "просп. Мира", "проф. Иванова", "в г. Казань"),
        *("د. أحمد زويل", "أ.د. محمد", "פרופ. כהן", "א. ב. יהושע", "डॉ. आंबेडकर", "比尔．盖茨"),
        *("en EE. UU. ayer", "a Dra. Ana Costa", "Il dott. Rossi", "Avda. Diagonal", "Excmo. Ayuntamiento"),
        *("Mlle. Dupont", "campestris pv. vesicatoria", "Staph. aureus", "Fed. R. Civ. P. 12(b)(6)"),
        *("Ft. Worth", "Sault Ste. Marie", "5 mg. daily", "Immunol. Rev. 12", "Smith v. The Queen"),
        *("Panic! At", "Yahoo! Japan", "Wham! sang", "Dra.\nAna Costa", "Bank of\nNew Albion"),
        "vom\n3. Mai",
    ],
)
def test_a_doubtful_boundary_is_none(phrase):
    sentence = f"Then came {phrase} and more things."
    assert pieces(f"It all started. {sentence} It ended.") == ["It all started.", sentence, "It ended."]


@pytest.mark.parametrize(
    "marked",
    [
        "Ada joined Acme. ¦Bo left. ¦Cy slept. ¦Was it in May? ¦“It was.” ¦Al knew in 2019. ¦Bo came.",
        "Die Klage wurde abgewiesen. ¦Der Kläger wohnt in Bonn. ¦Er legte am 3. Mai Revision ein.",
        "А. С. Петров живёт в Москве. ¦Борис работает в банке. ¦Он приехал из г. Тверь.",
        "דנה גרה בירושלים. ¦יוסי עובד בחיפה. ¦מי בא?",
        "وصل د. أحمد إلى القاهرة. ¦هل عاد؟ ¦نعم.",
        "她去了长沙。¦他没去！¦为什么？",
        "그는 갔다. ¦그녀는 왔다.",
        "See Ft.\n\n¦worth a visit\r\n\r\n¦3 more",
        "Mira Holt\tFounder. Chief executive.\tAcme\n\n¦Bo Lund\tClerk\tZed",
        "| Mira Holt | Founded it. Then retired. | Acme |\n\n¦It was sold. ¦Then it closed.",
        "\tIt was indented. ¦Then it ended.",
        "1.\tIt was numbered. ¦Then it ended.",
    ],
)
def test_a_sure_boundary_is_one(marked):
    assert pieces(marked.replace("¦", "")) == [sentence.strip() for sentence in marked.split("¦")]


def test_a_long_run_of_doubtful_boundaries_is_cut_at_the_least_doubtful():
    found = pieces("Heute spielte der 1. FC Köln am 3. Oktober in Bonn. " * 200)
    assert all(piece.endswith("Bonn.") and len(piece) <= MAX_SENTENCE for piece in found)


def test_eager_spans_keep_the_cuts_that_stored_jobs_were_made_with():
    assert pieces("Sie kam am 3. Oktober zu Dra. Ana.", eager=True) == [
        "Sie kam am 3.",
        "Oktober zu Dra.",
        "Ana.",
    ]


WORD = st.text("aeghlnrstdmBSTI3", min_size=1, max_size=7) | st.sampled_from(["said", "The", "It", "Excma"])


@given(st.lists(st.tuples(WORD, st.sampled_from([". ", ".” ", " ", ".\n\n"])).map("".join), max_size=30))
def test_the_quick_test_passes_only_sure_boundaries(parts):
    text = "".join(parts)
    for (_, end), (start, _) in pairwise(sentences(text, eager=True)):
        assert not is_plain_boundary(text, end) or doubt(text, end, start) == SURE


@given(
    st.lists(
        st.sampled_from(
            [
                "Hi there. ",
                "U.N. ",
                "Dra. Ana ",
                "\t",
                "\n\n",
                "\r\n",
                '"',
                "你好。",
                "😀",
                " ",
                "x" * 900,
                "y " * 3000,
            ]
        ),
        max_size=12,
    )
)
def test_sentences_cover_the_text_once(parts):
    text = "".join(parts)
    found = sentences(text)
    assert "".join("".join(text[start:end].split()) for start, end in found) == "".join(text.split())
    assert all(0 < end - start <= MAX_SENTENCE for start, end in found)
    assert {end for _, end in found} <= {end for _, end in sentences(text, eager=True)}


@pytest.mark.parametrize(("split", "calls"), [("sentence", 60), ("passage", 1), ("none", 1)])
def test_pieces_merge_into_one_record(split, calls):
    text = (
        "\n" + " ".join(f"Then Ada wrote note {number}." for number in range(59)) + "\n\nAt last Ada slept. "
    )
    model = Scripted('Person("Ada"), ' * 60 + 'Person("Zed")')
    result = Extractor(SCHEMA, model=model, method=Method(split=split)).extract(text)
    assert len(model.prompts) == calls
    assert spans(result.entities) == [("Ada", match.start()) for match in re.finditer("Ada", text)]
    assert text[result.problems[-1].start : result.problems[-1].end].rstrip().endswith("Ada slept.")


@pytest.mark.parametrize("text", ["", " \n "])
def test_an_empty_document_costs_nothing(text):
    model = Scripted("unused")
    assert Extractor(SCHEMA, model=model).extract(text).entities == ()
    assert model.prompts == []
