"""Time and peak memory of `code4uie train` on a very large pool: CoNLL03's sentences, numbered to differ.

python -m bench.student_pool --examples 500000 --minutes 2
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from bench.datasets import SETS, table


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
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "code4uie", *command], check=True)
        minutes = (time.monotonic() - started) / 60
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
    row = [options.examples, float(options.minutes), minutes, megabytes]
    print(table(["Examples", "Minutes asked", "Minutes taken", "Peak MB"], [row]))


if __name__ == "__main__":
    main()
