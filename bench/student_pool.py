"""Time and peak memory of `code4uie train` on a very large pool: CoNLL03's sentences, numbered to differ.

python -m bench.student_pool --examples 500000 --minutes 2
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from bench.datasets import SETS, table
from bench.workload import finish


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--examples", type=int, default=500_000)
    parser.add_argument("--minutes", type=float, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pool = Path(scratch, "pool.jsonl")
        with pool.open("wb") as file:
            records = cycle(SETS["conll03"].records("pool"))
            for number, record in zip(range(options.examples), records, strict=False):
                file.write(replace(record, id=str(number), text=f"{record.text} #{number}").to_line())
        command = ["train", pool, "-o", Path(scratch, "student"), "--minutes", str(options.minutes)]
        run = finish([sys.executable, "-m", "code4uie", *map(str, command)])
    row = [options.examples, float(options.minutes), run.seconds / 60, round(run.peak_mb)]
    print(table(["Examples", "Minutes asked", "Minutes taken", "Peak MB"], [row]))


if __name__ == "__main__":
    main()
