"""A network and its tokenizer on disk, as JSON and safetensors."""

import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from code4uie.errors import InputError
from code4uie.student.encoders import load_encoder, load_tokenizer, quietly
from code4uie.student.folders import ENCODER, HEADS
from code4uie.student.labels import Labels
from code4uie.student.manifest import Manifest, damaged
from code4uie.student.network import Network
from code4uie.student.predict import Predictor
from code4uie.student.windows import Reader


def save(network: Network, tokenizer: Any, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with quietly():
        network.encoder.save_pretrained(folder / ENCODER)
        tokenizer.save_pretrained(folder / ENCODER)
    save_file(network.heads.state_dict(), folder / HEADS)


def take_heads(network: Network, folder: Path) -> None:
    """If the network allows wider spans than the saved one, they start as its widest."""
    heads = load_file(folder / HEADS)
    widths = heads["width.weight"]
    heads["width.weight"] = widths[torch.arange(network.heads.widest).clamp(max=len(widths) - 1)]
    network.heads.load_state_dict(heads)


def load(folder: Path, manifest: Manifest) -> Predictor:
    labels, settings = Labels(manifest.schema, manifest.task), manifest.report.settings
    try:
        # A missing folder would be taken for the name of a model to download.
        (folder / ENCODER / "tokenizer.json").stat()
        encoder = str(folder / ENCODER)
        network = Network(load_encoder(encoder), labels, settings.widest)
        network.heads.load_state_dict(load_file(folder / HEADS))
        return Predictor(network, Reader(load_tokenizer(encoder), settings.window), labels, settings)
    except (OSError, SafetensorError, InputError) as error:
        raise damaged(folder, error) from None
