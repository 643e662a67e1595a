"""Results to look at: one offline HTML page, or one document in a notebook."""

import os
from collections.abc import Iterable, Iterator, Sequence

from code4uie.export.staging import staged
from code4uie.records import Record
from code4uie.score import Evaluation, paired, score
from code4uie.view import page
from code4uie.view.card import Palette, card
from code4uie.view.findings import findings, judged
from code4uie.view.page import Entry

__all__ = ["record_html", "write_page"]


def write_page(
    records: Iterable[Record],
    path: str | os.PathLike[str],
    *,
    gold: Iterable[Record] | None = None,
    measures: Sequence[str] | None = None,
) -> None:
    """Write the viewer. With `gold`, it marks misses and false hits exactly as the scorer counts them."""
    evaluation = None
    if gold is None:
        entries: Iterator[Entry] = (Entry(record, findings(record)) for record in records)
    else:
        results, truth = list(records), list(gold)
        evaluation = score(results, truth, measures)
        entries = _against_gold(results, truth, evaluation)
    with staged(path) as draft, draft.open("wb") as file:
        page.write(entries, file, evaluation.to_json() if evaluation else None)


def record_html(record: Record) -> str:
    """A fragment with its own styles and no script."""
    style, body = page.asset("card.css"), card(record, findings(record), Palette())
    # Notebooks would typeset whatever lies between two dollar signs.
    return f'<style>{style}</style><div class="c4u tex2jax_ignore mathjax_ignore">{body}</div>'


def _against_gold(results: list[Record], gold: list[Record], evaluation: Evaluation) -> Iterator[Entry]:
    scored = set()
    for result, expected in paired(results, gold):
        found = judged(result, expected, evaluation.by_type.keys())
        scored.add(result and result.id)
        yield Entry(result, found) if result else Entry(expected, found, "no result")
    for result in results:
        if result.id not in scored:
            yield Entry(result, findings(result), "not in the gold")
