"""Load a network, and decide which tokens it reads in each step."""

import sys
from functools import lru_cache
from threading import Event
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, StoppingCriteriaList

from code4uie import int8
from code4uie.call.embedded import packed
from code4uie.call.embedded.answer import Answer, loading
from code4uie.call.embedded.packed import Memory, Piece
from code4uie.errors import JobStopped
from code4uie.hardware import best_device

PIECE_TOKENS = 128
STEP_TOKENS = 384
PREFIXES_KEPT = 16


class Decoder:
    """Writes one answer at a time with `generate`, which suits every architecture."""

    def __init__(self, network: Any) -> None:
        self._network = network
        config, ends = network.config.get_text_config(), network.generation_config.eos_token_id
        self.context: int = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self.ends: set[int] = set(ends) if isinstance(ends, list) else {ends} - {None}
        # Greedy, whatever the publisher chose.
        network.generation_config = GenerationConfig()  # type: ignore[no-untyped-call]

    def advance(self, answers: list[Answer]) -> None:
        """Do one step's work towards these answers, the oldest first."""
        for answer in answers[:1]:
            self._generate(answer)

    def _generate(self, answer: Answer) -> None:
        def restrict(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            return _restricted(scores, answer.choices)

        def write(tokens: torch.Tensor, _scores: object) -> bool:
            answer.write(int(tokens[0, -1]))
            return answer.reply is not None

        tokens = torch.tensor([answer.tokens], device=self._network.device)
        self._network.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_length=answer.limit,
            logits_processor=[restrict],
            stopping_criteria=StoppingCriteriaList([write]),
        )


class BatchDecoder(Decoder):
    """Reads prompts and writes answers side by side, so an answer joins or leaves at any step.

    How a sequence is cut into pieces depends on that sequence alone, and so does its arithmetic.
    """

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        network.set_attn_implementation(packed.ATTENTION)
        self._prefix = lru_cache(PREFIXES_KEPT)(lambda tokens: Memory(len(tokens)))
        self._memories: dict[Answer, Memory] = {}

    @torch.inference_mode()
    def advance(self, answers: list[Answer]) -> None:
        self._memories = {answer: self._memories.get(answer) or self._admit(answer) for answer in answers}
        step: dict[Memory, tuple[Answer, Piece]] = {}
        room = STEP_TOKENS
        for answer, memory in self._memories.items():
            piece = _next_piece(answer, memory)
            if piece.memory in step:  # An older answer is reading the prefix that both need.
                continue
            if piece.memory is not memory:
                answer.reused -= len(piece.tokens)
            step[piece.memory] = answer, piece
            if (room := room - len(piece.tokens)) <= 0:
                break
        if step:
            all_logits = packed.forward(self._network, [piece for _, piece in step.values()])
            for (answer, piece), logits in zip(step.values(), all_logits, strict=True):
                if piece.outputs:
                    _accept(answer, piece, logits)

    def _admit(self, answer: Answer) -> Memory:
        answer.reused = len(answer.shared)
        return Memory(answer.limit, self._prefix(answer.shared), length=len(answer.shared))


def _next_piece(answer: Answer, memory: Memory) -> Piece:
    if (prefix := memory.prefix) and prefix.length < prefix.capacity:
        return Piece(prefix, list(answer.shared[prefix.length : prefix.length + PIECE_TOKENS]))
    unread = answer.tokens[memory.length :]
    if len(unread) > PIECE_TOKENS:
        return Piece(memory, unread[:PIECE_TOKENS])
    draft = answer.draft()
    return Piece(memory, unread + draft, outputs=1 + len(draft))


def _accept(answer: Answer, piece: Piece, logits: torch.Tensor) -> None:
    """Write the model's choices for as long as the draft foresaw them, and forget the rest of the draft."""
    draft = piece.tokens[len(piece.tokens) - piece.outputs + 1 :]
    chosen = _restricted(logits, answer.choices).argmax(-1).tolist()
    for token, guess in zip(chosen, [*draft, None], strict=True):
        answer.write(token)
        if token != guess or answer.reply:
            break
    piece.memory.length = len(answer.tokens) - 1


def _restricted(logits: torch.Tensor, choices: list[int] | None) -> torch.Tensor:
    if choices is None:
        return logits
    kept = torch.full_like(logits, -torch.inf)
    kept[:, choices] = logits[:, choices]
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
    for module in network.modules():
        if isinstance(module, torch.nn.ModuleList):
            for layer in module:  # A whole pass can take many seconds, which is too long for Ctrl-C.
                layer.register_forward_pre_hook(stop_if_closing)
    return BatchDecoder(network) if can_batch else Decoder(network)
