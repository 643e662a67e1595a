"""A real llama.cpp or Ollama server finishes a job that is killed, and whose server is restarted.

    python -m bench.servers llamacpp PATH/TO/llama-server MODEL.gguf
    python -m bench.servers ollama PATH/TO/ollama MODEL.gguf

bench/gguf_export.py writes the model. Both servers are on conda-forge, and need separate environments.
"""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.datasets import SETS
from code4uie import Files, evaluate, job_status

SENTENCES = 30
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def serving(kind: str, program: str, model: Path, port: int, folder: Path) -> Iterator[None]:
    """With a context of 512 tokens, so that some prompts must shed examples."""
    env = os.environ | {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    flags = (
        ["serve"]
        if kind == "ollama"
        else ["-m", model, "--host", "127.0.0.1", "--port", port, "-c", 512, "-np", 1]
    )
    server = subprocess.Popen([program, *map(str, flags)], env=env, start_new_session=True, **QUIET)
    try:
        while not _is_up(f"http://127.0.0.1:{port}/{'health' * (kind != 'ollama')}"):
            if server.poll() is not None:
                raise RuntimeError(f"{program} did not start")
            time.sleep(0.2)
        if kind == "ollama" and not (recipe := folder / "Modelfile").exists():
            recipe.write_text(f"FROM {model}\nPARAMETER num_ctx 512\n")
            subprocess.run([program, "create", "small", "-f", recipe], env=env, check=True, **QUIET)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _is_up(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(url):
        return True
    return False


def main(kind: str, program: str, model: Path, folder: Path) -> None:
    data, inputs, output = SETS["conll03"], folder / "gold.jsonl", folder / "results.jsonl"
    inputs.write_bytes(b"".join(record.to_line() for record in data.sample("test", SENTENCES)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    job = [sys.executable, "-m", "code4uie", "extract", inputs, "-o", output, "--schema", data.schema]
    job += [
        "--examples",
        *data.files("pool"),
        "--model",
        f"{kind}:small",
        "--base-url",
        f"http://127.0.0.1:{port}",
    ]

    def run_until(lines: int) -> subprocess.Popen:
        process = subprocess.Popen(job)
        while not output.exists() or output.read_bytes().count(b"\n") < lines:
            if process.poll() is not None:
                raise RuntimeError("the job ended early")
            time.sleep(0.05)
        return process

    with serving(kind, program, model, port, folder):
        with run_until(SENTENCES // 4) as first:
            first.kill()
        second = run_until(SENTENCES // 2)
    time.sleep(6)
    with serving(kind, program, model, port, folder):
        status = second.wait()
    summary, results = job_status(output), list(Files(output))
    print(f"exit status {status}, {len(results)} results, {summary.failed} failed, {summary.retries} retries")
    print(f"F1 {evaluate(results, inputs).overall.f1:.1f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], Path(sys.argv[3]).resolve(), Path(scratch))
