"""A result stays until its successor exists, and belongs to one input and one endpoint."""

import json
import random
import time
from pathlib import Path

import pytest

from code4uie import Extractor
from code4uie.call.model import Reply, Usage
from code4uie.testing import Ending, Fault, Simulator
from jobs import documents, find_names, wait_until, write_lines


def displaced(job):
    return [json.loads(line) for line in (job.folder / "results.jsonl.job/displaced.jsonl").open()]


def use_file(job, name, content):
    job.input = job.folder / name
    job.input.write_text(content)


def test_another_files_id_is_a_duplicate(job):
    use_file(job, "jan.csv", "id,text\n1,Ada1 came.\n2,Ada2 came.\n")
    job.run()
    use_file(job, "feb.csv", "id,text\n1,Bo1 came.\n2,Ada2 came.\n3,Bo3 came.\n")
    outcome = job.run()
    assert (outcome.status, [job.names(name) for name in "123"]) == (1, [["Ada1"], ["Ada2"], ["Bo3"]])
    assert "duplicate id '1': its result came from jan.csv" in outcome.err
    outcome = job.run("--prune")
    assert (outcome.status, job.names("1"), displaced(job)[0]["text"]) == (0, ["Bo1"], "Ada1 came.")
    assert "1 replaced" in outcome.err


def test_rows_with_no_id_and_one_text_in_two_files_are_two_results(job):
    for _ in range(2):
        for month in ("jan", "feb"):
            use_file(job, f"{month}.csv", f"month,text\n{month},Ada1 came.\n")
            assert job.run().status == 0
    assert (sorted(row["meta"]["month"] for row in job.results().values()), job.paid) == (["feb", "jan"], 1)


def test_a_renamed_input_can_then_be_edited(job):
    job.run()
    job.input = job.input.rename(job.folder / "renamed.jsonl")
    job.run()
    job.given([{"id": "d0", "text": "Cy1 came."}, *documents(5)[1:]])
    assert (job.run().status, job.names("d0"), job.status()["replaced"]) == (0, ["Cy1"], 1)


def test_an_export_beside_the_input_replaces_nothing(job):
    job.input, job.output = job.folder / "d", job.folder / "d/r.jsonl"
    job.input.mkdir()
    write_lines(job.input / "news.jsonl", documents(5))
    job.run()
    before = job.output.read_bytes()
    job.cli("convert", job.output, "-o", job.input / "entities.csv")
    job.cli("view", job.output)
    assert (job.run().status, job.output.read_bytes(), job.paid) == (0, before, 5)


@pytest.mark.parametrize(
    ("fault", "status"), [(Fault(401), 3), (Fault(400), 1), ("", 1), ("Sorry?", 1)], ids=str
)
def test_an_old_result_stays_until_its_new_one_exists(job, fault, status):
    job.run()
    before = job.results()
    job.given([{**row, "text": f"Cy9 saw {row['text']}"} for row in documents(5)])
    job.server.answer = lambda request: fault
    assert [job.run().status, job.run().status, job.results()] == [status, status, before]
    job.server.answer = find_names
    outcome = job.run()
    assert (outcome.status, job.names("d3"), "5 replaced" in outcome.err) == (0, ["Cy9", "Ada3", "Bo3"], True)


@pytest.mark.parametrize("edited", [0, 1])
def test_results_saved_from_an_editor_in_mid_run_are_all_there_at_its_end(job, edited):
    job.run("--limit", edited or 2)
    job.given([*[{"id": "d0", "text": "Cy1 came."}] * edited, *documents(120)[edited:]])
    buffer = job.output.read_bytes()

    def answer(request):
        if job.paid == 60:
            (job.folder / "saved").write_bytes(buffer)
            (job.folder / "saved").replace(job.output)
        return find_names(request)

    job.server.answer = answer
    assert (job.run("--concurrency", 4).status, len(job.results()), job.paid) == (0, 120, 120 + edited)


def test_an_older_result_that_an_editor_puts_back_is_not_taken_for_the_current_one(job):
    job.run()
    buffer = job.output.read_bytes()
    job.given([{"id": "d0", "text": "Cy1 came."}, *documents(5)[1:]])
    job.run()
    job.output.write_bytes(buffer)
    assert (job.run().status, job.names("d0"), job.paid) == (0, ["Cy1"], 6)


def test_a_file_has_one_result_however_its_path_is_typed(job, monkeypatch):
    monkeypatch.chdir(job.folder)
    Path("notes").mkdir()
    for number, spelling in enumerate(["notes", "./notes", job.folder / "notes", "notes/../notes/a.txt"]):
        Path("notes/a.txt").write_text(f"Ada{number // 2} came.")
        job.input = spelling
        assert (job.run().status, list(job.results())) == (0, ["notes/a.txt"])
    assert (job.names("notes/a.txt"), job.paid) == (["Ada1"], 2)


def test_results_that_the_input_no_longer_has_are_counted_and_can_be_pruned(job):
    job.given([{"text": "Ada1 cmae."}, {"text": "Bo2 left."}])
    job.run()
    job.given([{"text": "Ada1 came."}, {"text": "Bo2 left."}])
    assert "1 no longer in the input" in job.run().err
    assert (job.run("--prune", "--limit", 1).status, len(job.results())) == (0, 3)
    assert "1 pruned" in job.run("--prune").err
    assert sorted(row["text"] for row in job.results().values()) == ["Ada1 came.", "Bo2 left."]
    assert ([row["text"] for row in displaced(job)], job.paid) == (["Ada1 cmae."], 3)


def test_the_result_of_a_row_that_cannot_be_read_is_not_pruned(job):
    job.run()
    job.input.write_text(job.input.read_text().replace('"d1"', "d1"))
    assert (job.run("--prune").status, len(job.results())) == (1, 5)


def test_corrections_stay_when_only_the_other_columns_change(job):
    use_file(job, "notes.csv", "id,text\na,Ada1 came.\nb,Bo2 came.\n")
    job.run()
    job.output.write_text(job.output.read_text().replace("PER", "ORG"))
    for header, cell in (("checked", ""), ("checked", "yes")):
        use_file(job, "notes.csv", f"id,text,{header}\na,Ada1 came.,{cell}\nb,Bo2 came.,{cell}\n")
        assert job.run().status == 0
    row = job.results()["a"]
    assert (row["entities"][0]["type"], row["meta"], job.paid) == ("ORG", {"checked": "yes"}, 2)


@pytest.mark.parametrize("moves_first", [False, True])
def test_a_new_job_takes_no_other_endpoints_replies(job, moves_first):
    with Simulator(answer=lambda request: "result = []") as rehearsal:
        job.run("--base-url", rehearsal.url)
    if moves_first:
        job.run()
    job.output.unlink()
    assert "calls:         5\n" in job.run("--dry-run").out
    assert (job.run().status, job.names("d1"), job.status()["spent"]["calls"] >= 5) == (
        0,
        ["Ada1", "Bo1"],
        True,
    )
    assert job.paid == 5


def test_a_running_job_moves_to_a_new_url_with_its_replies(job):
    job.given([{"id": "long", "text": "Ada1 came. Ada2 left."}])
    with Simulator(answer=lambda r: Fault(401) if "Ada2" in r.question else find_names(r)) as first:
        assert job.run("--base-url", first.url).status == 3
    assert (job.run().status, job.names("long"), job.paid) == (0, ["Ada1", "Ada2"], 1)


class Says:
    def __init__(self, name):
        self.name, self.calls = name, 0

    async def complete(self, prompt):
        self.calls += 1
        return Reply(f"result = [Person({self.name!r})]", Usage(1, 1))


def test_objects_of_one_class_share_replies_only_if_they_are_configured_alike(job):
    found = []
    for model in (Says("Ada0"), Says("Bo0"), Says("Bo0")):
        job.output.unlink(missing_ok=True)
        Extractor("conll03", model=model).run(documents(1), job.output)
        found.append((job.names("d0"), model.calls))
    assert found == [(["Ada0"], 1), (["Bo0"], 1), (["Bo0"], 0)]


def test_a_dry_run_says_what_the_run_would_do(job):
    def calls(*flags):
        return job.run("--dry-run", "--split", "sentence", *flags).out.partition("calls:")[2].split()[0]

    job.run("--split", "sentence")
    refused = job.run("--dry-run", "--model", "openai:other", "--schema", "ace04")
    assert (refused.status, "Changed: model" in refused.err) == (2, True)
    job.given([{"id": "d0", "text": "Ada0 met Bo0 today. Cy1 came too."}, *documents(5)[1:]])
    assert calls() == "1"
    job.output.unlink()
    assert (calls(), calls("--model", "openai:other"), job.output.exists()) == ("1", "6", False)


@pytest.mark.parametrize("seed", range(3))
def test_exit_0_means_one_current_answer_each_and_no_good_result_is_lost(job, seed):
    """Bad replies, edits, reruns and kills, in a seeded random order."""
    chance = random.Random(seed)
    bad = [
        "",
        "Sorry?",
        Fault(500),
        Fault(400),
        Fault.dropped(),
        Ending('result = [Person("No1"), ', "abort"),
    ]
    share_bad, versions = 0, {}

    def text():
        return " ".join(f"Ada{chance.randrange(500)} came." for _ in range(chance.randint(1, 3)))

    def real_answers():
        rows = job.results().values() if job.output.exists() else ()
        return {
            row["id"]: row["text"]
            for row in rows
            if not row["problems"] and [e["text"] for e in row["entities"]] == row["text"].split()[::2]
        }

    job.server.answer = lambda r: chance.choice(bad) if chance.random() < share_bad else find_names(r)
    texts = {f"d{number}": text() for number in range(12)}
    for step in [*chance.choices(["run", "run", "kill", "bad key"], k=7), "last"]:
        texts |= {f"d{chance.randrange(20)}": text() for _ in range(chance.randrange(5))}
        job.given({"id": name, "text": text, "step": chance.randrange(2)} for name, text in texts.items())
        for name, current in texts.items():
            versions.setdefault(name, []).append(current)
        share_bad, before = chance.choice([0, 0.3]) * (step != "last"), real_answers()
        job.server.api_key = "another" if step == "bad key" else None
        if step == "kill":
            process, target = job.start(), job.paid + chance.randint(1, 4)
            wait_until(lambda p=process, target=target: job.paid >= target or p.poll() is not None)
            time.sleep(chance.random() * 0.004)
            process.kill()
            process.communicate()
            status = process.returncode
        else:
            status = job.run().status
        after = real_answers()
        assert status != 0 or after == texts
        assert all(
            after.get(name) in versions[name][versions[name].index(old) :] for name, old in before.items()
        )
    assert status == 0
