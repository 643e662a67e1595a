"""Whether the audit keeps its promise, over many seeds. Stored guesses stand in for training."""

from dataclasses import replace
from random import Random

import numpy as np
import orjson

from bench.datasets import DATA, table
from bench.learning.corpus import FOLDER, WARM_UP, corpus
from bench.learning.replay import Judged, replay
from code4uie import Files, train
from code4uie.student import Student

_TWEET_TYPES = {"person": "PER", "location": "LOC", "corporation": "ORG", "group": "ORG"}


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


def _judged(rows: list, seed: int, noise: float) -> list[Judged]:
    random, judged = Random(seed), []
    for _, risk, guessed, right in rows:
        taught = {label + "?" * (random.random() < noise) for label in right}
        judged.append(Judged(risk, len(guessed), len(taught), len(taught ^ set(guessed))))
    return judged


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
        runs = [replay(_judged(sentences, seed, noise), promised, seed) for seed in range(20)]
        agreements, calls = np.array(runs).T
        kept = f"{(agreements >= promised).sum()} of 20"
        rows.append([case, len(sentences), kept, agreements.min(), agreements.mean(), f"{calls.mean():.0%}"])
    return table(["Corpus", "Sentences", "Kept", "Lowest F1", "Mean F1", "Calls"], rows)


def _digits(text: str) -> float:
    return sum(map(str.isdigit, text)) / len(text)
