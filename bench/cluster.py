"""A Ray cluster of two one-core nodes on loopback, and how a job bound by MPNet scales on it.

    unshare -rn sh -c 'ip link set lo up; HF_HUB_OFFLINE=1 python -m bench.cluster'

Ray's head asks cloud metadata services about its machine even with usage reports off. A network of its
own keeps that on this machine, so run anything that downloads MPNet once beforehand.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from bench.datasets import SETS, table
from bench.endpoint import endpoint
from bench.workload import command, documents, finish


@contextmanager
def two_nodes(caches: Path) -> Iterator[SimpleNamespace]:
    with head(caches) as address, node(address, caches) as second:
        yield SimpleNamespace(address=address, second=second)


@contextmanager
def head(caches: Path) -> Iterator[str]:
    os.environ |= {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with _started(["--head", f"--port={port}", "--include-dashboard=false"], caches / "head"):
        yield f"127.0.0.1:{port}"


def node(address: str, caches: Path):
    return _started([f"--address={address}"], caches / "second")


@contextmanager
def _started(flags: list[str], cache: Path) -> Iterator[subprocess.Popen]:
    """Each node has a cache of its own, so it can get the index only through Ray."""
    start = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--block",
        "--num-cpus=1",
        "--node-ip-address=127.0.0.1",
    ]
    env = os.environ | {"CODE4UIE_CACHE": str(cache), "PYTHONUNBUFFERED": "1"}
    process = subprocess.Popen(
        [*start, "--object-store-memory=500000000", *flags],
        env=env,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        if not any("--block" in line for line in process.stdout):
            raise RuntimeError("Ray did not start")
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


if __name__ == "__main__":
    data, rows = SETS["conll04"], []
    flags = [
        "--schema",
        data.schema,
        "--task",
        "ner",
        "--examples",
        *data.files("pool"),
        "--retrieval",
        "embedding",
    ]
    with TemporaryDirectory() as caches, ExitStack() as stack:
        address = stack.enter_context(head(Path(caches)))
        for workers in (1, 2):
            if workers == 2:
                stack.enter_context(node(address, Path(caches)))
            with endpoint() as served:
                output = f"{caches}/{workers}.jsonl"
                finish(
                    command(
                        documents(1_400 * workers), "-o", output, *flags, "--ray", address, url=served.url
                    )
                )
            # Sentences come from the workers in large loads, so the middle of a run would give a skewed rate.
            rows.append([workers, served.accepted / (served.last_accepted - served.first_accepted)])
    print(table(["One-core workers", "Sentences a second"], rows))
