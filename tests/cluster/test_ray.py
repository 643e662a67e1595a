import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from code4uie.retrieve.static import DEFAULT_ENCODER

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Ray's head calls out to cloud metadata services, which a test has no business doing.
OWN_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_without_ray_the_message_fits_the_python(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    advice = {14: 'pip install ".[ray]"', 15: "no build for Python 3.15"}[sys.version_info.minor]
    done = job.run("--ray", "auto")
    assert (done.status, job.paid) == (2, 0)
    assert advice in done.err


@pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed, and has no build for Python 3.15")
def test_jobs_on_a_cluster_of_two_nodes():
    if sys.platform != "linux" or subprocess.run([*OWN_NETWORK, "true"]).returncode:
        pytest.skip("this needs a network namespace, from Linux's unshare and ip")
    AutoTokenizer.from_pretrained(SMALL), AutoModelForCausalLM.from_pretrained(SMALL)
    for name in ("model.safetensors", "tokenizer.json"):
        hf_hub_download(DEFAULT_ENCODER, name)
    inner = [sys.executable, "-m", "pytest", "-q", "--tb=short", Path(__file__).with_name("on_ray.py")]
    done = subprocess.run(
        [*OWN_NETWORK, *inner], env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
