"""Pretrained encoders: which one suits the examples, and loading it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging import ERROR
from typing import Any

from safetensors import SafetensorError
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from code4uie.errors import InputError
from code4uie.student.windows import find_words

ENGLISH = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_LAYERS = 6
"""Only the lower half of either is used. It learns and answers twice as fast, and loses little."""

_FEW_TOKENS_A_WORD = 1.25
_UNKNOWN_COST = 3
_ENGLISH_WORDS = {"the", "of", "and", "to", "with", "that", "is", "was", "for", "it", "you"}
_ENGLISH_SHARE = 0.11  # They are about a sixth of English prose, be it news, medicine or tweets.


def choose_base(texts: Sequence[str]) -> str:
    """English is known by its commonest words or, in headlines and lists, by being in the vocabulary."""
    words = [word[0].lower() for text in texts for word in find_words(text) if word[0][0].isalpha()]
    if sum(word in _ENGLISH_WORDS for word in words) >= _ENGLISH_SHARE * len(words):
        return ENGLISH
    tokenizer = load_tokenizer(ENGLISH)
    tokens = tokenizer(" ".join(words), add_special_tokens=False, verbose=False).input_ids
    cost = len(tokens) + (_UNKNOWN_COST - 1) * tokens.count(tokenizer.unk_token_id)
    return ENGLISH if cost <= _FEW_TOKENS_A_WORD * len(words) else MULTILINGUAL


def load_tokenizer(name: str) -> Any:
    with _loading(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.is_fast:
        raise InputError(f"the encoder {name} has no tokenizer.json, which is needed for exact offsets")
    return tokenizer


def load_encoder(name: str, layers: int | None = None) -> Any:
    depth: dict[str, Any] = {"num_hidden_layers": layers} if layers else {}
    with _loading(name):
        # Links are scored from the attention weights, which only the eager implementation gives.
        encoder = AutoModel.from_pretrained(
            name, dtype="float32", attn_implementation="eager", trust_remote_code=False, **depth
        )
    if encoder.config.is_encoder_decoder:
        raise InputError(f"{name} is an encoder with a decoder. Give an encoder alone, such as {ENGLISH}")
    return encoder


def longest_input(tokenizer: Any, encoder: Any) -> int:
    # RoBERTa and its kin keep two positions for themselves.
    return int(
        min(512, tokenizer.model_max_length, getattr(encoder.config, "max_position_embeddings", 514) - 2)
    )


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' progress bars, and its notes on the layers that a student does not use."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the encoder {name}: {str(error).splitlines()[0]}") from None
