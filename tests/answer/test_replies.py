"""Only a real answer counts as one."""

import time
from collections import Counter

import pytest

from code4uie.testing import Ending, Fault, Raw
from jobs import documents, find_names

CUT = 'result = [Person("Ada2"), '
NO_ANSWERS = [
    "",
    " \n",
    "<think>Ada2 is a person.</think>",
    *(Ending(CUT, reason) for reason in ("abort", "error", None, "insufficient_system_resource")),
    Ending(CUT, "content_filter: RECITATION"),
    Ending('person1 = Person("Ada2")\n', "abort"),
]
BLOCKS = [Fault(403), Fault(404), Raw("<html>Blocked by policy</html>")]


def for_ada2(reply):
    return lambda request: reply if "Ada2" in request.question else find_names(request)


def problems(job, document_id):
    return [(p["kind"], p["start"], p["end"]) for p in job.results()[document_id]["problems"]]


@pytest.mark.parametrize("flags", [(), ("--batch-api",)], ids=["online", "batch"])
@pytest.mark.parametrize("reply", NO_ANSWERS, ids=repr)
def test_an_empty_or_interrupted_reply_is_asked_again_and_never_kept(job, reply, flags):
    job.server.answer = for_ada2(reply)
    assert (job.run(*flags).status, job.paid, list(job.status()["failures"])) == (1, 4 + 3, ["d2"])
    assert "d2" not in job.results()
    job.server.answer = find_names
    assert (job.run(*flags).status, job.paid, job.names("d2")) == (0, 8, ["Ada2", "Bo2"])


def test_a_passing_empty_reply_costs_one_more_call(job):
    asked = Counter()

    def answer(request):
        asked[request.question] += 1
        return "" if asked[request.question] == 1 else find_names(request)

    job.server.answer = answer
    assert (job.run().status, job.paid, job.names("d4")) == (0, 10, ["Ada4", "Bo4"])


def test_a_visibly_whole_answer_needs_no_known_ending(job):
    job.server.answer = lambda request: Ending(find_names(request), None)
    assert (job.run().status, job.paid, problems(job, "d2")) == (0, 5, [])


def test_a_reply_that_stays_cut_off_keeps_its_items_but_is_not_final(job):
    job.server.answer = for_ada2(Ending(CUT, "model_length"))
    assert (job.run().status, job.names("d2"), problems(job, "d2")) == (1, ["Ada2"], [("cut-off", 0, 19)])
    job.server.answer = find_names
    assert (job.run().status, job.names("d2")) == (0, ["Ada2", "Bo2"])


@pytest.mark.parametrize("good_before", [0, 20])
def test_a_document_full_of_refusals_stops_nothing(job, good_before):
    long = {"id": "long", "text": " ".join(f"Ada2 swore {n} times." for n in range(60))}
    rows = documents(150)[30:]
    job.given([*rows[:good_before], long, *rows[good_before:]])
    job.server.answer = for_ada2(Ending("", "content_filter"))
    assert (job.run().status, len(job.results()), len(problems(job, "long"))) == (1, 121, 60)


def test_a_reply_that_ends_normally_keeps_its_readable_items(job):
    job.server.answer = for_ada2('result = [Person("Ada2"), Person("Bo2" oops]')
    assert [job.run().status, job.run().status, job.paid] == [0, 0, 5]
    assert (job.names("d2"), problems(job, "d2")) == (["Ada2"], [("unreadable", 0, 19)])


@pytest.mark.parametrize("flags", [(), ("--batch-api",), ("--stages", 2)], ids=str)
def test_a_reply_with_nothing_readable_exits_1_and_the_next_run_asks_again(job, flags):
    job.server.answer = for_ada2("I would rather chat.")
    assert (job.run(*flags).status, problems(job, "d2")) == (1, [("unreadable", 0, 19)])
    assert (job.status()["first_unanswered"], sum("Ada2" in r.question for r in job.server.requests)) == (
        ["d2"],
        1,
    )
    job.server.answer = find_names
    assert (job.run(*flags).status, job.names("d2"), problems(job, "d2")) == (0, ["Ada2", "Bo2"], [])


@pytest.mark.parametrize("flags", [(), ("--batch-api",), ("--stages", 2)], ids=str)
@pytest.mark.parametrize(
    "refusal", [Ending("", "content_filter"), Fault(400, code="content_filter")], ids=str
)
def test_a_refusal_is_a_problem_on_its_sentence_and_is_asked_once(job, refusal, flags):
    job.given([{"id": "long", "text": "Ada1 came. Ada2 swore. Ada3 left."}])
    job.server.answer, flags = for_ada2(refusal), (*flags, "--split", "sentence")
    assert [job.run(*flags).status, job.run(*flags).status] == [1, 1]
    job.output.unlink()
    assert job.run(*flags).status == 1
    assert (job.names("long"), problems(job, "long")) == (["Ada1", "Ada3"], [("declined", 11, 22)])
    assert sum("Ada2" in request.question for request in job.server.requests) == 1


def test_a_persons_edit_answers_a_refused_sentence(job):
    job.server.answer = for_ada2(Ending("", "content_filter"))
    job.run()
    job.output.write_text(job.output.read_text().replace('"entities":[]', '"entities": []'))
    assert (job.run().status, job.paid) == (0, 5)


@pytest.mark.parametrize("first", [0, 2], ids=["among others", "first"])
@pytest.mark.parametrize("block", BLOCKS, ids=["403", "404", "page"])
def test_a_document_that_a_gateway_blocks_fails_alone(job, block, first):
    job.given(documents(5)[first:])
    job.server.answer = for_ada2(block)
    outcome = job.run()
    assert (outcome.status, list(job.status()["failures"]), len(job.results())) == (1, ["d2"], 4 - first)
    assert "key" not in outcome.err


@pytest.mark.parametrize("block", BLOCKS, ids=["403", "404", "page"])
def test_an_endpoint_that_rejects_everything_stops_the_job_soon(job, block):
    job.server.answer = lambda request: block
    outcome = job.run()
    assert (outcome.status, job.status()["failed"], "every call is rejected" in outcome.err) == (3, 0, True)


def test_a_second_of_404s_is_waited_out(job):
    began = []

    def answer(request):
        began.extend([time.monotonic()] * (job.paid >= 30 and not began))
        return Fault(404) if began and time.monotonic() < began[0] + 1 else find_names(request)

    job.given(documents(200))
    job.server.answer, job.server.latency = answer, 0.01
    assert (job.run().status, len(job.results())) == (0, 200)
