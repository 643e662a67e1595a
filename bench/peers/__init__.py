"""The tools that code4uie is measured against, each in a virtual environment of its own."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit

HERE = Path(__file__).resolve().parent
ENVS = HERE.parent / "runs" / "envs"

REQUIREMENTS = {
    "aiohttp": "aiohttp==3.14.5 orjson uvloop",
    "lm-deluge": "lm-deluge==0.0.168",
    "curator": "bespokelabs-curator==0.1.31",
    "llm-ie": "llm-ie==1.4.3 openai",
    "langextract": "langextract[openai]==1.7.1",
}
"""The releases that docs/benchmarks.md reports on."""

# A peer runs on the same Python as code4uie, unless it cannot be installed there.
_OLDER_PYTHON = {"curator": "3.12"}  # It pins a pandas whose wheels end there.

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
    folder, version = ENVS / name, _OLDER_PYTHON.get(name, sysconfig.get_python_version())
    installed, wanted = folder / "installed.txt", f"Python {version}: {REQUIREMENTS[name]}"
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {name} into {folder}", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        env = os.environ | {"PYENV_VERSION": version}  # pyenv hides all versions but the chosen one.
        subprocess.run([*uv, "venv", "--no-project", "--clear", "-p", version, folder], env=env, check=True)
        # Compiled now, or the peer's late imports would be compiled while it is timed.
        install = ["pip", "install", "--compile-bytecode", "-p", folder, *REQUIREMENTS[name].split()]
        subprocess.run([*uv, *install], check=True)
        installed.write_text(wanted)
    return folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"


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
    chunk_chars: int | None = None,
) -> PeerRun:
    """Have a peer find the entities in `documents`, one request each, with all of `examples` in the prompt.

    Both are JSONL files of records. The peer is told `rpm` and `tpm` where it has such options. Only
    LangExtract writes `output`, and cuts documents into requests of `chunk_chars`. What the peer printed is
    left in its environment's folder, as last-run.log.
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
        job["chunk_chars"] = chunk_chars
        job |= {key: path and str(path.resolve()) for key, path in paths.items()}
        # A fresh home, so that nothing cached by one run helps the next.
        env = {key: os.environ[key] for key in _INHERITED if key in os.environ} | _OFFLINE | {"HOME": home}
        command = [str(python), str(HERE / f"run_{name.replace('-', '_')}.py"), json.dumps(job)]
        subprocess.run(command, cwd=home, env=env, stdout=printed, stderr=printed, check=False)
        if not report.exists():
            raise RuntimeError(f"{name} could not run: see {log}")
        return PeerRun(**json.loads(report.read_bytes()))
