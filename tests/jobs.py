"""What the tests of jobs share: a small schema, a simulated model, and a job to run through the CLI."""

import json
import re
import subprocess
import sys
import time
from typing import Literal, NamedTuple

from code4uie import Entity, Event, Extractor, Relation, role
from code4uie.call.model import Reply, Usage
from code4uie.cli import main


class Person(Entity):
    """A named human being."""


class Company(Entity, label="ORG"):
    """A named business."""


class WorkFor(Relation, label="works-for"):
    """head is employed by tail."""

    head: Person
    tail: Company


class Hire(Event):
    """Someone starts a job."""

    employee: list[Person]
    employer: list[Company | Person] = role("New-Employer")
    negated: bool = False
    tense: Literal["past", "future"] = "past"


SCHEMA = [Person, Company, WorkFor, Hire]


class Scripted:
    """A model that gives each of its replies in turn, and then the last one again."""

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    async def complete(self, prompt):
        self.prompts.append(prompt)
        reply = self.replies.pop(0) if self.replies[1:] else self.replies[0]
        return reply if isinstance(reply, Reply) else Reply(reply, Usage(1, 1))


def answered(text, *replies, schema=SCHEMA, **options):
    return Extractor(schema, model=Scripted(*replies), **options).extract(text)


def spans(mentions):
    return [(mention.text, mention.start) for mention in mentions]


def kinds(record):
    return [problem.kind for problem in record.problems]


def find_names(request):
    """Takes every word like `Ada7` for a person."""
    names = re.findall(r"\b[A-Z][a-z]+\d+", request.question)
    if "import <" in request.text:
        return f"from Entity import {'Person' if names else None}"
    return f"result = [{', '.join(f'Person({name!r})' for name in names)}]"


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def documents(count):
    return [{"id": f"d{number}", "text": f"Ada{number} met Bo{number} today."} for number in range(count)]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Job:
    def __init__(self, folder, server, capture):
        self.folder, self.server, self._capture = folder, server, capture
        self.input, self.output = folder / "input.jsonl", folder / "results.jsonl"
        self.model = "openai:simulated"
        self.given(documents(5))

    def given(self, rows):
        write_lines(self.input, rows)

    def arguments(self, *flags):
        model = ["--model", self.model, "--base-url", self.server.url]
        return list(
            map(str, ["extract", self.input, "-o", self.output, "--schema", "conll03", *model, *flags])
        )

    def cli(self, *arguments):
        return Outcome(main(list(map(str, arguments))), *self._capture.readouterr())

    def run(self, *flags):
        return self.cli(*self.arguments(*flags))

    def start(self, *flags, **options):
        command = [sys.executable, "-m", "code4uie", *self.arguments(*flags)]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)

    def status(self):
        return json.loads(self.cli("status", self.output, "--json").out)

    def results(self):
        rows = [json.loads(line) for line in self.output.read_bytes().splitlines()]
        by_id = {row["id"]: row for row in rows}
        assert len(by_id) == len(rows), "an id is in the results twice"
        return by_id

    def names(self, document_id):
        return [entity["text"] for entity in self.results()[document_id]["entities"]]

    @property
    def paid(self):
        return self.server.stats.answered
