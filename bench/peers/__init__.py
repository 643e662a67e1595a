"""The tools that code4uie is measured against, each in a virtual environment of its own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit

HERE = Path(__file__).resolve().parent
ENVS = HERE.parent / "runs" / "envs"

_FOUND = [("PER", "Ada"), ("ORG", "Acme")]
_PLAIN = json.dumps([{"type": type_, "text": text} for type_, text in _FOUND])

ANSWERS = {
    "aiohttp": _PLAIN,
    "lm-deluge": _PLAIN,
    "curator": _PLAIN,
    "llm-ie": json.dumps([{"entity_text": text, "attr": {"type": type_}} for type_, text in _FOUND]),
    "langextract": json.dumps({"extractions": [{type_: text} for type_, text in _FOUND]}),
}
"""For each peer, a reply with two entities that its parser accepts."""

# A peer inherits no keys and no proxy, and is told to fetch and report nothing.
_INHERITED = ("PATH", "SYSTEMROOT")
_OFFLINE = {
    "TELEMETRY_ENABLED": "false",
    "CURATOR_VIEWER": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


class PeerRun(NamedTuple):
    seconds: float
    """From the peer's first step to its last, less its imports and the reading of the input."""
    finished: int
    """Documents for which the peer handed back a result."""
    lost: int


def environment(name: str) -> Path:
    """The Python of the peer's environment, which is built anew when its requirements change."""
    folder, requirements = ENVS / name, HERE / "requirements" / f"{name}.txt"
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    installed = folder / "installed.txt"
    if not installed.exists() or installed.read_bytes() != requirements.read_bytes():
        print(f"Installing {name} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=sys.platform != "win32", with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "-r", requirements], check=True)
        installed.write_bytes(requirements.read_bytes())
    return python


def run_peer(
    name: str,
    *,
    url: str,
    documents: Path,
    examples: Path,
    concurrency: int,
    rpm: int | None = None,
    tpm: int | None = None,
    output: Path | None = None,
    model: str = "simulated",
) -> PeerRun:
    """Have a peer find the entities in `documents`, one request each, with all of `examples` in the prompt.

    Both are JSONL files of records. The peer is told `rpm` and `tpm` where it has such options. Only
    LangExtract writes `output`. What the peer printed is left in its environment's folder, as last-run.log.
    """
    if name not in ANSWERS:
        raise ValueError(f"{name} is not one of: {', '.join(ANSWERS)}")
    if urlsplit(url).hostname not in ("127.0.0.1", "::1", "localhost"):
        raise ValueError(f"peers run only against this machine, and {url} is elsewhere")
    if output and name != "langextract":
        raise ValueError("only langextract writes an output file")
    python, log = environment(name), ENVS / name / "last-run.log"
    with TemporaryDirectory() as home, log.open("wb") as printed:
        report = Path(home, "report.json")
        paths = {"documents": documents, "examples": examples, "output": output, "report": report}
        job = {"url": url, "model": model, "concurrency": concurrency, "rpm": rpm, "tpm": tpm}
        job |= {key: path and str(path.resolve()) for key, path in paths.items()}
        # A fresh home, so that nothing cached by one run helps the next.
        env = {key: os.environ[key] for key in _INHERITED if key in os.environ} | _OFFLINE | {"HOME": home}
        command = [str(python), str(HERE / f"run_{name.replace('-', '_')}.py"), json.dumps(job)]
        subprocess.run(command, cwd=home, env=env, stdout=printed, stderr=printed, check=False)
        if not report.exists():
            raise RuntimeError(f"{name} could not run: see {log}")
        return PeerRun(**json.loads(report.read_bytes()))
