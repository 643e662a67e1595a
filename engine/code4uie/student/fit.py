"""The training loop. It ends with its passes or its time, and goes on from a checkpoint after a kill."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from code4uie.compute.memory import release_memory
from code4uie.records import Record
from code4uie.student.labels import Labels
from code4uie.student.lessons import LESSON_SIZE, lesson_for
from code4uie.student.loss import loss
from code4uie.student.manifest import Settings
from code4uie.student.network import Network
from code4uie.student.progress import Progress
from code4uie.student.survey import Survey
from code4uie.student.windows import Reader, batches

_ENCODER_RATE = 2e-4
"""For an encoder 384 wide and 6 deep. A larger one needs a lower rate."""
_HEADS_RATE = 1e-3
_TABLES_RATE = 2e-2
"""The vectors for widths and distances start at zero, and have far to go."""
_WARM_UP_STEPS = 60
_BATCH_TOKENS = 288
"""Many small steps learn more than a few large ones. A CPU would be slow to multiply smaller batches."""
_CHECKPOINT_SECONDS = 30
_WEIGHTS_SAVED_A_SECOND = 25e6


@dataclass
class _State:
    lessons: int = 0
    steps: int = 0
    passes: int = 0
    seconds: float = 0
    """Of the whole call, and of the killed calls before it."""
    training_seconds: float = 0


class Trainer:
    def __init__(
        self, network: Network, reader: Reader, labels: Labels, settings: Settings, checkpoint: Path
    ) -> None:
        self._network, self._reader, self._labels, self._settings = network, reader, labels, settings
        self._checkpoint = checkpoint
        network.encoder.eval()  # In so short a training, its dropout would only slow it down.
        self._weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._seconds_to_save = 1 + sum(map(torch.numel, network.parameters())) / _WEIGHTS_SAVED_A_SECOND
        config = network.encoder.config
        size = config.hidden_size / 384 * (config.num_hidden_layers / 6) ** 0.5
        rates = dict.fromkeys(network.encoder.parameters(), _ENCODER_RATE / max(1, size))
        for part in network.heads.modules():
            is_table = isinstance(part, torch.nn.Embedding) and part is not network.heads.shape
            rates |= dict.fromkeys(part.parameters(recurse=False), _TABLES_RATE if is_table else _HEADS_RATE)
        self._rates = list(dict.fromkeys(rates.values()))
        groups = [{"params": [w for w in self._weights.values() if rates[w] == rate]} for rate in self._rates]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self.state = self._restore()

    def run(
        self,
        examples: Sequence[Record],
        survey: Survey,
        elapsed: Callable[[], float],
        on_progress: Callable[[Progress], None],
    ) -> None:
        """`elapsed` gives the seconds since this call to train began."""
        state, settings = self.state, self._settings
        earlier, saved = state.seconds, elapsed()
        most_windows = int(np.clip(len(survey.positions) // 16, 4, 32))
        while True:
            lesson = lesson_for(state.lessons, examples, survey, self._labels, settings)
            windows = self._reader.windows([example.text for example in lesson.examples])
            groups = batches(windows, _BATCH_TOKENS, most_windows)
            torch.manual_seed(lesson.seed)
            passes = state.passes
            for number, at in enumerate(torch.randperm(len(groups)).tolist(), 1):
                before = elapsed()
                state.seconds = earlier + before
                if state.steps and (done := self._done(len(survey.held_out))) >= 1:
                    return
                error = loss(self._network, self._labels, groups[at], lesson.examples)
                done = done if state.steps else 0.0
                self._step(error, min(1, (state.steps + 1) / _WARM_UP_STEPS) * (1 - done))
                state.steps += 1
                state.passes = passes + lesson.passes * number // len(groups)
                state.training_seconds += elapsed() - before
                on_progress(Progress(done, state.passes, state.seconds, error.item() / len(groups[at])))
            release_memory()
            state.lessons += 1
            state.seconds = earlier + elapsed()
            if state.seconds >= 60 * settings.minutes:
                return
            if elapsed() - saved >= _CHECKPOINT_SECONDS:
                self._save()
                saved = elapsed()

    def _done(self, held_out: int) -> float:
        """The share of training that is behind, by passes or by time, whichever is further."""
        state = self.state
        # Scoring an example takes under a third as long as learning from one.
        reserve = (
            self._seconds_to_save + held_out * state.training_seconds / max(state.passes, LESSON_SIZE) / 3
        )
        left = 60 * self._settings.minutes - reserve - state.seconds
        # Time counts only after its first fifth, so that a run with time to spare never depends on the clock.
        by_time = 1 - left / (0.8 * (state.training_seconds + left)) if left > 0 else 1
        return max(state.passes / self._settings.passes, by_time)

    def _step(self, error: torch.Tensor, rate: float) -> None:
        for group, full_rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = full_rate * rate
        torch.autograd.backward(error)
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()

    def _save(self) -> None:
        tensors = {name: weight.detach() for name, weight in self._weights.items()}
        for name, weight in self._weights.items():
            tensors |= {f"{name}/{part}": value for part, value in self._optimizer.state[weight].items()}
        draft = self._checkpoint.with_suffix(".draft")
        save_file(tensors, draft, {"state": orjson.dumps(asdict(self.state)).decode()})
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(self._checkpoint)

    def _restore(self) -> _State:
        try:
            checkpoint: Any = safe_open(self._checkpoint, "pt")
        except FileNotFoundError, SafetensorError:
            return _State()
        with checkpoint, torch.no_grad():
            for key in checkpoint.keys():  # noqa: SIM118
                name, _, part = key.partition("/")
                value = checkpoint.get_tensor(key).to(self._network.device, copy=True)
                if part:
                    self._optimizer.state[self._weights[name]][part] = value
                else:
                    self._weights[name].copy_(value)
            return _State(**orjson.loads(checkpoint.metadata()["state"]))
