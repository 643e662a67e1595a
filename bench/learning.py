"""Jobs that learn: the calls that a student saves, and whether the promised agreement holds.

    python -m bench.learning savings [--sets conll03 uner-pt] [--agreement 95] [--model local]
    python -m bench.learning promise

`savings` runs each corpus as a job with --student and as one without, and no examples. Its teacher is a
simulated one that knows the gold labels, unless --model names a real one. The jobs resume.
`promise` replays one student's stored guesses through the audit, with 20 seeds for each case.
"""

import argparse
from collections import deque
from dataclasses import replace
from random import Random

import numpy as np
import orjson

from bench.datasets import DATA, OPEN_SETS, RUNS, table
from bench.perfect import FREE, PerfectModel
from bench.student import STUDENT_SETS
from code4uie import Extractor, Files, Method, Record, evaluate, train
from code4uie.answer.router.audit import Audit, Counts, Guess
from code4uie.split import cut, spans_of
from code4uie.student import Student
from code4uie.testing import Simulator

FOLDER = RUNS / "learning"
WARM_UP = 1_500
_TWEET_TYPES = {"person": "PER", "location": "LOC", "corporation": "ORG", "group": "ORG"}


def corpus(name: str) -> list[Record]:
    """The distinct sentences of all its splits, in their own order."""
    data = STUDENT_SETS[name]
    records = [r for split in ("pool", "dev", "test") if getattr(data, split) for r in data.records(split)]
    if name == "casie":
        records = [piece for record in records for piece in cut(record, spans_of(record, "sentence"))]
    distinct = {record.text: record for record in records}.values()
    return [replace(record, id=str(number), meta={}) for number, record in enumerate(distinct)]


def savings(name: str, options: argparse.Namespace) -> list[object]:
    data, gold, steps = STUDENT_SETS[name], corpus(name)[: options.size], []
    documents = [Record(record.id, record.text) for record in gold]
    stem = f"{name}-{len(gold)}-{(options.model or 'perfect').replace('/', '-')}"
    plain, learnt = FOLDER / f"{stem}.jsonl", FOLDER / f"{stem}-{options.agreement:g}.jsonl"
    with Simulator(answer=PerfectModel(gold), record=False) as server:
        simulated = {"model": "openai:perfect", "base_url": server.url, "limits": FREE}
        given = {
            "schema": data.schema or "conll03",  # The Portuguese set has those types.
            "task": data.task,
            "method": Method(split="none", stages=1),
            **({"model": options.model} if options.model else simulated),
        }
        with Extractor(**given) as extractor:
            alone = extractor.run(documents, plain).spent.calls
        with Extractor(**given, student=True, agreement=options.agreement) as extractor:
            summary = extractor.run(documents, learnt, on_progress=steps.append)
    late = next(step for step in steps if step.done >= 0.75 * len(gold))
    late_share = (summary.spent.calls - late.spent.calls) / max(1, summary.done - late.done)
    return [
        *(name, len(gold), f"{summary.spent.calls / alone:.1%}", f"{late_share:.1%}"),
        evaluate(learnt, plain).overall.f1,
        "{:.1f} ({:.1f} to {:.1f})".format(*summary.agreement) if summary.agreement else "",
        *(evaluate(results, gold).overall.f1 for results in (learnt, plain)),
        summary.seconds / 60,
    ]


def stored_guesses() -> dict[str, list]:
    """Each sentence's text, risk, and the student's and the gold labels, for news and for tweets."""
    if not (path := FOLDER / "guesses.json").exists():
        news = corpus("conll03")
        taught = set(Random(0).sample(range(len(news)), WARM_UP))
        train([news[at] for at in sorted(taught)], FOLDER / "student", schema="conll03", minutes=2)
        tweets = [
            replace(r, entities=tuple(replace(e, type=_TWEET_TYPES.get(e.type, "MISC")) for e in r.entities))
            for r in Files(DATA / "wnut17")
        ]
        student, stored = Student(FOLDER / "student"), {}
        for name, gold in (
            ("news", [r for at, r in enumerate(news) if at not in taught]),
            ("tweets", tweets),
        ):
            stored[name] = [
                [
                    right.text,
                    risk,
                    *([f"{e.start} {e.end} {e.type}" for e in r.entities] for r in (guess, right)),
                ]
                for right, (guess, risk) in zip(gold, student.annotate_with_risk(gold), strict=True)
            ]
        path.write_bytes(orjson.dumps(stored))
    return orjson.loads(path.read_bytes())


def replay(rows: list, seed: int, promised: float, noise: float) -> tuple[float, float]:
    """The agreement, and the share of calls. An audit comes back as late as a job lets it."""
    random, audit, late = Random(seed), Audit(promised, Counts(), seed), deque()
    labels = sum(len(right) for *_, right in random.sample(rows, WARM_UP))
    audit.count(WARM_UP, labels)
    labels, errors = 2 * labels, 0
    for number, (_, risk, guessed, right) in enumerate(rows):
        while late and late[0][0] <= number:
            audit.correct(*late.popleft()[1:])
        taught = {label + "?" * (random.random() < noise) for label in right}
        wrong, guess = len(taught ^ set(guessed)), Guess(risk, 1, len(guessed))
        audit.see(guess)
        if audit.trusts(guess):
            if not (draw := audit.draw(guess)):
                labels, errors = labels + len(taught) + len(guessed), errors + wrong
                continue
            late.append((number + audit.counts.sentences // 10, draw, wrong))
        labels += 2 * len(taught)
        audit.count(1, len(taught))
    return 100 * (1 - errors / labels), 1 - audit.counts.by_student / audit.counts.sentences


def promise(promised: float) -> str:
    stored = stored_guesses()
    news, tweets = stored["news"], stored["tweets"]
    shuffled = Random(0).sample(news, len(news))
    cases = {
        "Shuffled": (shuffled, 0),
        "Sorted: scores and prices, then prose": (sorted(news, key=lambda row: -_digits(row[0])), 0),
        "News, then as many tweets": (shuffled[: len(tweets)] + tweets, 0),
        "A teacher that mistypes a tenth of its labels": (shuffled, 0.1),
    }
    rows = []
    for case, (sentences, noise) in cases.items():
        agreements, calls = np.array([replay(sentences, seed, promised, noise) for seed in range(20)]).T
        kept = f"{(agreements >= promised).sum()} of 20"
        rows.append([case, len(sentences), kept, agreements.min(), agreements.mean(), f"{calls.mean():.0%}"])
    return table(["Corpus", "Sentences", "Kept", "Lowest F1", "Mean F1", "Calls"], rows)


def _digits(text: str) -> float:
    return sum(map(str.isdigit, text)) / len(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("savings", "promise"))
    parser.add_argument("--sets", nargs="+", choices=(*OPEN_SETS, "uner-pt"), default=["conll03"])
    parser.add_argument("--agreement", type=float, default=95)
    parser.add_argument("--model")
    parser.add_argument("--size", type=int, help="the first sentences alone")
    options = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    if options.part == "promise":
        print(promise(options.agreement))
    else:
        header = ["Set", "Sentences", "Calls", "In the last quarter", "Agreement", "Audited"]
        header += ["F1 on gold", "Without", "Minutes"]
        print(table(header, [savings(name, options) for name in options.sets]))
