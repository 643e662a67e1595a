"""Labelled formats, on small samples whose right reading is known."""

import csv
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from code4uie.read import read, read_rows, rows_from
from code4uie.records import Argument, BadRow, EventMention, Mention, Record, RelationMention

TEXT = "Ada Byron joined Acme"
TOKENS = TEXT.split()
ADA, ACME, JOINED = (
    Mention("Ada Byron", 0, 9, "PER"),
    Mention("Acme", 17, 21, "ORG"),
    Mention("joined", 10, 16),
)
WORKS = RelationMention("works", ADA, ACME)
HIRE = EventMention("Hire", JOINED, (Argument("who", ADA),))
BARE_ADA, BARE_ACME = Mention("Ada Byron", 0, 9), Mention("Acme", 17, 21)
BARE_HIRE = EventMention("Hire", JOINED, (Argument("who", BARE_ADA),))


def one(row, **options):
    [record] = rows_from([row], **options)
    return record


def kinds(record):
    return [problem.kind for problem in record.problems]


def studio_span(key, start, end, label):
    return {"id": key, "type": "labels", "value": {"start": start, "end": end, "labels": [label]}}


def studio_link(source, target, label, direction="right"):
    return {"type": "relation", "from_id": source, "to_id": target, "labels": [label], "direction": direction}


PRODIGY_ADA, PRODIGY_ACME = {"start": 0, "end": 9, "label": "PER"}, {"start": 17, "end": 21, "label": "ORG"}
UIE_ADA, UIE_ACME = {"type": "PER", "offset": [0, 1]}, {"type": "ORG", "offset": [3]}
FORMATS = {
    "ours": (Record("a", TEXT, {}, (ADA, ACME), (WORKS,), (HIRE,)).to_json(), (ADA, ACME), (WORKS,), (HIRE,)),
    "ours, typed": (
        {
            "text": TEXT,
            "entities": [{"type": "PER", "text": "Ada Byron"}],
            "relations": [],
            "events": [{"type": "Hire", "trigger": "joined", "arguments": {"who": "Ada Byron"}}],
        },
        *((ADA,), (), (HIRE,)),
    ),
    "SpERT": (
        {
            "tokens": TOKENS,
            "entities": [{"type": "PER", "start": 0, "end": 2}, {"type": "ORG", "start": 3, "end": 4}],
            "relations": [{"type": "works", "head": 0, "tail": 1}],
        },
        *((ADA, ACME), (WORKS,), None),
    ),
    "tags": ({"tokens": TOKENS, "ner_tags": ["B-PER", "I-PER", "O", "B-ORG"]}, (ADA, ACME), None, None),
    "CasRel": (
        {"text": TEXT, "triple_list": [["Ada Byron", "works", "Acme"]]},
        *(None, (RelationMention("works", BARE_ADA, BARE_ACME),), None),
    ),
    "DyGIE++": (
        {
            "doc_key": "d",
            "sentences": [TOKENS[:2], TOKENS[2:]],
            "ner": [[[0, 1, "PER"]], [[3, 3, "ORG"]]],
            "relations": [[], [[0, 1, 3, 3, "works"]]],
            "events": [[], [[[2, "Hire"], [0, 1, "who"]]]],
        },
        *((ADA, ACME), (WORKS,), (HIRE,)),
    ),
    "EEQA": (
        {"sentence": TOKENS, "s_start": 10, "ner": [], "event": [[[12, 12, "Hire"], [10, 11, "who"]]]},
        *(None, None, (BARE_HIRE,)),
    ),
    "OneIE": (
        {
            "tokens": TOKENS,
            "entity_mentions": [
                {"id": "a", "entity_type": "PER", "start": 0, "end": 2},
                {"id": "b", "entity_type": "ORG", "start": 3, "end": 4},
            ],
            "relation_mentions": [
                {
                    "relation_type": "works",
                    "arguments": [{"entity_id": "b", "role": "Arg-2"}, {"entity_id": "a", "role": "Arg-1"}],
                }
            ],
            "event_mentions": [
                {
                    "event_type": "Hire",
                    "trigger": {"start": 2, "end": 3},
                    "arguments": [{"entity_id": "a", "role": "who"}],
                }
            ],
        },
        *((ADA, ACME), (WORKS,), (HIRE,)),
    ),
    "UIE": (
        {
            "text": TEXT,
            "tokens": TOKENS,
            "entity": [UIE_ADA, UIE_ACME],
            "relation": [{"type": "works", "args": [UIE_ADA, UIE_ACME]}],
            "event": [{"type": "Hire", "offset": [2], "args": [{"type": "who", "offset": [0, 1]}]}],
        },
        *((ADA, ACME), (WORKS,), (BARE_HIRE,)),
    ),
    "InstructUIE": (
        {"sentence": TEXT, "entities": [{"name": "Ada Byron", "type": "PER", "pos": [0, 9]}]},
        *((ADA,), None, None),
    ),
    "CASIE": (
        {
            "content": TEXT,
            "cyberevent": {
                "hopper": [
                    {
                        "events": [
                            {
                                "subtype": "Hire",
                                "realis": "Actual",
                                "nugget": {"text": "joined", "startOffset": 10, "endOffset": 16},
                            }
                        ]
                    }
                ]
            },
        },
        *(None, None, (EventMention("Hire", JOINED, (), {"realis": "Actual"}),)),
    ),
    "PHEE": (
        {
            "context": TEXT,
            "annotations": [
                {
                    "events": [
                        {
                            "event_type": "Hire",
                            "Trigger": {"text": [["joined"]], "start": [[10]]},
                            "Negated": {"value": True},
                        }
                    ]
                }
            ],
        },
        *(None, None, (EventMention("Hire", JOINED, (), {"negated": True, "speculated": False}),)),
    ),
    "GLiNER": ({"tokenized_text": TOKENS, "ner": [[0, 1, "PER"], [3, 3, "ORG"]]}, (ADA, ACME), None, None),
    "spaCy": ([TEXT, {"entities": [[0, 9, "PER"]]}], (ADA,), None, None),
    "Prodigy": (
        {
            "text": TEXT,
            "spans": [PRODIGY_ADA, PRODIGY_ACME],
            "tokens": [{"text": "Ada", "start": 0, "end": 3}],
            "relations": [{"label": "works", "head_span": PRODIGY_ADA, "child_span": PRODIGY_ACME}],
        },
        *((ADA, ACME), (WORKS,), None),
    ),
    "LangExtract": (
        {
            "document_id": "d",
            "text": TEXT,
            "extractions": [
                {
                    "extraction_class": "PER",
                    "extraction_text": "ada byron",
                    "char_interval": {"start_pos": 0, "end_pos": 9},
                },
                {
                    "extraction_class": "ORG",
                    "extraction_text": "Acme",
                    "char_interval": None,
                    "attributes": {"size": "big"},
                },
            ],
        },
        *((ADA, replace(ACME, attributes={"size": "big"})), None, None),
    ),
    "JSON-MIN": ({"story": TEXT, "label": [{"start": 0, "end": 9, "labels": ["PER"]}]}, (ADA,), None, None),
    "Doccano": ({"data": TEXT, "label": [[0, 9, "PER"]]}, (ADA,), None, None),
    "Label Studio": (
        {
            "data": {"text": TEXT},
            "annotations": [{"result": [], "was_cancelled": True}],
            "predictions": [
                {
                    "result": [
                        studio_span("a", 0, 9, "PER"),
                        studio_span("b", 17, 21, "span:ORG"),
                        studio_span("t", 10, 16, "event:Hire"),
                        studio_link("b", "a", "works", "left"),
                        studio_link("t", "a", "role:who"),
                    ]
                }
            ],
        },
        *((ADA,), (WORKS,), (HIRE,)),
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_format(name):
    row, *labels = FORMATS[name]
    record = one(row)
    assert [record.entities, record.relations, record.events] == labels
    assert (record.text, record.meta, record.problems) == (TEXT, {}, ())
    assert one(row, labels=False) == Record(record.id, TEXT)


@pytest.mark.parametrize("name", ["ours", "SpERT", "OneIE", "UIE", "CASIE", "PHEE", "Label Studio"])
@pytest.mark.parametrize("spelling", [float, str])
def test_offsets_as_floats_or_strings(name, spelling):
    row = FORMATS[name][0]
    assert one(json.loads(json.dumps(row), parse_int=spelling)) == one(row)


JUNK = st.sampled_from(
    [None, True, -1, 3, 10**30, 1.5, float("inf"), "", "x", [], [[]], [0], {}, {"type": 1}]
)


def spoil(value, draw):
    if not isinstance(value, list | dict) or not value or draw(st.integers(0, 4)) == 0:
        return draw(JUNK)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = spoil(value[key], draw)
    return copy


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=40)
@given(st.data())
def test_a_spoilt_row_never_raises_or_gives_a_wrong_span(name, data):
    row = spoil(FORMATS[name][0], data.draw)
    record, bare = one(row), one(row, labels=False)
    if isinstance(record, BadRow):
        assert isinstance(bare, BadRow)
    else:
        assert (bare.id, bare.text) == (record.id, record.text)
        assert all(m.text and record.text[m.start : m.end] == m.text for m in record.mentions())
        assert json.loads(record.to_line())["id"] == record.id


@pytest.mark.parametrize(
    ("text", "given_start", "start"),
    [
        ("so Ada, Ada", 4, 3),
        ("😀😀😀😀😀 Ada Ada", 11, 6),
        ("\r\n\r\n\r\n\r\n\r\nAda Ada", 9, 14),
        ("Ada", 99, 0),
    ],
)
def test_offsets_are_repaired_when_certain(text, given_start, start):
    entity = {"type": "P", "text": "Ada", "start": given_start, "end": given_start + 3}
    record = one({"text": text, "entities": [entity]})
    assert (record.entities, kinds(record)) == ((Mention("Ada", start, start + 3, "P"),), ["repaired"])


def test_a_doubtful_label_is_reported_and_the_rest_are_kept():
    entities = [
        {"type": "P", "text": "Ada", "start": 8, "end": 11},
        {"type": "P", "text": "Zed"},
        {"text": "met"},
        {"type": "P", "text": "Bob"},
    ]
    record = one({"text": "Ada met Bob and Ada", "entities": entities})
    assert record.entities == (Mention("Bob", 8, 11, "P"),)
    assert sorted(kinds(record)) == ["bad-label", "bad-label", "not-in-text"]


@pytest.mark.parametrize(
    "spans",
    [[{"id": 1, "start_offset": 3, "end_offset": 6, "label": "P"}], [[3, 6, "P"]], [[2, 5, "P"]]],
    ids=["doccano", "doccano triples", "a script's triples"],
)
def test_doccano_offsets_after_an_emoji(spans):
    assert one({"text": "😀 Ada left", "entities": spans}).entities == (Mention("Ada", 2, 5, "P"),)


def test_ordinary_columns_with_the_names_of_labels_pass_through():
    meta = {"label": "spam", "entities": {"urls": []}, "events": ["login"], "problems": "none", "tokens": 3}
    assert one({"text": TEXT, **meta}, labels=False).meta == meta


@pytest.mark.parametrize(
    "fields",
    [
        {"problems": [{"kind": "billing"}]},
        {"problems": [], "events": []},
        {"events": [{"type": "click", "trigger": "button"}], "relations": None},
    ],
)
def test_a_users_own_fields_reach_the_meta(fields):
    assert one({"text": TEXT, **fields}, labels=False).meta == fields


@pytest.mark.parametrize("key", ["text", "sentence", "body"])
@pytest.mark.parametrize("flag", [True, False])
def test_a_rows_own_text_stands_beside_tokens(key, flag):
    entities = [{"type": "P", "start": 4, "end": 5}, {"type": "X", "start": 1, "end": 2}]
    row = {key: "Ada (he) met Bo.", "tokens": ["ada", "-LRB-", "he", "met", "bo"], "entities": entities}
    record = one(row, text_column=key if flag else None)
    assert (record.text, record.entities) == (row[key], (Mention("Bo", 13, 15, "P"),))
    assert kinds(record) == ["bad-label"]


@pytest.mark.parametrize(
    "fields",
    [
        {"context": "Other.", "annotations": []},
        {"content": "Other.", "cyberevent": {}},
        {"data": {"text": "Other."}, "annotations": []},
        {"data": {"text": "Other."}, "entities": []},
        {"doc_key": "d", "sentences": [["other"]]},
    ],
)
def test_a_rows_own_text_stands_and_a_flag_beats_any_guess(fields):
    assert one({"text": TEXT, **fields}).text == TEXT
    assert one({"story": TEXT, **fields}, text_column="story").text == TEXT


@pytest.mark.parametrize(
    "fields",
    [
        {"marks": [{"begin": 0, "stop": 3, "category": "PER"}]},
        {"gold": {"items": [[0, 3, "PER"]]}},
        {"bio": ["B-PER", "I-PER", "O", "B-ORG"]},
        {"found": '[{"word": "Ada", "entity_group": "PER"}]'},
        {"triples": [["Ada", "works", "Acme"]], "entities": []},
    ],
)
def test_fields_that_look_like_labels_and_are_not_read_are_named(fields):
    [problem] = one({"text": TEXT, "authors": [{"name": "Bo"}], "tags": ["news"], **fields}).problems
    assert problem.detail.startswith(f"{next(iter(fields))!r} looks like labels")


@pytest.mark.parametrize("others", [[], [{"type": "Hire", "trigger": "joined"}]])
def test_an_event_that_is_only_a_type_is_named(others):
    [problem] = one({"text": TEXT, "events": [{"type": "Quit", "person": "Ada"}, *others]}).problems
    assert "the Quit event has no 'trigger', 'arguments' or 'attributes'" in problem.detail


def test_a_typed_event_needs_no_trigger_and_a_role_may_be_null():
    record = one(
        {"text": TEXT, "events": [{"type": "Pay", "arguments": {"to": "Ada", "by": None, "sum": 5}}]}
    )
    [event], [problem] = record.events, record.problems
    assert (event.trigger, [(a.role, a.mention.start) for a in event.arguments]) == (None, [("to", 0)])
    assert problem.detail.endswith("a value goes under 'attributes'")


def test_our_records_keep_values_keys_confidence_and_source():
    ada = {"type": "PER", "text": "Ada", "start": 0, "end": 3, "key": ["name"], "attributes": {"name": "ada"}}
    sure = {"confidence": 0.25, "source": "student"}
    row = {"id": "a", "text": TEXT, "meta": {}, "entities": [ada | sure], "problems": []}
    row["relations"] = [{"type": "is", "head": ada | sure, "tail": ada, **sure}]
    row["events"] = [
        {"type": "Pay", "trigger": None, "arguments": [{"role": "to", **ada, **sure}], **sure},
        {"type": "Pay", "trigger": None, "arguments": [], "attributes": {"sum": 2.5, "day": None}},
    ]
    assert one(row).to_json() == row
    assert one({"text": TEXT, "entities": [ada | {"confidence": "0.25"}]}).entities[0].confidence == 0.25


def test_another_tools_confidence_source_and_key_are_passed_over():
    ada = {"type": "PER", "text": "Ada", "start": 0, "end": 3}
    record = one({"text": TEXT, "entities": [ada | {"confidence": 93, "source": ["wiki"], "key": "Q7"}]})
    assert (record.to_json()["entities"], record.problems) == ([ada], ())


def test_a_task_that_prodigy_rejected_teaches_nothing():
    record = one({"text": TEXT, "spans": [PRODIGY_ADA], "answer": "reject"})
    assert (record.entities, kinds(record)) == (None, ["unsupported"])
    assert one({"text": TEXT, "_view_id": "ner_manual", "answer": "accept"}).entities == ()


def test_label_studio_with_its_own_text_key():
    span = studio_span("a", 0, 9, "PER")
    span["value"]["text"] = "Ada Byron"
    tasks = [
        {"data": {"description": "Short.", "story": story}, "annotations": [{"result": result}]}
        for story, result in ((TEXT, [span]), ("Nothing.", []))
    ]
    assert [(r.text, r.entities) for r in rows_from(tasks)] == [(TEXT, (ADA,)), ("Nothing.", ())]


@pytest.mark.parametrize("address", ["/data/upload/3/notes.txt", "https://u:key@example.com/a.txt?key=1"])
def test_label_studio_with_only_the_address_of_its_text(address):
    span = studio_span("a", 0, 9, "PER")
    for row in (
        {"data": {"text": address}, "annotations": [{"result": [span]}]},
        {"text": address, "label": [span["value"]]},
    ):
        reason = one(row).reason
        assert ("the text is not in the file" in reason, "key" in reason) == (True, False)


def test_label_studio_csv(tmp_path):
    spans = json.dumps([{"start": 0, "end": 9, "text": "Ada Byron", "labels": ["PER"]}])
    with (tmp_path / "a.csv").open("w", newline="") as file:
        header = ["annotation_id", "id", "names", "lead_time", "text"]
        csv.writer(file).writerows(
            [header, [1, 1, spans, 2.5, TEXT], [2, 2, "", 1, "No."], ["", 3, "", "", "Later."]]
        )
    assert [record.entities for record in read(tmp_path / "a.csv")] == [(ADA,), (), None]


@pytest.mark.parametrize("layout", ["%s\n%s", "[%s,\n%s]", '{"classes": ["PER"], "annotations": [%s, %s]}'])
def test_spacys_pairs_in_any_layout(tmp_path, layout):
    pairs = (json.dumps([TEXT, {"entities": spans}]) for spans in ([[0, 9, "PER"]], []))
    (tmp_path / "a.json").write_text(layout % tuple(pairs))
    assert [record.entities for record in read(tmp_path / "a.json")] == [(ADA,), ()]


@pytest.mark.parametrize("name", ["a.txt", "a.pubtator", "a"])
def test_pubtator(tmp_path, name):
    lines = ["7|t|Ada Byron", "7|a|joined Acme", "7\t0\t9\tAda Byron\tPER\tD1", "7\t17\t21\tAcme\tORG"]
    (tmp_path / name).write_text("\n".join([*lines, "7\tCID\tD1\tD2", "", "8|t|No.", "8|a|", "9|t|Yes."]))
    first, *rest = read(tmp_path / name)
    assert (first.id, first.text, first.entities, kinds(first)) == ("7", TEXT, (ADA, ACME), ["unsupported"])
    assert [(record.id, record.entities) for record in rest] == [("8", ()), ("9", ())]


@pytest.mark.parametrize("gap", [" ", "\t", " -X- _ "])
def test_a_conll_label_with_a_space(tmp_path, gap):
    (tmp_path / "a.conll").write_text(f"chief{gap}B-Job Title\neconomist{gap}I-Job Title\nleft{gap}O\n")
    assert [r.entities for r in read(tmp_path / "a.conll")] == [
        (Mention("chief economist", 0, 15, "Job Title"),)
    ]


def test_a_result_reads_back_with_its_meta_and_problems():
    record = one(
        {"id": 7, "text": TEXT, "meta": {"a": 1, "b": 2}, "b": 3, "entities": [{"type": "P", "text": "?"}]}
    )
    assert (record.id, record.meta, kinds(record)) == ("7", {"a": 1, "meta.b": 2, "b": 3}, ["not-in-text"])
    assert one(json.loads(record.to_line())) == one(record) == record


@pytest.mark.parametrize(
    "columns",
    [
        "Ada B-PER\nByron I-PER\njoined O\nAcme B-ORG",
        "-DOCSTART- -X- O O\r\n\r\nAda NNP I-NP I-PER\r\nByron NNP I-NP I-PER\r\n"
        "joined VBD I-VP O\r\nAcme NNP I-NP I-ORG",
        "# a note\n1\tAda\tB-PER\t-\n2\tByron\tE-PER\t-\n3\tjoined\tO\t-\n4\tAcme\tS-ORG\t-\n\t\n",
        "\ufeffB-PER\tAda\nL-PER\tByron\nO\tjoined\nU-ORG\tAcme\n\n\n",
    ],
)
@pytest.mark.parametrize("name", ["a.conll", "a.txt", "a.tsv", "a.dev", "a"])
def test_conll_variants(tmp_path, columns, name):
    (tmp_path / name).write_bytes(columns.encode())
    assert [(record.text, record.entities) for record in read(tmp_path / name)] == [(TEXT, (ADA, ACME))]


@given(tags=st.lists(st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y", "E-X", "S-Y"]), min_size=1))
def test_tags_give_the_spans_that_seqeval_gives(tags):
    record = one({"tokens": ["w"] * len(tags), "ner_tags": tags})
    assert [(e.type, e.start // 2, e.end // 2) for e in record.entities] == get_entities(tags)


def test_a_broken_conll_line_costs_its_sentence_only(tmp_path):
    (tmp_path / "a.conll").write_text(
        "Ada B-PER\n\nBob B-PER\nleft\n\n#tag O\n李 B-PER\n\n李 B-PER\n来 O\n", "utf-8"
    )
    first, bad, *rest = read_rows(tmp_path / "a.conll")
    assert [first.text, *(record.text for record in rest)] == ["Ada", "#tag 李", "李来"]
    assert bad.where.endswith("a.conll:4")


@pytest.mark.parametrize(
    "prose",
    ["Plan B-side\n", "Ann O\nBob O\n", "Vitamin B-12\nType O\n", "Go O\nE-mail me\nI-beams hold it up.\n"],
)
def test_prose_is_never_conll(tmp_path, prose):
    (tmp_path / "a.txt").write_text(prose)
    assert [record.text for record in read(tmp_path / "a.txt")] == [prose]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_brat(tmp_path, line_end):
    (tmp_path / "a.txt").write_text(TEXT)
    lines = [
        *("T1\tPER 0 3;4 9\tAda Byron", "T2\tSpan 17 21\tAcme", "A1\tSpanOnly T2", "T3\tHire 10 16\tjoined"),
        *("R1\tworks Arg1:T1 Arg2:T2", "E1\tHire:T3 who:T1 who2:T2 cause:E2", "M1\tNegation E1"),
        *("A2\tTense E1 past", "#1\tAnnotatorNotes T1\tsure", "*\tEquiv T1 T2", "R2\tworks Arg1:T1 Arg2:T9"),
    ]
    (tmp_path / "a.ann").write_bytes(line_end.join(lines).encode())
    [record] = read(tmp_path)
    arguments = Argument("who", ADA), Argument("who", BARE_ACME)
    assert (record.entities, record.relations) == ((ADA,), (RelationMention("works", ADA, BARE_ACME),))
    assert record.events == (EventMention("Hire", JOINED, arguments, {"Negation": True, "Tense": "past"}),)
    assert sorted(kinds(record)) == ["bad-label", "unsupported", "unsupported"]
    assert list(read(tmp_path / "a.ann")) == [record]


def test_docbin(tmp_path):
    spacy = pytest.importorskip("spacy")
    vocab = spacy.vocab.Vocab()
    tagged = spacy.tokens.Doc(vocab, TOKENS, [True] * 3 + [False], ents=["B-PER", "I-PER", "O", "B-ORG"])
    spacy.tokens.DocBin(docs=[tagged, spacy.tokens.Doc(vocab, ["Hi"])]).to_disk(tmp_path / "a.spacy")
    assert [(r.text, r.entities) for r in read(tmp_path / "a.spacy")] == [(TEXT, (ADA, ACME)), ("Hi ", None)]
