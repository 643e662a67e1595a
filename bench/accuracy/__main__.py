"""F1 with a real model, as Markdown tables and a plot of F1 against prompt tokens.

    python -m bench.accuracy ner re ed eae ee            each task, with the default settings
    python -m bench.accuracy recipes tokens ablations few
    python -m bench.accuracy peer --model llamacpp:NAME --base-url URL

Every run is a job under bench/runs/accuracy, so the same command resumes.
"""

import argparse
from functools import partial

import numpy as np

from bench.accuracy.baselines import TextStyle, by_langextract, looked_up
from bench.accuracy.runs import Outcome, Run, Setup, interval, perform, sample, scored
from bench.datasets import OPEN_SETS, SETS, table
from code4uie import Method

SET_OF_TASK = {"ner": "conll03", "re": "conll04", "ed": "phee", "eae": "phee", "ee": "phee"}
PAPERS_K = {"conll03": 20, "conll04": 12, "ade": 12}
COLUMNS = ["F1", "95% interval", "Prompt tokens"]
points: dict[str, Outcome] = {}


def cells(run: Run, setup: Setup, wrap=None) -> list[object]:
    outcome = points[run.name + "-text" * bool(wrap)] = perform(run, setup, wrap)
    return [outcome.f1, interval(outcome.resampled()), round(outcome.prompt_tokens)]


def one_task(task: str, setup: Setup) -> str:
    rows = [[task, name, *cells(Run(name, 100, task), setup)] for name in setup.sets or [SET_OF_TASK[task]]]
    return table(["Task", "Set", *COLUMNS], rows)


def against_the_paper(ks: dict[str, int], size: int, setup: Setup) -> str:
    rows, gains = [], []
    for name, k in ks.items():
        ours, papers = Run(name, size), Run(name, size, method=Method(recipe="paper", k=k, stages=1))
        row = [name, *cells(ours, setup), k, *cells(papers, setup)]
        gains.append(points[ours.name].resampled() - points[papers.name].resampled())
        rows.append([*row, interval(gains[-1])])
    means = [float(np.mean([row[column] for row in rows])) for column in (1, 3, 5, 7)]
    rows.append(
        ["mean", means[0], "", means[1], "", means[2], "", means[3], interval(np.mean(gains, axis=0))]
    )
    return table(
        ["Set", "Default F1", *COLUMNS[1:], "Paper's k", "Paper's F1", *COLUMNS[1:], "Paired gain"], rows
    )


def recipes(setup: Setup) -> str:
    return against_the_paper(dict.fromkeys(setup.sets or OPEN_SETS, 8), 150, setup)


def tokens(setup: Setup) -> str:
    return against_the_paper({name: PAPERS_K.get(name, 10) for name in setup.sets or PAPERS_K}, 100, setup)


def ablations(setup: Setup) -> str:
    rows = []
    for task, name in SET_OF_TASK.items():
        variants = [("random", 1), ("embedding", 1)] + [("anonymous", 1)] * (task != "ner")
        for retrieval, stages in variants + [("embedding", 2)] * (task in ("ner", "re", "ee")):
            run = Run(name, 50, task, Method(recipe="paper", k=8, retrieval=retrieval, stages=stages))
            rows.append([task, f"code, {retrieval}, {stages}-stage", *cells(run, setup)])
        if task in ("ed", "ee"):
            run = Run(name, 50, task, Method(retrieval="random", stages=1))
            rows.append([task, "text, random", *cells(run, setup, TextStyle)])
    return table(["Task", "Prompt", *COLUMNS], rows)


def few(setup: Setup) -> str:
    rows = [[f"{labels} labelled", *cells(Run("conll03", 100, labels=labels), setup)] for labels in (0, 20)]
    gold = sample("conll03", setup.size or 100)
    plain = scored(looked_up(SETS["conll03"].records("pool"), gold), gold, "ner")
    rows.append(["no model: a look-up in all 14,041", plain.f1, interval(plain.resampled()), 0])
    return table(["CoNLL03", *COLUMNS], rows)


def peer(setup: Setup) -> str:
    """LangExtract needs a chat endpoint, and cannot retrieve. So it gets eight examples, and so do we."""
    eight = Run("conll03", 100, labels=8)
    gold = sample("conll03", setup.size or 100)
    theirs = scored(by_langextract(gold, eight.examples, setup), gold, "ner")
    rows = [
        ["LangExtract, 8 fixed examples", theirs.f1, interval(theirs.resampled()), ""],
        ["code4uie, the same 8", *cells(eight, setup)],
    ]
    return table(["CoNLL03", *COLUMNS], rows)


def plot(setup: Setup) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(10, 6), layout="constrained").subplots()
    for name, outcome in points.items():
        axes.scatter(outcome.prompt_tokens, outcome.f1, color="tab:orange" if "paper" in name else "tab:blue")
        axes.annotate(name.replace("-None", ""), (outcome.prompt_tokens, outcome.f1), fontsize=7)
    axes.set(xlabel="prompt tokens a sentence", ylabel="F1", title=setup.model)
    axes.figure.savefig(setup.folder / "f1-against-tokens.png")


if __name__ == "__main__":
    parts = {task: partial(one_task, task) for task in SET_OF_TASK}
    parts |= {part.__name__: part for part in (recipes, tokens, ablations, few, peer)}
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
    plot(setup)
