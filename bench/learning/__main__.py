"""Jobs that learn: the calls and time that a student saves, and whether the promised agreement holds.

    python -m bench.learning savings [--sets conll03 uner-pt] [--agreement 90 95] [--plot FILE] [--model NAME]
    python -m bench.learning promise
    python -m bench.learning quota

`savings` runs each corpus as a job with --student and as one without. Its teacher is a simulated one that
knows the gold labels. With --model, a real one answers each sentence once, and both jobs get those answers.
`promise` replays one student's stored guesses through the audit, with 20 seeds for each case.
`quota` times a job of 100,000 sentences under a quota of 50 calls a second.
"""

import argparse
from pathlib import Path

from bench.datasets import OPEN_SETS
from bench.learning.corpus import FOLDER
from bench.learning.promise import promise
from bench.learning.quota import quota
from bench.learning.savings import as_table, plot, saving

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("part", choices=("savings", "promise", "quota"))
parser.add_argument("--sets", nargs="+", choices=(*OPEN_SETS, "uner-pt"), default=["conll03"])
parser.add_argument("--agreement", nargs="+", type=float, default=[95])
parser.add_argument("--model", help="an embedded model. It gets 1,000 examples from the test split")
parser.add_argument("--size", type=int, help="the first sentences alone")
parser.add_argument("--plot", type=Path, help="a file for the plot of calls against agreement")
options = parser.parse_args()
FOLDER.mkdir(parents=True, exist_ok=True)
match options.part:
    case "promise":
        print(*map(promise, options.agreement), sep="\n\n")
    case "quota":
        print(quota(options.size or 100_000))
    case _:
        jobs = [(name, promised) for name in options.sets for promised in options.agreement]
        savings = [saving(*job, options.model, options.size) for job in jobs]
        print(as_table(savings))
        if options.plot:
            plot(savings, options.plot)
