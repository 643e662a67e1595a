"""From examples to a student's folder: survey, fit, calibrate, score and save."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import orjson
import torch

from code4uie.errors import InputError
from code4uie.records import Record
from code4uie.score import Score, measures_of, score
from code4uie.student import weights
from code4uie.student.calibration import Calibration
from code4uie.student.encoders import DEFAULT_LAYERS, choose_base, load_encoder, load_tokenizer, longest_input
from code4uie.student.fit import Trainer
from code4uie.student.folders import ENCODER, Earlier, publish, workspace
from code4uie.student.labels import Labels
from code4uie.student.manifest import VERSION, Manifest, Report, Settings, read_manifest
from code4uie.student.network import Network
from code4uie.student.predict import Predictor
from code4uie.student.progress import Progress
from code4uie.student.survey import Survey
from code4uie.student.windows import Reader

_HELD_OUT_A_MINUTE = 400
_SHORTEST_WINDOW = 128
_TEXTS_MEASURED = 1_000
_EXAMPLES_TRIED = 20


def train(
    examples: Sequence[Record],
    labels: Labels,
    folder: Path,
    base: str | None,
    minutes: float,
    seed: int,
    passes: int | None,
    earlier: Earlier | None,
    clock: Callable[[], float],
    on_progress: Callable[[Progress], None],
) -> Report:
    unseen = earlier.unseen if earlier else len(examples)
    base = str(earlier.folder / ENCODER) if earlier else base
    survey = Survey(examples, labels, seed, unseen, most_held_out=round(_HELD_OUT_A_MINUTE * minutes))
    asked = [
        VERSION,
        survey.fingerprint,
        labels.schema.classes,
        labels.task,
        base,
        float(minutes),
        seed,
        passes,
    ]
    trained_from = hashlib.sha256(orjson.dumps(asked)).hexdigest()
    with workspace(folder) as work, torch.random.fork_rng([]):
        with suppress(InputError):
            if (finished := read_manifest(folder)).trained_from == trained_from:
                return finished.report
        texts = [example.text for example in survey.sample[:: 1 + len(survey.sample) // _TEXTS_MEASURED]]
        before_loading = clock()
        base, layers = (base, None) if base else (choose_base(texts), DEFAULT_LAYERS)
        torch.manual_seed(seed)
        tokenizer, encoder = load_tokenizer(base), load_encoder(base, layers)
        loading = clock() - before_loading

        def elapsed() -> float:
            """Without the loading, as a slow download would leave no time to learn."""
            return clock() - loading

        # A student does best on text as long as its examples, so its windows have that length.
        usual = np.percentile([len(tokens) for tokens in tokenizer(texts, verbose=False).input_ids], 99)
        window = min(max(int(usual), _SHORTEST_WINDOW), longest_input(tokenizer, encoder))
        settings = Settings(
            base,
            encoder.config.num_hidden_layers,
            minutes,
            seed,
            passes or _passes(len(survey.positions)),
            window,
            survey.widest(),
            survey.overlaps(),
            survey.untyped(),
            survey.untaught(),
        )
        network, reader = Network(encoder, labels, settings.widest), Reader(tokenizer, window)
        if earlier:
            weights.take_heads(network, earlier.folder)
        trainer = Trainer(network, reader, labels, settings, work / f"{trained_from}.safetensors")
        before_kill = trainer.state.seconds
        trainer.run(examples, survey, elapsed, on_progress)
        passes = trainer.state.passes
        del trainer  # Frees the optimizer's memory.

        weights.save(network, tokenizer, draft := work / "student")
        predictor = Predictor(network, reader, labels, settings)
        calibrations, by_type = _assess(predictor, labels, survey.held_out, passes / len(survey.positions))
        mute = _finds_nothing(predictor, calibrations, labels, survey.sample)
        held_out = len(survey.held_out)
        total = len(survey.positions) + held_out
        report = Report(
            settings, total, held_out, passes, before_kill + elapsed(), survey.mentions, by_type, mute
        )
        publish(draft, Manifest(labels.schema, labels.task, report, calibrations, trained_from), folder)
        return report


def _passes(examples: int) -> int:
    """Past this, training gains nothing: 30 times through 100 examples, or 10 times through 10,000."""
    return round(100 * float(examples**0.75))


def _finds_nothing(
    predictor: Predictor, calibrations: dict[str, Calibration], labels: Labels, examples: list[Record]
) -> bool:
    def has_items(record: Record) -> bool:
        if labels.task.events_given:
            return any(event.arguments for event in record.events or ())
        return any(getattr(record, kind) for kind in labels.task.kinds)

    return not any(
        has_items(predictor.result(example, predictor.guess([example])[0], calibrations)[0])
        for example in islice(filter(has_items, examples), _EXAMPLES_TRIED)
    )


def _assess(
    predictor: Predictor, labels: Labels, held_out: list[Record], epochs: float
) -> tuple[dict[str, Calibration], dict[str, dict[str, Score]]]:
    gold = [replace(example, id=str(number)) for number, example in enumerate(held_out)]
    found = predictor.guess(gold)
    calibrations = predictor.calibrations(gold, found, epochs)
    results = [predictor.result(*pair, calibrations)[0] for pair in zip(gold, found, strict=True)]
    try:
        by_type = score(results, gold, measures_of(labels.task)).by_type
    except InputError:  # Too few were held out to hold a label.
        by_type = {}
    return calibrations, {measure: dict(scores) for measure, scores in by_type.items()}
