"""Each real corpus reads with the counts that its README gives."""

from collections import Counter

import pytest

from code4uie.read import read, read_rows

# Path: documents, entities, relations, events, arguments, and problems by kind. None is "not labelled".
COUNTS = {
    "conll03/eng.train.gz": (14041, 23499, None, None, 0, {}),
    "conll03/eng.testa": (3250, 5942, None, None, 0, {}),
    "conll03/eng.testb": (3453, 5648, None, None, 0, {}),
    "conll04/conll04_train.json": (922, 3377, 1283, None, 0, {}),
    "conll04/conll04_dev.json": (231, 893, 343, None, 0, {}),
    "conll04/conll04_test.json": (288, 1079, 422, None, 0, {}),
    "ade/ade_split_0_train.json.gz": (3845, 9769, 6155, None, 0, {}),
    "ade/ade_split_0_test.json": (427, 1070, 666, None, 0, {}),
    "nyt/*_triples.json.gz": (5000 + 5000, None, 7985 + 8120, None, 0, {}),
    # One trigger is nowhere near its offsets, and takes its one argument with it.
    "casie/annotation": (1000, None, None, 8485 - 1, 22701 - 1, {"repaired": 1096, "bad-label": 1}),
    "casie-textee/dev.json.gz": (218, 3175, None, 1221, 3175, {}),
    "casie-textee/test.json.gz": (218, 3531, None, 1268, 3531, {}),
    "scierc/train.json": (350, 5598, 3219, None, 0, {"unsupported": 328}),
    "scierc/dev.json": (50, 811, 455, None, 0, {"unsupported": 45}),
    "genia/dev.jsonlines": (1765, 4714, None, None, 0, {}),
    "phee/eeqa/train.json.gz": (2898, None, None, 3006, 15320, {}),
    "phee/eeqa/dev.json": (961, None, None, 1003, 5220, {}),
    "phee/json/train.json.gz": (2898, None, None, 3006, 15320, {"unsupported": 379}),
    "phee/json/dev.json": (961, None, None, 1003, 5220, {"unsupported": 123}),
    "wikievents/dev.jsonl": (20, 2256, 0, 345, 428, {}),
    "wikievents/test.jsonl": (20, 2673, 0, 365, 566, {}),
    "wnut17/wnut17train.conll": (3394, 1975, None, None, 0, {}),
    "wnut17/emerging.dev.conll": (1009, 836, None, None, 0, {}),
    "wnut17/emerging.test.annotated": (1287, 1079, None, None, 0, {}),
    "crossner/ai": (100 + 350 + 431, 532 + 1549 + 1809, None, None, 0, {}),
    "weibo": (1350 + 270 + 270, 1895 + 389 + 418, None, None, 0, {}),
    "uner-pt/*.iob2*": (7018 + 1172 + 1167, 8101 + 1401 + 1215, None, None, 0, {}),
    "uie-format/conll03": (3250 + 3453, 5942 + 5648, 0, 0, 0, {}),
    "uie-format/conll04": (922 + 231 + 288, 3377 + 893 + 1079, 1283 + 343 + 422, 0, 0, {}),
    "uie-format/scierc": (1861 + 275, 5598 + 811, 3219 + 455, 0, 0, {}),
    "uie-format/casie": (1778, 2788, 0, 1115, 2669, {}),
    "instructuie-format/conll04/train.json": (922, None, 1283, None, 0, {"repaired": 4}),
    # Two ends point into a longer word, and their string occurs twice more.
    "instructuie-format/conll04/dev.json": (231, None, 343 - 2, None, 0, {"bad-label": 2}),
    "instructuie-format/conll04/test.json": (288, None, 422, None, 0, {}),
    "instructuie-format/ncbi/[dt]*": (5432 + 923 + 940, 5136 + 785 + 957, None, None, 0, {}),
    "instructuie-format/nyt11/[dt]*": (149 + 369, None, 327 + 370, None, 0, {}),
    # The README's spans include the triggers: 185 here, and 63 in PHEE.
    "brat/bionlp11-ge": (20, 520 - 185, 0, 244, 217, {"unsupported": 114}),
    "brat/bionlp11-rel": (20, 452, 44, 0, 0, {"unsupported": 13}),
    "brat/phee": (50, 324 - 63, 6 - 1, 63, 35, {"unsupported": 2}),
    # Fifteen spans take in a space at one end.
    "doccano/restaurant-reviews.jsonl": (10, 790, None, None, 0, {"repaired": 15}),
    "doccano/official-sequence_labeling.jsonl": (3, 4, None, None, 0, {}),
    "doccano/official-relation_extraction.jsonl": (1, 4, 3, 0, 0, {}),
    "label-studio/relations.json": (100, 239, 152 + 1, 0, 0, {}),  # One arrow has two labels.
    "label-studio/ner.conll": (100, 172, None, None, 0, {}),
}


def total(records, kind):
    lists = [getattr(record, kind) for record in records]
    return None if all(items is None for items in lists) else sum(map(len, lists))


@pytest.mark.parametrize("path", COUNTS)
def test_counts(data, path):
    records = list(read(data / path))
    assert (
        len(records),
        *(total(records, kind) for kind in ("entities", "relations", "events")),
        sum(len(event.arguments) for record in records for event in record.events or ()),
        Counter(problem.kind for record in records for problem in record.problems),
    ) == COUNTS[path]
    assert all(record.text[m.start : m.end] == m.text for record in records for m in record.mentions())


@pytest.mark.parametrize("path", [path for path, counts in COUNTS.items() if counts[0] < 500])
def test_without_labels_the_documents_are_the_same(data, path):
    bare = list(read_rows(data / path, labels=False))
    assert [(r.id, r.text, r.meta) for r in bare] == [(r.id, r.text, r.meta) for r in read(data / path)]
    assert not any(record.labelled or record.problems for record in bare)
    assert {key for record in bare for key in record.meta} <= {"doc_id", "lang"}


def test_both_forms_of_phee_have_the_same_roles(data):
    def roles(form):
        records = read(data / "phee" / form / "dev.json")
        return Counter((r.id, e.type, a.role) for r in records for e in r.events for a in e.arguments)

    assert roles("json") == roles("eeqa")


def test_weibo_has_neither_spaces_nor_position_numbers(data):
    path = data / "weibo/weiboNER_2nd_conll.test"
    first = path.read_text(encoding="utf-8").split("\n\n")[0]
    assert next(read(path)).text == "".join(line[0] for line in first.splitlines())


def test_prose_is_read_as_stored(data):
    records = list(read([data / "raw", data / "casie/source"]))
    assert len(records) == 1002
    for record in records:
        with open(record.id, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
            assert (record.text, record.labelled) == (file.read(), ())
