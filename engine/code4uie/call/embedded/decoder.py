"""Load a network, and decide which tokens it reads in each step."""

import sys
from functools import lru_cache
from threading import Event
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, StoppingCriteriaList

from code4uie.call.embedded import packed
from code4uie.call.embedded.generation import Generation, loading
from code4uie.call.embedded.packed import Chunk, KVCache
from code4uie.compute import int8
from code4uie.compute.device import best_device
from code4uie.errors import JobStopped

CHUNK_TOKENS = 128
STEP_TOKENS = 384
PREFIXES_KEPT = 16


class Decoder:
    """Generates one reply at a time with `generate`, which suits every architecture."""

    def __init__(self, network: Any) -> None:
        self._network = network
        config, end_tokens = network.config.get_text_config(), network.generation_config.eos_token_id
        self.context: int = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self.end_tokens: set[int] = set(end_tokens) if isinstance(end_tokens, list) else {end_tokens} - {None}
        # Greedy, whatever the publisher chose.
        network.generation_config = GenerationConfig()  # type: ignore[no-untyped-call]

    def advance(self, generations: list[Generation]) -> None:
        """Do one step of work on these, the oldest first."""
        if not generations:
            return
        generation = generations[0]

        def restrict(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            return _restricted(scores, generation.allowed)

        def write(tokens: torch.Tensor, _scores: object) -> bool:
            generation.append(int(tokens[0, -1]))
            return generation.reply is not None

        tokens = torch.tensor([generation.tokens], device=self._network.device)
        self._network.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_length=generation.limit,
            logits_processor=[restrict],
            stopping_criteria=StoppingCriteriaList([write]),
        )


class BatchDecoder(Decoder):
    """Continuous batching: prompts are read and replies written side by side, and each joins at any step.

    How a sequence is cut into chunks depends on that sequence alone, so the batch never changes a reply.
    """

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        network.set_attn_implementation(packed.ATTENTION)
        self._prefix = lru_cache(PREFIXES_KEPT)(lambda tokens: KVCache(len(tokens)))
        self._caches: dict[Generation, KVCache] = {}

    @torch.inference_mode()
    def advance(self, generations: list[Generation]) -> None:
        self._caches = {each: self._caches.get(each) or self._new_cache(each) for each in generations}
        step: dict[KVCache, tuple[Generation, Chunk]] = {}
        tokens_left = STEP_TOKENS
        for generation, cache in self._caches.items():
            chunk = _next_chunk(generation, cache)
            if chunk.cache in step:  # An older request is reading the prefix that both need.
                continue
            if chunk.cache is not cache:
                generation.cached_tokens -= len(chunk.tokens)
            step[chunk.cache] = generation, chunk
            if (tokens_left := tokens_left - len(chunk.tokens)) <= 0:
                break
        if step:
            all_logits = packed.forward(self._network, [chunk for _, chunk in step.values()])
            for (generation, chunk), logits in zip(step.values(), all_logits, strict=True):
                if chunk.outputs:
                    _accept(generation, chunk, logits)

    def _new_cache(self, generation: Generation) -> KVCache:
        generation.cached_tokens = len(generation.prefix)
        return KVCache(generation.limit, self._prefix(generation.prefix), length=len(generation.prefix))


def _next_chunk(generation: Generation, cache: KVCache) -> Chunk:
    if (prefix := cache.prefix) and prefix.length < prefix.capacity:
        return Chunk(prefix, list(generation.prefix[prefix.length : prefix.length + CHUNK_TOKENS]))
    unread = generation.tokens[cache.length :]
    if len(unread) > CHUNK_TOKENS:
        return Chunk(cache, unread[:CHUNK_TOKENS])
    draft = generation.draft()
    return Chunk(cache, unread + draft, outputs=1 + len(draft))


def _accept(generation: Generation, chunk: Chunk, logits: torch.Tensor) -> None:
    """Speculative decoding: keep the model's tokens up to the first that differs from the draft."""
    draft = chunk.tokens[len(chunk.tokens) - chunk.outputs + 1 :]
    chosen = _restricted(logits, generation.allowed).argmax(-1).tolist()
    for token, guess in zip(chosen, [*draft, None], strict=True):
        generation.append(token)
        if token != guess or generation.reply:
            break
    chunk.cache.length = len(generation.tokens) - 1


def _restricted(logits: torch.Tensor, allowed: list[int] | None) -> torch.Tensor:
    if allowed is None:
        return logits
    kept = torch.full_like(logits, -torch.inf)
    kept[:, allowed] = logits[:, allowed]
    return kept


def load_decoder(name: str, closing: Event) -> Decoder:
    def stop_if_closing(*_: object) -> None:
        if closing.is_set():
            raise JobStopped("The embedded model is closed.")

    with loading(name):
        network: Any = AutoModelForCausalLM.from_pretrained(name, dtype="auto", trust_remote_code=False)
    can_batch = network.config.model_type in packed.ARCHITECTURES
    device, bfloat16 = best_device()
    for parameter in network.parameters():  # Not the buffers: rotary frequencies need float32.
        parameter.data = parameter.data.to(torch.bfloat16 if bfloat16 else torch.float32)
    network.to(device)
    if can_batch and device == "cpu" and not bfloat16 and int8.is_supported():
        int8.quantize(network)
    for layers in (module for module in network.modules() if isinstance(module, torch.nn.ModuleList)):
        for layer in layers:  # A whole pass can take many seconds, which is too long for Ctrl-C.
            layer.register_forward_pre_hook(stop_if_closing)
    return BatchDecoder(network) if can_batch else Decoder(network)
