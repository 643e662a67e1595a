"""Train students and score them: F1, calibration and speed.

    python -m bench.student conll03 ade --split dev --minutes 10 --examples 100 500

Each student is kept in bench/runs/students, beside its results, their gold and its row of the table.
So the same command goes on where it stopped.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

import orjson

from bench.datasets import OPEN_SETS, RUNS, SETS, DataSet, table
from code4uie import Record
from code4uie.retrieve.pool import Pool, write_pool
from code4uie.schema import load_schema
from code4uie.schema.labels import infer_schema
from code4uie.score import argument_key, measures_of, respelled, score
from code4uie.split import cut, join, spans_of
from code4uie.student import Student, train
from code4uie.student.predict import gold_keys, match
from code4uie.task import task_for

_PORTUGUESE = "uner-pt/pt_bosque-ud-{}".format
STUDENT_SETS = {name: SETS[name] for name in (*OPEN_SETS, "genia")} | {
    "uner-pt": DataSet(None, "ner", *map(_PORTUGUESE, ("train.iob2.gz", "test.iob2", "dev.iob2"))),
    "weibo": DataSet(None, "ner", *(f"weibo/weiboNER_2nd_conll.{s}" for s in ("train", "test", "dev"))),
}
MINUTES = {"casie": 20}
NEAR = 0.85, 0.95
CLOCKS = {"wall": time.monotonic, "cpu": time.process_time}


def pool_and_gold(data: DataSet, split: str) -> tuple[list[Record], list[Record]]:
    """A split that a set lacks is cut from the end of its pool. GENIA has only one file for all three."""
    pool = data.records("pool")
    if data.test == data.pool:
        pool, test = pool[: len(pool) * 4 // 5], pool[len(pool) * 4 // 5 :]
        if split == "test":
            return pool, test
    if split == "dev" and not data.dev:
        return pool[: len(pool) * 9 // 10], pool[len(pool) * 9 // 10 :]
    return pool, data.records(split)


def judged(results: list[Record], gold: list[Record], measure: str) -> Iterator[tuple[float, bool]]:
    """The confidence of each item, and whether it is right."""
    for result, expected in zip(results, gold, strict=True):
        right = gold_keys(expected)[measure]
        for item in getattr(result, measure if measure in ("entities", "relations") else "events"):
            if measure == "arguments":
                yield from ((a.confidence, argument_key(item, a) in right) for a in item.arguments)
            else:
                yield item.confidence, match(item, expected) in right


def perform(name: str, size: int | None, options: argparse.Namespace, folder: Path) -> dict:
    data, clock = STUDENT_SETS[name], CLOCKS[options.clock]
    examples, gold = pool_and_gold(data, options.split)
    if size:
        Random(options.seed).shuffle(examples)
    with tempfile.TemporaryDirectory() as scratch:
        write_pool(examples[:size], Path(scratch), eager=False)
        pool = Pool(Path(scratch))
        schema = load_schema(data.schema) if data.schema else infer_schema(pool.uses)
        task = task_for(options.task or data.task, schema)
        minutes = options.minutes or MINUTES.get(name)
        report = train(
            pool, schema, task, folder, base=options.base, minutes=minutes, seed=options.seed, clock=clock
        )

    labels = schema.labels_by_spelling()
    gold = [respelled(replace(record, id=str(number)), labels) for number, record in enumerate(gold)]
    # As in a job, the splitter does not see the labels, but for the events that the task gives.
    blanks = [Record(r.id, r.text, events=r.events if task.events_given else None) for r in gold]
    spans = [spans_of(blank, "sentence") for blank in blanks]
    pieces = [piece for blank, where in zip(blanks, spans, strict=True) for piece in cut(blank, where)]
    student = Student(folder)
    student.annotate(pieces[:1])
    started = clock()
    answers = iter(student.annotate(pieces))
    seconds = clock() - started
    results = [
        join(blank, [(start, next(answers)) for start, _ in where], task.kinds)
        for blank, where in zip(blanks, spans, strict=True)
    ]
    for suffix, records in (".results.jsonl", results), (".gold.jsonl", gold):
        folder.with_suffix(suffix).write_bytes(b"".join(map(Record.to_line, records)))
    scores, measure = score(results, gold, measures_of(task)).measures, measures_of(task)[-1]
    near = [right for confidence, right in judged(results, gold, measure) if NEAR[0] <= confidence <= NEAR[1]]
    return {
        "Set": name,
        "Examples": report.examples,
        "Encoder": report.settings.base.split("/")[-1],
        "Layers": report.settings.layers,
        "Minutes": report.seconds / 60,
        "Passes": report.passes,
        "Measure": measure,
        "F1": scores[measure].f1,
        "Trigger F1": scores["triggers"].f1 if "triggers" in scores else "",
        "Held-out F1": report.measures[measure].f1 if measure in report.measures else "",
        "Right near 0.9": f"{sum(near) / len(near):.0%} of {len(near)}" if near else "",
        "Sentences a second": round(len(pieces) / seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", choices=STUDENT_SETS, help="all, if none is given")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--task", choices=("ner", "re", "ed", "eae", "ee"), help="in place of each set's own")
    parser.add_argument("--minutes", type=int, help="10, and 20 for CASIE")
    parser.add_argument("--base", help="a Hugging Face encoder")
    parser.add_argument("--examples", type=int, nargs="+", default=[None], help="a run for each size of pool")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--clock", choices=CLOCKS, default="wall", help="cpu, for one thread on a busy machine"
    )
    options = parser.parse_args()
    rows = []
    for name in options.sets or STUDENT_SETS:
        for size in options.examples:
            parts = name, options.split, options.task, size, options.minutes, options.base, options.seed
            label = "-".join(str(part) for part in (*parts, options.clock) if part)
            folder = RUNS / "students" / re.sub(r"[^\w-]+", "_", label)
            if not (kept := folder.with_suffix(".json")).exists():
                kept.write_bytes(orjson.dumps(perform(name, size, options, folder)))
            rows.append(orjson.loads(kept.read_bytes()))
    print(table(list(rows[0]), [list(row.values()) for row in rows]))


if __name__ == "__main__":
    main()
