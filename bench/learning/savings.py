"""The calls that a student saves, and what it does to the results."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import orjson

from bench.datasets import table
from bench.learning.corpus import FOLDER, WARM_UP, corpus
from bench.learning.replay import Judged, replay
from bench.perfect import FREE, PerfectModel
from bench.student import STUDENT_SETS
from code4uie import Extractor, Files, Method, Record, evaluate
from code4uie.answer.router.tutor import Pupil
from code4uie.score import measures_of
from code4uie.score.evaluation import overall_score
from code4uie.score.labels import labels_of
from code4uie.task import TASKS
from code4uie.testing import Request, Simulator

REAL_TEACHERS_EXAMPLES = 1_000
PLOTTED_PROMISES = (60, 70, 80, 85, 90, 93, 95, 97, 99)


class Saving(NamedTuple):
    name: str
    sentences: int
    promised: float
    calls: float
    late_calls: float
    agreement: float
    audited: list[float] | None
    f1: float
    teachers_f1: float
    guesses: list[Judged]


def saving(name: str, promised: float, model: str | None, size: int | None) -> Saving:
    data, gold = STUDENT_SETS[name], corpus(name)[:size]
    stem = re.sub(r"\W+", "-", f"{name} {len(gold)} {model or 'perfect'}")
    if (kept := FOLDER / f"{stem}-{promised:g}.json").exists():
        return Saving(*orjson.loads(kept.read_bytes()))
    documents, known = [Record(record.id, record.text) for record in gold], gold
    given = {"schema": data.schema or "conll03", "task": data.task}  # The Portuguese set has those types.
    if model:
        examples, method = data.sample("test", REAL_TEACHERS_EXAMPLES), Method(split="none", stages=1, k=2)
        answers = FOLDER / f"{stem}.jsonl"
        # A finished job would ask again where the reply was unreadable.
        if not answers.exists() or answers.read_bytes().count(b"\n") < len(documents):
            with Extractor(**given, model=model, examples=examples, method=method) as extractor:
                extractor.run(documents, answers)
        known = list(Files(answers))
    teacher, asked, guesses = PerfectModel(known), [], {}

    async def annotate(pupil: Pupil, piece: Record, unwatched=Pupil.annotate) -> tuple[Record, float]:
        guesses[piece.text] = await unwatched(pupil, piece)
        return guesses[piece.text]

    def answer(request: Request) -> str:
        asked.append(json.loads(re.search(r"^text = (.*)", request.question, re.MULTILINE)[1]))
        return teacher(request)

    given |= {"model": "openai:teacher", "limits": FREE, "method": Method(split="none", stages=1)}
    with Simulator(answer=answer, record=False) as server, TemporaryDirectory() as folder:
        plain, learnt = Path(folder, "plain.jsonl"), Path(folder, "learnt.jsonl")
        with Extractor(**given, base_url=server.url) as extractor:
            alone = extractor.run(documents, plain).spent.calls
        asked.clear()
        extractor = Extractor(**given, base_url=server.url, student=True, agreement=promised)
        with extractor, patch.object(Pupil, "annotate", annotate):
            summary = extractor.run(documents, learnt)
        found = Saving(
            *(name, len(gold), promised, summary.spent.calls / alone, _late_share(documents, asked)),
            evaluate(learnt, plain).overall.f1,
            summary.agreement and list(summary.agreement),
            *(evaluate(results, gold).overall.f1 for results in (learnt, plain)),
            [_judged(*guesses[one.text], one, data.task) for one in Files(plain) if one.text in guesses],
        )
    kept.write_bytes(orjson.dumps(found, default=list))
    return found


def _judged(guess: Record, risk: float, answer: Record, task: str) -> Judged:
    score = overall_score(labels_of(guess, answer, measures_of(TASKS[task])))
    return Judged(risk, score.predicted, score.gold, score.predicted + score.gold - 2 * score.correct)


def _late_share(documents: list[Record], asked: list[str]) -> float:
    """Of the job's last quarter. The warm-up's sentences come first, wherever in the corpus they lie."""
    warm_up, later = set(asked[:WARM_UP]), set(asked[WARM_UP:])
    last = [document for document in documents if document.text not in warm_up][-len(documents) // 4 :]
    return sum(document.text in later for document in last) / len(last)


def as_table(savings: list[Saving]) -> str:
    header = ["Set", "Sentences", "Promised", "Calls", "In the last quarter", "Agreement", "Audited"]
    rows = [
        [
            *(one.name, one.sentences, f"{one.promised:g}", f"{one.calls:.1%}", f"{one.late_calls:.1%}"),
            one.agreement,
            "{:.1f} ({:.1f} to {:.1f})".format(*one.audited) if one.audited else "",
            *(one.f1, one.teachers_f1),
        ]
        for one in savings
    ]
    return table([*header, "F1 on gold", "Without"], rows)


def plot(savings: list[Saving], path: Path) -> None:
    """A dot is a job. Its line replays that job's guesses with other promises."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 4), layout="constrained").subplots()
    for one in savings:
        guesses = [Judged(*guess) for guess in one.guesses]
        agreements, calls = zip(*(replay(guesses, promised) for promised in PLOTTED_PROMISES), strict=True)
        (line,) = axes.plot(agreements, [100 * share for share in calls], label=one.name)
        axes.scatter(one.agreement, 100 * one.calls, color=line.get_color())
    axes.set(xlabel="Agreement with the teacher (F1)", ylabel="Share of the calls (%)", ylim=(0, 100))
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(path)
