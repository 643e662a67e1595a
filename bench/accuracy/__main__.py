"""F1 with a real model, as Markdown tables and a plot of F1 against prompt tokens.

    python -m bench.accuracy ner re ed eae ee            each task, with the default settings
    python -m bench.accuracy recipes tokens ablations few
    python -m bench.accuracy peer --model llamacpp:NAME --base-url URL

Every run is a job under bench/runs/accuracy, so the same command resumes.
"""

import argparse
from functools import partial

from bench.accuracy import tables
from bench.accuracy.plot import plot
from bench.accuracy.runs import Setup
from bench.datasets import SETS
from code4uie.call.embedded import DEFAULT_MODEL

if __name__ == "__main__":
    parts = {task: partial(tables.one_task, task) for task in tables.SET_OF_TASK}
    parts |= {
        part.__name__: part
        for part in (tables.recipes, tables.tokens, tables.ablations, tables.few, tables.peer)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--api-key-env")
    parser.add_argument("--budget", type=float, help="US dollars for each run")
    parser.add_argument(
        "--size", type=int, help="sentences in every run, in place of each table's own number"
    )
    parser.add_argument("--sets", nargs="+", choices=SETS, help="for a task, recipes or tokens")
    parser.add_argument("--anonymiser", help="a flair tagger, such as the one that bench/tagger.py trains")
    parser.add_argument("--heads", default="rule", help="a spaCy model for EAE's Argument Head F1")
    given = vars(parser.parse_args())
    chosen, setup = given.pop("parts"), Setup(**given)
    for part in chosen:
        print(f"\n{parts[part](setup)}", flush=True)
    plot(
        tables.compared,
        DEFAULT_MODEL if setup.model == "local" else setup.model,
        setup.folder / "f1-against-tokens.png",
    )
