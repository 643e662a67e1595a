"""What the commands that run a job share."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import redirect_stdout
from typing import Any, get_args

import code4uie
from code4uie.cli import display, flags, progress
from code4uie.options import Limits, Method, RecipeName, Split
from code4uie.records import Record


def add_flags(command: ArgumentParser) -> None:
    flags.add_inputs(command)
    what = command.add_argument_group("what to extract")
    flags.add_schema(what)
    what.add_argument(
        "--examples", action="append", metavar="FILE|INDEX", help="default: none; may be repeated"
    )

    model = command.add_argument_group("the model")
    model.add_argument(
        "--model",
        metavar="PROVIDER:NAME",
        help="openai, azure, anthropic, gemini, ollama, vllm, llamacpp, local or student; "
        "default: a student of the examples, or with few of them, local",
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
    flags.add_retrieval(method)
    method.add_argument("--stages", choices=("auto", "1", "2"), default="auto")
    method.add_argument(
        "--recipe", choices=get_args(RecipeName), help="default: compact; paper is the baseline"
    )
    method.add_argument(
        "--split", choices=get_args(Split), help="default: passage for a served model, else sentence"
    )
    method.add_argument("--passage-size", type=int, metavar="N", help="the most characters in a passage")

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


def extractor(arguments: Namespace) -> code4uie.Extractor:
    arguments.stages = int(arguments.stages) if arguments.stages.isdigit() else arguments.stages
    arguments.examples = (
        flags.encoded_unless_json(arguments.examples, arguments.encoding) or arguments.examples
    )
    names = (
        "examples",
        "task",
        "model",
        "base_url",
        "api_key_env",
        "request_fields",
        "ray",
        "student",
        "agreement",
    )
    return code4uie.Extractor(
        arguments.schema,
        method=flags.options(Method, arguments),
        limits=flags.options(Limits, arguments),
        **{name: getattr(arguments, name) for name in names if name in arguments},
    )


def run(extractor: code4uie.Extractor, documents: Any, output: str | None, **options: Any) -> int:
    stdout = sys.stdout.buffer

    def to_stdout(result: Record) -> None:
        stdout.write(result.to_line())
        stdout.flush()

    # Libraries print to stdout, which is the results' alone.
    with redirect_stdout(sys.stderr), progress.shown() as show:
        summary = extractor.run(
            documents, output, on_progress=show, on_result=None if output else to_stdout, **options
        )
    if summary.rest:
        display.say(
            "Going by this sample, the rest will take:", progress.forecast(summary.rest, extractor.limits)
        )
    if not (summary.total or summary.bad_rows):
        display.say("The input holds no documents.")
    if summary.failed and output:
        display.say(f"`code4uie status {output}` lists the failures. Running again retries them.")
    return int(summary.failed + summary.unanswered + summary.bad_rows > 0)


def _json_object(text: str) -> Any:
    try:
        return {**json.loads(text)}
    except ValueError, TypeError:
        raise ArgumentTypeError("expected a JSON object, such as '{\"seed\": 1}'") from None


def _price(text: str) -> tuple[float, float]:
    try:
        given, written = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError("expected two numbers, such as 0.15,0.60") from None
    return given, written
