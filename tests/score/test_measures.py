import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics

from code4uie import Files, InputError, Record, evaluate
from code4uie.records import Argument, EventMention, Mention, RelationMention

TEXT = "The boss of Acme hired Ada."
BOSS, ACME, ADA = (
    Mention("The boss of Acme", 0, 16, "PER"),
    Mention("Acme", 12, 16, "ORG"),
    Mention("Ada", 23, 26, "PER"),
)
TAGS = st.sampled_from(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])


def hire(*arguments):
    event = EventMention(
        "Hire", Mention("hired", 17, 22), tuple(Argument(*argument) for argument in arguments)
    )
    return [Record("a", TEXT, events=(event,))]


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=2, max_size=8), min_size=1, max_size=5))
def test_entity_scores_equal_seqevals(tmp_path_factory, sentences):
    sentences = [[("B-PER", "B-PER"), ("O", "O")], *sentences]
    folder, sides = tmp_path_factory.mktemp("conll"), []
    for side in (0, 1):
        sides.append([[tags[side] for tags in sentence] for sentence in sentences])
        lines = (
            "".join(f"w{n}x{at} {tag}\n" for at, tag in enumerate(tags)) for n, tags in enumerate(sides[-1])
        )
        (folder / f"{side}.conll").write_text("\n".join(lines))
    ours = evaluate(Files(folder / "1.conll"), folder / "0.conll").overall
    theirs = [
        100 * measure(*sides) for measure in (metrics.precision_score, metrics.recall_score, metrics.f1_score)
    ]
    assert [ours.precision, ours.recall, ours.f1] == pytest.approx(theirs)


def test_a_relation_needs_its_direction_and_the_end_types_that_the_gold_has():
    def f1(given, right):
        results, gold = (
            [Record("a", TEXT, relations=(RelationMention("R", *ends),))] for ends in (given, right)
        )
        return evaluate(results, gold).overall.f1

    mistyped, untyped = Mention("Acme", 12, 16, "PER"), (Mention("Ada", 23, 26), Mention("Acme", 12, 16))
    assert [f1((ADA, ACME), (ADA, ACME)), f1((ACME, ADA), (ADA, ACME)), f1((ADA, mistyped), (ADA, ACME))] == [
        100,
        0,
        0,
    ]
    assert f1((ADA, mistyped), untyped) == 100


def test_events_are_scored_by_trigger_and_by_argument():
    scores = evaluate(hire(("Boss", ADA), ("employee", ADA)), hire(("Boss", BOSS), ("Employee", ADA)))
    assert {name: score.f1 for name, score in scores.measures.items()} == {
        "triggers": 100,
        "arguments": 50,
        "events": 0,
    }
    assert {role: score.f1 for role, score in scores.by_type["arguments"].items()} == {
        "Boss": 0,
        "Employee": 100,
    }
    assert scores.overall.f1 == 50


def test_the_gold_decides_whether_arguments_count():
    gold = hire(("Boss", BOSS), ("Employee", ADA))
    assert [round(evaluate(hire(*found), gold).overall.f1, 1) for found in ([], [("Boss", BOSS)])] == [
        0,
        66.7,
    ]
    assert evaluate(hire(("Boss", BOSS)), hire()).overall.f1 == 100
    assert evaluate(hire(), gold, task="ed").overall.f1 == 100


def test_head_f1_needs_only_the_head_word():
    gold = hire(("Boss", BOSS))
    assert evaluate(hire(("Boss", Mention("boss", 4, 8))), gold, task="eae", heads="rule").overall.f1 == 100
    assert evaluate(hire(("Boss", ACME)), gold, task="eae", heads="rule").overall.f1 == 0


def test_a_gold_document_with_no_result_is_missed(job):
    gold = [Record("a", TEXT, entities=(ADA,)), Record("b", TEXT + "!", entities=(ADA,))]
    (file := job.folder / "gold.jsonl").write_bytes(b"".join(record.to_line() for record in gold))
    job.output.write_bytes(gold[0].to_line())
    scores = json.loads(job.cli("evaluate", job.output, "--gold", file, "--json").out)
    assert (scores["precision"], scores["recall"], round(scores["f1"], 1), scores["missing"]) == (
        100,
        50,
        66.7,
        1,
    )
    assert ["PER", "100.0", "50.0", "66.7", "1", "2"] in map(
        str.split, job.cli("evaluate", job.output, "--gold", file).out.splitlines()
    )


def test_documents_match_by_text_where_ids_differ_and_never_across_texts():
    gold = [Record("a", TEXT, entities=(ADA,))]
    assert evaluate([Record("other", TEXT, entities=(ADA,))], gold).overall.f1 == 100
    with pytest.raises(InputError, match="another in the gold"):
        evaluate([Record("a", "Other words.", entities=())], gold)


def test_a_job_is_scored_by_its_own_task_and_its_schemas_spellings(job):
    event = {"type": "Life:Die", "trigger": "died", "arguments": {"Victim": "Ada"}}
    job.given([{"text": "Ada died.", "events": [event]}, {"text": "Bo slept."}])
    job.server.answer = lambda request: 'Die("died")' if "died" in request.question else "None"
    scores = {}
    for task, status in (("ed", 0), ("ee", 0), ("eae", 1)):
        job.output = job.folder / f"{task}.jsonl"
        assert job.run("--schema", "ace05", "--task", task, "--stages", 1).status == status
        scores[task] = evaluate(job.output, job.input).overall.f1
    assert scores == {"ed": 100, "ee": 0, "eae": 0}
