"""Pages of results, from Python."""

from code4uie.api.evaluate import gold_for
from code4uie.api.files import PathLike, Records, records_of


def write_viewer(results: Records, output: PathLike, *, gold: Records | None = None) -> None:
    """Write one offline HTML page. With `gold`, it shows misses and false hits."""
    from code4uie.view import write_page

    truth, measures = (None, None) if gold is None else gold_for(results, gold)
    write_page(records_of(results), output, gold=truth, measures=measures)
