"""One function a command. Each returns the exit status."""

import ast
import gc
import math
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from dataclasses import fields
from pathlib import Path
from typing import Any

import code4uie
from code4uie import InputError, Limits, Method, Record
from code4uie.cli import display
from code4uie.read import files_of, kind_by_name, read_rows
from code4uie.records import BadRow
from code4uie.schema import shipped_schemas
from code4uie.store.database import state_folder

_DEMO = Path(__file__).parents[1] / "demo"
_SHOWN_OF_A_KIND = 3


def demo(arguments: Namespace) -> int:
    with code4uie.Extractor(
        _DEMO / "schema.py", examples=_DEMO / "examples.jsonl", model=arguments.model
    ) as extractor:
        status = _run(extractor, _DEMO / "news.jsonl", arguments.output)
    for record in sorted(code4uie.Files(arguments.output), key=lambda record: record.id):
        display.record(record)
    display.say(
        f"The results are in {arguments.output}. The embedded model is tiny and makes mistakes.",
        "For real work, give `code4uie extract` a strong one, such as --model openai:gpt-6-luna.",
    )
    return status


def extract(arguments: Namespace) -> int:
    documents, output = _files(arguments), arguments.output
    options = {"limit": arguments.limit, "batch_api": arguments.batch_api, "prune": arguments.prune}
    with _extractor(arguments) as extractor:
        if arguments.dry_run:
            display.forecast(extractor.forecast(documents, output, **options), extractor.limits)
            return 0
        if arguments.explain is not None:
            display.exchanges(extractor.explain(documents, output, arguments.explain))
            return 0
        return _run(extractor, documents, output, cancel_batches=arguments.cancel_batches, **options)


def index(arguments: Namespace) -> int:
    examples = arguments.encoding and code4uie.Files(*arguments.examples, encoding=arguments.encoding)
    count = code4uie.build_index(
        examples or arguments.examples, arguments.output, method=_from_flags(Method, arguments)
    )
    display.say(f"Indexed {count:,} distinct sentences. Use it with --examples {arguments.output}")
    return 0


def evaluate(arguments: Namespace) -> int:
    gold = code4uie.Files(*arguments.gold, encoding=arguments.encoding)
    evaluation = code4uie.evaluate(_results(arguments), gold, task=arguments.task, heads=arguments.heads)
    if arguments.json:
        display.as_json(evaluation.to_json())
    else:
        display.evaluation(evaluation)
    return 0


def convert(arguments: Namespace) -> int:
    output = Path(arguments.output)
    _spare_results(output)
    if output.is_file() and output.stat().st_size and not arguments.force:
        raise InputError(f"{output} exists. Choose another name, or replace it with --force")
    counts: Counter[str] = Counter()
    flaws: Counter[str] = Counter()

    def records() -> Iterator[Record]:
        for row in read_rows(arguments.inputs, skip=[output], **_files(arguments).columns):
            if isinstance(row, BadRow):
                counts["bad rows"] += 1
                display.say(f"Skipped {row}")
                continue
            counts["documents"] += 1
            counts.update({str(kind): len(getattr(row, kind)) for kind in row.labelled})
            for problem in row.problems:
                flaws[problem.kind] += 1
                if flaws[problem.kind] <= _SHOWN_OF_A_KIND:
                    passage = row.text[problem.start : problem.end][:80]
                    display.say(f"{row.id}: {problem.kind}: {problem.detail} (at {passage!r})")
            yield row

    lost = code4uie.convert(records(), output, to=arguments.to)
    display.say(f"Wrote {output}: {display.counted(counts) or 'nothing'}")
    if flaws:
        display.say(f"Problems in the records: {display.counted(flaws)}")
    if lost:
        display.say(f"What this format cannot hold: {display.counted(lost)}")
    return int(counts["bad rows"] > 0)


def status(arguments: Namespace) -> int:
    summary = code4uie.job_status(arguments.output)
    if arguments.json:
        display.as_json(summary)
    else:
        display.status(summary)
    return 0


def view(arguments: Namespace) -> int:
    page = Path(arguments.output or Path(arguments.results).with_suffix(".html"))
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: the page's name must end in .html")
    if page.is_file() and page.stat().st_size and b"code4uie" not in page.read_bytes()[:1000]:
        raise InputError(f"{page} exists and is not a page that code4uie wrote. Choose another name with -o")
    gold = code4uie.Files(*arguments.gold, encoding=arguments.encoding) if arguments.gold else None
    code4uie.write_viewer(_results(arguments), page, gold=gold)
    display.say(f"Open {page} in a browser")
    return 0


def bench(arguments: Namespace) -> int:
    from code4uie.api import sweep

    with ExitStack() as stack:
        if arguments.simulate is not None:
            arguments.base_url = stack.enter_context(
                sweep.simulator(arguments.simulate, arguments.rpm, arguments.tpm)
            )
            arguments.model = "openai:simulated" if arguments.model == "local" else arguments.model
            arguments.rpm = arguments.tpm = arguments.api_key_env = None
            arguments.budget = math.inf
        steps = stack.enter_context(_extractor(arguments)).sweep(_files(arguments), calls=arguments.calls)
    best = sweep.best(steps)
    if arguments.json:
        display.as_json({"concurrency": best.concurrency, "steps": steps})
    else:
        display.sweep(steps, best)
    if arguments.plot:
        sweep.plot(steps, Path(arguments.plot))
    return 0


def schemas(arguments: Namespace) -> int:
    shipped = shipped_schemas()
    if arguments.name is None:
        for name, path in shipped.items():
            print(f"{name:9}{(ast.get_docstring(ast.parse(path.read_bytes())) or '').splitlines()[0]}")
    elif file := shipped.get(arguments.name.lower()):
        sys.stdout.buffer.write(file.read_bytes())
    else:
        raise InputError(f"there is no schema {arguments.name}. The schemas are: {', '.join(shipped)}")
    return 0


def _run(extractor: code4uie.Extractor, documents: Any, output: str | None, **options: Any) -> int:
    stdout = sys.stdout.buffer

    def to_stdout(result: Record) -> None:
        stdout.write(result.to_line())
        stdout.flush()

    # A job makes many short-lived objects and next to no cycles, so frequent collections are wasted.
    gc.set_threshold(200_000, 20, 100)
    # Libraries print to stdout, which is the results' alone.
    with redirect_stdout(sys.stderr), display.progress() as show:
        summary = extractor.run(
            documents, output, on_progress=show, on_result=None if output else to_stdout, **options
        )
    if not (summary.total or summary.bad_rows):
        display.say("The input holds no documents.")
    if summary.failed and output:
        display.say(f"`code4uie status {output}` lists the failures. Running again retries them.")
    return int(summary.failed + summary.unanswered + summary.bad_rows > 0)


def _extractor(arguments: Namespace) -> code4uie.Extractor:
    arguments.stages = int(arguments.stages) if arguments.stages.isdigit() else arguments.stages
    arguments.examples = _encoded_unless_json(arguments.examples, arguments.encoding) or arguments.examples
    names = ("examples", "task", "model", "base_url", "api_key_env", "request_fields", "ray")
    return code4uie.Extractor(
        arguments.schema,
        method=_from_flags(Method, arguments),
        limits=_from_flags(Limits, arguments),
        **{name: getattr(arguments, name) for name in names if name in arguments},
    )


def _files(arguments: Namespace) -> code4uie.Files:
    options = {name: getattr(arguments, name) for name in ("text_column", "id_column", "encoding")}
    return code4uie.Files(*arguments.inputs, **options)


def _results(arguments: Namespace) -> Any:
    return _encoded_unless_json([arguments.results], arguments.encoding) or arguments.results


def _encoded_unless_json(paths: list[str] | None, encoding: str | None) -> code4uie.Files | None:
    """Results, indexes and typed examples are JSON in UTF-8, whatever the files beside them are in."""
    if not (paths and encoding) or any(
        file.piped or kind_by_name(file) == "JSON" for file in files_of(paths)
    ):
        return None
    return code4uie.Files(*paths, encoding=encoding)


def _from_flags(options: Any, arguments: Namespace) -> Any:
    return options(
        **{field.name: getattr(arguments, field.name) for field in fields(options) if field.name in arguments}
    )


def _spare_results(output: Path) -> None:
    if state_folder(output).exists() and output.exists():
        raise InputError(f"{output} holds a job's results, so it is never replaced. Choose another name")
