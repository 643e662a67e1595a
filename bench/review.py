"""Does the order of `review` find errors, and do corrections in that order teach a student more?

    python -m bench.review errors --split test
    python -m bench.review teach

`errors` ranks a recorded model's output, the embedded model's, and all that `bench.student` has left for the
split. Finished work is kept in bench/runs/review, so the same command goes on where it stopped.
"""

import argparse
import ast
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import mean

import orjson

from bench.datasets import DATA, RUNS, SETS, table
from code4uie import Extractor, Files, Method, Record
from code4uie.api.evaluate import gold_for
from code4uie.ground import ground
from code4uie.records import EventMention, Mention, RelationMention
from code4uie.review import ranked
from code4uie.schema import load_schema
from code4uie.score import mistakes, paired, respelled, score
from code4uie.score.measures import KIND_OF
from code4uie.student import Student, train
from code4uie.task import TASKS

FOLDER = RUNS / "review"
EMBEDDED_SENTENCES = {"dev": 80, "test": 150}
GOLLIE_TASKS = {"dev": "re", "test": "ner"}
FIRST, UNLABELLED, CHOSEN, TESTED = 100, 2_000, 200, 1_500

Output = tuple[str, list[Record], list[Record]]
"""A name, results, and their gold."""


def gollie(task: str) -> Output:
    """The recording has each sentence's predicted and gold strings, as Python. Both are placed alike."""

    def record(number: int, text: str, code: str) -> Record:
        calls = ast.parse(code, mode="eval").body.elts
        items = [(call.func.id, [keyword.value.value for keyword in call.keywords]) for call in calls]
        if task == "ner":
            labels = {"entities": tuple(Mention(*words, type=name) for name, words in items)}
        else:
            labels = {"relations": tuple(RelationMention(name, *map(Mention, ends)) for name, ends in items)}
        return ground(Record(str(number), text, **labels))

    objects = (DATA / f"recorded-outputs/gollie-34b-medical/{task}.eval_file.json").read_text()
    rows = [pair for row in orjson.loads(f"[{objects.replace('}\n{', '},{')}]") for pair in row.items()]
    results, gold = (
        [record(number, text, row[side]) for number, (text, row) in enumerate(rows)]
        for side in ("predictions", "golds")
    )
    return f"GoLLIE-34B, medical {task}", results, gold


def embedded(split: str) -> Output:
    data, output = SETS["conll03"], FOLDER / f"llm-conll03-{split}.jsonl"
    gold = data.sample(split, EMBEDDED_SENTENCES[split])
    with Extractor(
        data.schema, examples=data.files("pool"), task=data.task, method=Method(split="none")
    ) as llm:
        llm.run(gold, output)
    return "The embedded LLM, conll03", list(Files(output)), gold_for(output, gold)[0]


def students(split: str) -> Iterator[Output]:
    for file in sorted((RUNS / "students").glob(f"*-{split}*.results.jsonl")):
        name = file.name.removesuffix(".results.jsonl")
        results, gold = list(Files(file)), list(Files(file.with_name(f"{name}.gold.jsonl")))
        yield f"Student {name}", results, gold
        yield "The same, with no confidences", list(map(without_confidences, results)), gold


def without_confidences(record: Record) -> Record:
    def bare(item):
        if isinstance(item, EventMention):
            item = replace(item, arguments=tuple(map(bare, item.arguments)))
        return replace(item, confidence=None)

    return replace(record, **{kind: tuple(map(bare, getattr(record, kind))) for kind in record.labelled})


def first_tenth(name: str, results: list[Record], gold: list[Record]) -> list[object]:
    """An error is one of `evaluate`'s, in the paper's measures: a wrong type or boundary counts once."""
    measures = [measure for measure, kind in KIND_OF.items() if kind in results[0].labelled]
    errors = {result.id: len(mistakes(result, right, measures)) for result, right in paired(results, gold)}
    tenth, total = round(len(results) / 10), sum(errors.values())
    found = sum(errors[each.record.id] for each in ranked(results, tenth))
    longest = sum(errors[each.id] for each in sorted(results, key=lambda r: -len(r.text))[:tenth])
    by_chance, perfect = total * tenth / len(results), sum(sorted(errors.values())[-tenth:])
    figures = f"{found / by_chance:.2f}x", f"{found / perfect:.0%}", f"{longest / by_chance:.2f}x"
    return [name, len(results), total, *figures]


def find_errors(split: str) -> None:
    outputs = gollie(GOLLIE_TASKS[split]), embedded(split), *students(split)
    header = ["Output", "Documents", "Errors", "Against random", "Of a perfect order", "Longest first"]
    print(table(header, [first_tenth(*output) for output in outputs]))


def taught(seed: int, minutes: float) -> list[float]:
    """The F1 after adding sentences at random, and in review's order of a first student's results."""
    data = SETS["conll03"]
    schema = load_schema(data.schema)

    def labelled(records: list[Record]) -> list[Record]:
        return [respelled(replace(r, id=str(n)), schema.labels_by_spelling()) for n, r in enumerate(records)]

    def annotated(examples: list[Record], documents: list[Record], minutes: float) -> list[Record]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "student"
            train(examples, schema, TASKS["ner"], folder, minutes=minutes, seed=seed, clock=time.process_time)
            return Student(folder).annotate([Record(each.id, each.text) for each in documents])

    pool = labelled(Random(seed).sample(data.records("pool"), FIRST + UNLABELLED))
    first, rest, test = pool[:FIRST], pool[FIRST:], labelled(data.sample("test", TESTED))
    reviewed = [pool[int(each.record.id)] for each in ranked(annotated(first, rest, minutes / 2), CHOSEN)]
    return [
        score(annotated(first + more, test, minutes), test).overall.f1 for more in (rest[:CHOSEN], reviewed)
    ]


def teach(minutes: float) -> None:
    rows = []
    for seed in range(3):
        if not (kept := FOLDER / f"teach-{minutes}-{seed}.json").exists():
            kept.write_bytes(orjson.dumps(taught(seed, minutes)))
        at_random, reviewed = orjson.loads(kept.read_bytes())
        rows.append([seed, at_random, reviewed, reviewed - at_random])
    rows.append(["Mean", *(mean(row[column] for row in rows) for column in (1, 2, 3))])
    print(table(["Seed", f"{CHOSEN} at random", f"{CHOSEN} by review", "Gain"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("errors", "teach"))
    parser.add_argument("--split", choices=("dev", "test"), default="dev", help="for errors")
    parser.add_argument("--minutes", type=float, default=0.8, help="of CPU time for each student of teach")
    options = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    if options.what == "errors":
        find_errors(options.split)
    else:
        teach(options.minutes)


if __name__ == "__main__":
    main()
