"""`code4uie bench`."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from code4uie.api import sweep
from code4uie.call.prices import dollars
from code4uie.cli import display, flags, jobs


def add_arguments(parser: ArgumentParser) -> None:
    jobs.add_flags(parser)
    group = parser.add_argument_group("the sweep")
    group.add_argument(
        "--calls", type=int, default=400, metavar="N", help="calls to spend in all (default: 400)"
    )
    group.add_argument(
        "--simulate",
        type=float,
        metavar="SECONDS",
        help="use the simulator, with this latency and --rpm and --tpm as its quota",
    )
    group.add_argument("--json", action="store_true")
    group.add_argument("--plot", metavar="FILE", help="a PNG, SVG or PDF")


def run(arguments: Namespace) -> int:
    with ExitStack() as stack:
        if arguments.simulate is not None:
            arguments.base_url = stack.enter_context(
                sweep.simulator(arguments.simulate, arguments.rpm, arguments.tpm)
            )
            arguments.model = arguments.model or "openai:simulated"
            arguments.rpm = arguments.tpm = arguments.api_key_env = None
            arguments.budget = math.inf
        arguments.model = arguments.model or "local"
        steps = stack.enter_context(jobs.extractor(arguments)).sweep(
            flags.files(arguments), calls=arguments.calls
        )
    best = sweep.best(steps)
    if arguments.json:
        display.as_json({"concurrency": best.concurrency, "steps": steps})
    else:
        _show_sweep(steps, best)
    if arguments.plot:
        sweep.plot(steps, Path(arguments.plot))
    return 0


def _show_sweep(steps: Sequence[sweep.Step], best: sweep.Step) -> None:
    rows = [
        [
            *(f"{count:,}" for count in (step.concurrency, step.calls, step.failed)),
            f"{step.documents_a_second:,.2f}",
            f"{step.tokens_a_second:,.0f}",
            *(f"{step.latency.get(percentile, 0):.3f}" for percentile in ("p50", "p90", "p99")),
            "-" if step.cost_a_thousand_documents is None else dollars(step.cost_a_thousand_documents),
            step.bottleneck,
        ]
        for step in steps
    ]
    display.table(
        [
            "in flight",
            "calls",
            "failed",
            "docs/s",
            "tokens/s",
            "p50 s",
            "p90 s",
            "p99 s",
            "$/1,000 docs",
            "bottleneck",
        ],
        rows,
    )
    stages = {**best.stage_seconds, "model (p50)": best.latency.get("p50", 0) * best.calls}
    display.write(
        "\nms a call: "
        + ", ".join(f"{stage} {1000 * s / (best.calls or 1):.2f}" for stage, s in stages.items())
    )
    more = " (the widest that was tried: more --calls would try wider)" * (best is steps[-1])
    display.write(f"Use --concurrency {best.concurrency}{more}")
