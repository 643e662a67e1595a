"""Each table: the runs that it needs, and its cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bench.accuracy.baselines import TextStyle, by_langextract
from bench.accuracy.runs import Outcome, Run, Setup, interval, perform, sample, scored
from bench.datasets import OPEN_SETS, table
from code4uie import Method

SET_OF_TASK = {"ner": "conll03", "re": "conll04", "ed": "phee", "eae": "phee", "ee": "phee"}
PAPERS_K = {"conll03": 20, "conll04": 12, "ade": 12}
OUR_K = 4
COLUMNS = ["F1", "95% interval", "Prompt tokens"]

compared: defaultdict[str, dict[str, Outcome]] = defaultdict(dict)
"""What the plot shows: for each set, each recipe's outcome."""


def cells(outcome: Outcome) -> list[object]:
    return [outcome.f1, interval(outcome.resampled()), round(outcome.prompt_tokens)]


def gain(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> str:
    """The mean over sets of the paired difference in F1, with its interval."""
    pairs = list(zip(ours, theirs, strict=True))
    resampled = np.mean([one.resampled() - other.resampled() for one, other in pairs], axis=0)
    return f"{np.mean([one.f1 - other.f1 for one, other in pairs]):+.1f} ({interval(resampled)})"


def papers(k: int, retrieval: str = "embedding", stages: int = 1) -> Method:
    return Method(recipe="paper", k=k, retrieval=retrieval, stages=stages)


def one_task(task: str, setup: Setup) -> str:
    rows = []
    for name in setup.sets or [SET_OF_TASK[task]]:
        run = Run(name, 100, task)
        outcome = compared[f"{name} {task}"]["The default"] = perform(run, setup)
        rows.append([task, name, *cells(outcome)])
    return table(["Task", "Set", *COLUMNS], rows)


def against_the_paper(ks: dict[str, int], size: int, label: str, setup: Setup) -> str:
    outcomes = {}
    for name, k in ks.items():
        ours, theirs = Run(name, size), Run(name, size, method=papers(k))
        outcomes[name] = [[perform(run, setup)] for run in (ours, theirs)]
        compared[name].setdefault("The default", outcomes[name][0][0])
        compared[name][label] = outcomes[name][1][0]
    outcomes["Mean"] = [[one for (one,) in column] for column in zip(*outcomes.values(), strict=True)]
    rows = []
    for name, (ours, theirs) in outcomes.items():
        tokens = [round(np.mean([one.prompt_tokens for one in column])) for column in (ours, theirs)]
        rows.append([name, _f1(ours), _f1(theirs), gain(ours, theirs), *tokens])
    return table(["Set", "Default", label, "Gain", "Default's tokens", "Paper's tokens"], rows)


def recipes(setup: Setup) -> str:
    return against_the_paper(dict.fromkeys(setup.sets or OPEN_SETS, OUR_K), 150, f"Paper's, k={OUR_K}", setup)


def tokens(setup: Setup) -> str:
    ks = {name: PAPERS_K.get(name, 10) for name in setup.sets or PAPERS_K}
    return against_the_paper(ks, 100, "Paper's, its own k", setup)


def ablations(setup: Setup) -> str:
    """Each variant of the paper's recipe, and its gain on the one with MPNet's examples and one stage."""
    rows, pairs = [], defaultdict(list)
    for task, name in SET_OF_TASK.items():
        usual = Run(name, 20, task, papers(OUR_K))
        variants = [
            replace(usual, method=papers(OUR_K, "random")),
            task != "ner" and replace(usual, method=papers(OUR_K, "anonymous")),
            task in ("ner", "re", "ee") and replace(usual, method=papers(OUR_K, stages=2)),
            task in ("ed", "ee")
            and replace(usual, method=Method(k=OUR_K, retrieval="random", stages=1), wrap=TextStyle),
        ]
        base = perform(usual, setup)
        rows.append(row := [task, base.f1])
        for column, run in enumerate(variants):
            if run:
                pairs[column].append((outcome := perform(run, setup), base))
            row.append(gain([outcome], [base]) if run else "")
    rows.append(["Mean", "", *(gain(*zip(*pairs[column], strict=True)) for column in sorted(pairs))])
    return table(["Task", "Embedding", "Random", "Anonymous", "Two stages", "Random, as text"], rows)


def few(setup: Setup) -> str:
    """The LLM's side of the student's learning curve."""
    points = [("conll03", 0), *product(setup.sets or ("conll03", "conll04"), (20, 100, 500, 2_000))]
    rows = [[name, size, *cells(perform(Run(name, 100, labels=size), setup))] for name, size in points]
    return table(["Set", "Examples", *COLUMNS], rows)


def peer(setup: Setup) -> str:
    """LangExtract needs a chat endpoint, and cannot retrieve. So it gets eight examples, and so do we."""
    eight = Run("conll03", 100, labels=8)
    gold = sample("conll03", setup.size or 100)
    theirs = scored(by_langextract(gold, eight.examples, setup), gold, "ner")
    rows = [
        ["LangExtract, 8 fixed examples", theirs.f1, interval(theirs.resampled()), ""],
        ["code4uie, the same 8", *cells(perform(eight, setup))],
    ]
    return table(["CoNLL03", *COLUMNS], rows)


def _f1(outcomes: list[Outcome]) -> float:
    return float(np.mean([outcome.f1 for outcome in outcomes]))
