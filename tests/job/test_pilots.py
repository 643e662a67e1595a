"""A pilot on a random sample, and the full run after it."""

import re
import subprocess

from jobs import documents


def test_a_sample_is_spread_repeats_and_is_not_paid_for_again(job):
    job.given(documents(300))
    outcome = job.run("--sample", 20, "--price", "1,5")
    drawn = set(job.results())
    assert (outcome.status, len(drawn), job.paid) == (0, 20, 20)
    assert max(int(id_[1:]) for id_ in drawn) > 150
    forecast = dict(re.findall(r"^([a-z ]+): +\$?([\d,.]+)", outcome.err, re.MULTILINE))
    pilot_tokens = job.server.stats.input_tokens

    job.given(reversed(documents(300)))
    assert job.run("--sample", 30).status == 0
    assert (drawn < set(job.results()), job.paid) == (True, 30)
    assert (job.run().status, len(job.results()), job.paid) == (0, 300, 300)
    assert (forecast["documents"], forecast["calls"]) == ("280", "280")
    rest = job.server.stats.input_tokens - pilot_tokens
    assert 0.95 < int(forecast["input tokens"].replace(",", "")) / rest < 1.05


def test_a_sample_prunes_nothing(job):
    job.run()
    assert (job.run("--sample", 2, "--prune").status, len(job.results())) == (0, 5)


def test_a_stream_cannot_be_sampled(job):
    job.input = "-"
    running = job.start("--sample", 2, stdin=subprocess.PIPE)
    assert "For a stream, give a limit" in running.communicate("Ada1 left.\n")[1]
    assert (running.returncode, job.paid) == (2, 0)
