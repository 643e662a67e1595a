import json
from random import Random

import numpy as np
import pytest

from code4uie import InputError, Record, job_status
from code4uie.api.evaluate import compare
from code4uie.records import Mention
from jobs import documents, find_names


def run(found, kind="entities"):
    """For each document, which of its two names were found."""
    names = Mention("Ada", 0, 3, "PER"), Mention("Bo", 8, 10, "PER")
    return [Record(f"d{n}", f"Ada met Bo {n}", **{kind: names[:count]}) for n, count in enumerate(found)]


def test_the_interval_is_that_of_resampling_documents_in_pairs():
    random = Random(0)
    a = [random.randint(0, 2) for _ in range(300)]
    b = [min(2, count + (random.random() < 0.1)) for count in a]
    gold = run([2] * 300)
    found = compare(run(a), run(b), gold)
    draws = np.random.default_rng(1).integers(300, size=(5_000, 300))
    right_a, right_b = (np.array(counts)[draws].sum(axis=1) for counts in (a, b))
    gains = 200 * right_b / (right_b + 600) - 200 * right_a / (right_a + 600)
    gain, *interval = found.differences["overall"]
    assert interval == pytest.approx(np.percentile(gains, [2.5, 97.5]), abs=0.15)
    assert gain == pytest.approx(found.evaluations[1].overall.f1 - found.evaluations[0].overall.f1)
    assert [(change.id, change.gain) for change in found.changed] == [
        (f"d{n}", 1) for n in range(300) if a[n] != b[n]
    ]
    assert compare(run(a)[::-1], run(b), iter(gold[::-1])).differences == found.differences
    assert compare(run(a), run(a), gold).differences["overall"] == (0, 0, 0)


def test_with_no_gold_runs_agree_on_the_documents_that_both_have():
    found = compare(run([2, 2, 0]), run([2, 1, 0, 2]))
    assert found.agreement["overall"] == pytest.approx(100 * 6 / 7)
    assert (found.shared, found.unshared, found.costs, found.differences) == (3, (0, 1), (None, None), None)
    assert [(c.id, c.only_a, c.only_b) for c in found.changed] == [("d1", ('PER "Bo"',), ())]
    assert compare(run([0]), run([0])).agreement["overall"] == 100


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ([Record("d0", "Ada met Bo 0")], "run B holds no results"),
        ([], "run B holds no results"),
        (run([0], "relations"), "no kind of label in common"),
        (run([1, 1])[1:], "no document in common"),
        ([Record("d0", "Other words", entities=())], "one text in run B and another in run A"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        compare(run([1]), other)


def test_two_jobs_are_compared_with_their_costs(job):
    job.given(documents(20))
    a, b = job.folder / "a.jsonl", job.folder / "b.jsonl"
    for job.output, job.server.answer, price in ((a, lambda _: "[]", "1,1"), (b, find_names, "20,20")):
        assert job.run("--price", price).status == 0
    (gold := job.folder / "gold.jsonl").write_bytes(b.read_bytes())
    found = json.loads(job.cli("evaluate", a, b, "--gold", gold, "--json").out)
    assert found["difference"]["entities"] == {"f1": 100, "low": 100, "high": 100}
    assert 0 < found["a"]["cost"]["dollars"] < found["b"]["cost"]["dollars"] == job_status(b).spent.cost
    assert len(found["changed"]) == 20
    shown = job.cli("evaluate", a, b, "--gold", gold).out
    for part in ("B is better", "for 20 calls", "20 of the 20 documents", ": 2 fewer", "and 10 more"):
        assert part in shown
    shown = job.cli("evaluate", b, gold).out
    assert "cost unknown" in shown
    assert ["overall", "100.0"] in map(str.split, shown.splitlines())
    alone = job.cli("evaluate", a)
    assert (alone.status, "--gold" in alone.err) == (2, True)
