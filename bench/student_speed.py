"""A student through the CLI, from file to results: its speed and peak memory on two sizes of input.

python -m bench.student_speed bench/runs/students/conll03-test-wall
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.datasets import SETS, table
from bench.workload import finish
from code4uie import Record


def row(student: str, copies: int) -> list[object]:
    sentences = [Record("", record.text) for record in SETS["conll03"].records("test")] * copies
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "input.jsonl"), Path(folder, "results.jsonl")
        source.write_bytes(b"".join(replace(r, id=str(n)).to_line() for n, r in enumerate(sentences)))
        flags = ["extract", str(source), "-o", str(output), "--model", f"student:{student}"]
        run = finish([sys.executable, "-m", "code4uie", *flags])
    return [len(sentences), run.seconds, round(len(sentences) / run.seconds), round(run.peak_mb)]


if __name__ == "__main__":
    rows = [row(sys.argv[1], copies) for copies in (1, 10)]
    print(table(["Sentences", "Seconds", "Sentences a second", "Peak MB"], rows))
