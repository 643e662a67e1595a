"""`python -m code4uie.testing`: the simulator in a process of its own."""

import signal
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from time import sleep

from code4uie.testing.server import Simulator

OPTIONS = {
    "port": (int, "0, the default, picks a free one"),
    "api-key": (str, "the key that calls must carry"),
    "latency": (float, "seconds that a call takes"),
    "slots": (int, "calls served at once; the rest queue"),
    "max-queue": (int, "calls that may queue; the rest get a 503"),
    "fail-rate": (float, "the share of calls that get a 500 or 503"),
    "seed": (int, "picks the calls that fail"),
    "rpm": (int, "requests a minute"),
    "tpm": (int, "tokens a minute"),
    "output-tpm": (int, "output tokens a minute, on Anthropic's wire"),
    "context-tokens": (int, "the model's context window"),
    "reasoning-tokens": (int, "act as a reasoning model that thinks for this long"),
    "batch-seconds": (float, "how long a batch stays in progress"),
}


if __name__ == "__main__":
    parser = ArgumentParser(
        prog="python -m code4uie.testing",
        description="Serve a simulated LLM provider and print its URL. GET /stats gives its counts.",
        argument_default=SUPPRESS,
    )
    parser.add_argument("--answer", default="result = []", help="the reply to every call")
    for name, (kind, meaning) in OPTIONS.items():
        parser.add_argument(f"--{name}", type=kind, help=meaning)
    parser.add_argument("--fixed-window", action="store_true", help="refill quotas on each whole second")
    parser.add_argument("--no-limit-headers", action="store_false", dest="limit_headers", help="hide quotas")
    settings = vars(parser.parse_args())
    answer = settings.pop("answer")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Simulator(answer=lambda _: answer, record=False, **settings) as server:
        print(server.url, flush=True)
        while True:
            sleep(3600)
