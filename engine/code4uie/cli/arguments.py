"""What can be typed."""

import argparse
import json
from typing import Any, get_args

from code4uie.options import Limits, RecipeName, Retrieval, Split, Switch, TaskName

_EXIT_STATUS = """exit status: 0 all done; 1 some rows were bad, or documents got no answer;
2 bad usage or input; 3 stopped, and the same command resumes; 130 Ctrl-C"""


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="code4uie",
        description="Entities, relations and events with exact offsets, from an LLM and a few examples.",
        epilog=_EXIT_STATUS,
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    demo = command("demo", "extract from a shipped sample with the embedded model: no key, no server")
    demo.add_argument("-o", "--output", metavar="FILE", default="demo-results.jsonl")
    demo.add_argument("--model", default="local", metavar="local:NAME", help="another embedded model")

    extract = command("extract", "extract from documents; the same command resumes")
    extract.add_argument(
        "-o", "--output", metavar="FILE", help="results as JSONL; without it, stdout and no resume"
    )
    _job_options(extract)
    run = extract.add_argument_group("this run")
    run.add_argument("--limit", type=int, metavar="N", help="a pilot on the first N documents")
    run.add_argument(
        "--dry-run", action="store_true", help="a sample prompt, and tokens, cost and time to expect"
    )
    run.add_argument("--explain", metavar="ID", help="show the prompts and replies behind a result, and stop")
    run.add_argument(
        "--batch-api", action="store_true", help="OpenAI's or Anthropic's Batch API, at half price"
    )
    run.add_argument(
        "--cancel-batches", action="store_true", help="cancel open batches, keeping their replies"
    )
    run.add_argument(
        "--prune", action="store_true", help="take out the results whose documents the input no longer has"
    )
    cluster = extract.add_argument_group("Ray")
    cluster.add_argument(
        "--ray", metavar="ADDRESS", help="run retrieval and the embedded model there, or `local`"
    )
    cluster.add_argument("--worker-cpus", type=float, default=1, metavar="N", help="cores for each worker")
    cluster.add_argument("--worker-gpus", type=float, default=0, metavar="N", help="GPUs for each worker")

    index = command("index", "precompute the examples' embeddings and search graph")
    index.add_argument("examples", nargs="+", metavar="EXAMPLES")
    index.add_argument("-o", "--output", required=True, metavar="INDEX")
    _encoding_option(index)
    _retrieval_options(index)

    evaluate = command("evaluate", "score results against gold labels")
    evaluate.add_argument("results")
    evaluate.add_argument("--gold", required=True, nargs="+", metavar="FILE")
    evaluate.add_argument("--task", choices=get_args(TaskName), help="default: all that both files hold")
    evaluate.add_argument("--heads", metavar="MODEL", help="Argument Head F1, by a spaCy model or by `rule`")
    _encoding_option(evaluate)
    evaluate.add_argument("--json", action="store_true")

    convert = command("convert", "any labelled format to records, and records to tables and other formats")
    _input_options(convert)
    convert.add_argument("-o", "--output", required=True, metavar="OUT")
    convert.add_argument(
        "--to",
        metavar="FORMAT",
        help="records, csv, xlsx, parquet, graphml, conll, brat, label-studio, doccano or spacy; "
        "default: by OUT's name",
    )
    convert.add_argument("--force", action="store_true", help="replace OUT if it exists")

    status = command("status", "how a running or stopped job stands")
    status.add_argument("output", nargs="?", default="results.jsonl", metavar="RESULTS")
    status.add_argument("--json", action="store_true")

    view = command("view", "write results as one offline HTML page")
    view.add_argument("results")
    view.add_argument("-o", "--output", metavar="PAGE", help="default: beside the results, as .html")
    view.add_argument("--gold", nargs="+", metavar="FILE", help="show misses and false hits")
    _encoding_option(view)

    bench = command("bench", "measure your job at several widths, and name the one to use")
    _job_options(bench)
    sweep = bench.add_argument_group("the sweep")
    sweep.add_argument(
        "--calls", type=int, default=400, metavar="N", help="calls to spend in all (default: 400)"
    )
    sweep.add_argument(
        "--simulate",
        type=float,
        metavar="SECONDS",
        help="use the simulator, with this latency and --rpm and --tpm as its quota",
    )
    sweep.add_argument("--json", action="store_true")
    sweep.add_argument("--plot", metavar="FILE", help="a PNG, SVG or PDF")

    schemas = command("schemas", "list the ready-made schemas, or print one")
    schemas.add_argument("name", nargs="?")
    return root


def _input_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="files, folders, globs, URLs, or - for stdin"
    )
    command.add_argument("--text-column", metavar="NAME", help="where it is not obvious")
    command.add_argument("--id-column", metavar="NAME")
    _encoding_option(command)


def _encoding_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--encoding", metavar="NAME", help="of text files, such as cp1252 (default: UTF-8)")


def _retrieval_options(group: Any) -> None:
    group.add_argument("--retrieval", choices=get_args(Retrieval), help="default: hybrid")
    group.add_argument(
        "--encoder", metavar="NAME", help="the embedding model, or column:NAME for your own vectors"
    )
    group.add_argument("--anonymiser", metavar="NAME", help="the flair tagger of anonymous retrieval")


def _job_options(command: argparse.ArgumentParser) -> None:
    _input_options(command)
    what = command.add_argument_group("what to extract")
    what.add_argument("--schema", metavar="NAME|FILE.py", help="default: taken from the examples' labels")
    what.add_argument(
        "--examples", action="append", metavar="FILE|INDEX", help="default: none; may be repeated"
    )
    what.add_argument(
        "--task", choices=get_args(TaskName), help="default: every kind that the schema declares"
    )

    model = command.add_argument_group("the model")
    model.add_argument(
        "--model",
        default="local",
        metavar="PROVIDER:NAME",
        help="local (the default), openai, azure, anthropic, gemini, ollama, vllm or llamacpp",
    )
    model.add_argument("--base-url", metavar="URL", help="with openai:NAME, any OpenAI-style endpoint")
    model.add_argument("--api-key-env", metavar="NAME", help="the variable that holds that endpoint's key")
    model.add_argument(
        "--request-fields", type=_json_object, metavar="JSON", help="extra fields for each request"
    )

    method = command.add_argument_group("the method")
    method.add_argument(
        "-k", type=int, metavar="N", help="examples in each prompt (default: 4, or all of up to 8)"
    )
    _retrieval_options(method)
    method.add_argument("--stages", choices=("auto", "1", "2"), default="auto")
    method.add_argument(
        "--recipe", choices=get_args(RecipeName), help="default: compact; paper is the baseline"
    )
    method.add_argument("--split", choices=get_args(Split), help="default: sentence")
    method.add_argument(
        "--lexicon",
        choices=get_args(Switch),
        default="auto",
        help="correct a weak model's answers by what the examples label",
    )

    limits, usual = command.add_argument_group("ceilings"), Limits()
    limits.add_argument(
        "--concurrency", type=int, default=usual.concurrency, metavar="N", help="calls in flight"
    )
    limits.add_argument("--rpm", type=float, metavar="N", help="requests a minute")
    limits.add_argument("--tpm", type=float, metavar="N", help="tokens a minute")
    limits.add_argument(
        "--budget", type=float, metavar="USD", help="over all the job's runs (default: 5; inf for no cap)"
    )
    limits.add_argument(
        "--price", type=_price, metavar="IN,OUT", help="USD for a million tokens; 0,0 is free"
    )
    limits.add_argument(
        "--timeout", type=float, default=usual.timeout, metavar="SECONDS", help="for one call"
    )
    limits.add_argument(
        "--patience", type=float, default=usual.patience, metavar="SECONDS", help="for an outage"
    )


def _json_object(text: str) -> Any:
    try:
        return {**json.loads(text)}
    except ValueError, TypeError:
        raise argparse.ArgumentTypeError("expected a JSON object, such as '{\"seed\": 1}'") from None


def _price(text: str) -> tuple[float, float]:
    try:
        given, written = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError("expected two numbers, such as 0.15,0.60") from None
    return given, written
