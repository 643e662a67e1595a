"""F1 against prompt tokens: a line for each set, and a marker for each recipe."""

from collections.abc import Mapping
from pathlib import Path

from bench.accuracy.runs import Outcome


def plot(compared: Mapping[str, Mapping[str, Outcome]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    if not compared:
        return
    axes = Figure(figsize=(8, 4.5), layout="constrained").subplots()
    for name, outcomes in compared.items():
        points = [(outcome.prompt_tokens, outcome.f1) for outcome in outcomes.values()]
        axes.plot(*zip(*points, strict=True), color="lightgrey", zorder=1)
        axes.annotate(name, points[0], xytext=(0, 6), textcoords="offset points", ha="center")
    for recipe in dict.fromkeys(recipe for outcomes in compared.values() for recipe in outcomes):
        shown = [outcomes[recipe] for outcomes in compared.values() if recipe in outcomes]
        axes.scatter([one.prompt_tokens for one in shown], [one.f1 for one in shown], label=recipe)
    axes.set(xlabel="Prompt tokens a sentence", ylabel="F1", title=title, xlim=(0, None), ylim=(0, 100))
    axes.legend()
    axes.figure.savefig(path)
