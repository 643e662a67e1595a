"""CPU time and peak memory of each writer and the viewer, at one size and at ten times that size.

Run `python bench/writers.py [--documents N] [--long] [FORMAT...]`. It prints a Markdown table.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from code4uie.export import FORMATS, write
from code4uie.records import KINDS, Argument, EventMention, Mention, Record, RelationMention
from code4uie.split import join
from code4uie.view import write_page


def sentences(count: int) -> Iterator[Record]:
    """Three entities, a relation and an event with two arguments each. No person is named twice."""
    for number in range(count):
        names = {"Person": f"Ada Number{number}", "Organization": f"Firm {number % 997}", "Place": "Oslo"}
        text = "{Person} joined {Organization} in {Place} last spring, after a long search. ".format(**names)
        person, firm, place, trigger = (
            Mention(words, type=type_).at(words, text.index(words))
            for type_, words in (*names.items(), (None, "joined"))
        )
        hire = EventMention("Hire", trigger, (Argument("employee", person), Argument("employer", firm)))
        works_for = RelationMention("works-for", person, firm)
        yield Record(str(number), text, {"desk": "business"}, (person, firm, place), (works_for,), (hire,))


def one_long_document(count: int) -> Iterator[Record]:
    parts, length = [], 0
    for sentence in sentences(count):
        parts.append((length, sentence))
        length += len(sentence.text)
    yield join(Record("long", "".join(part.text for _, part in parts)), parts, KINDS)


def measure(target: str, count: int, long: bool) -> tuple[float, float]:
    """Seconds, which include making the records but not importing libraries, and peak megabytes."""
    make = one_long_document if long else sentences
    with tempfile.TemporaryDirectory() as folder:
        for size in (1, count):
            path, started = Path(folder, str(size)), time.process_time()
            if target in FORMATS:
                write(make(size), path, to=target)
            elif target == "rows":
                write(make(size), path, to="csv", rows="Hire")
            else:
                write_page(make(size), path, gold=make(size) if target == "view-gold" else None)
        seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "targets", nargs="*", default=[*FORMATS, "rows", "view", "view-gold"], metavar="FORMAT"
    )
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--long", action="store_true", help="join the documents into one")
    options = parser.parse_args()
    sizes = options.documents, 10 * options.documents
    print("| Output |", *(f"{size:,}: {unit} |" for unit in ("seconds", "MB") for size in sizes))
    print("|---" + "|--:" * 4 + "|")
    # A new process for each run, because a peak never falls.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for target in options.targets:
            runs = [pool.submit(measure, target, size, options.long).result() for size in sizes]
            cells = [f"{seconds:.1f} |" for seconds, _ in runs] + [f"{peak:.0f} |" for _, peak in runs]
            print(f"| {target} |", *cells, flush=True)


if __name__ == "__main__":
    main()
