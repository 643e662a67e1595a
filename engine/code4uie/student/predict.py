"""A network at work: pieces of text in, records with calibrated confidences out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from code4uie.compute import int8
from code4uie.compute.memory import release_memory
from code4uie.records import EventMention, Kind, Record
from code4uie.score import argument_key, comparable, key, measures_of
from code4uie.score.measures import KIND_OF
from code4uie.student.calibration import Calibration, calibrate
from code4uie.student.decode import Guess, guesses
from code4uie.student.labels import Labels
from code4uie.student.manifest import Settings
from code4uie.student.network import Network
from code4uie.student.windows import Reader, batches

_BATCH_TOKENS = {"cpu": 1_024, "mps": 4_096, "cuda": 8_192}
_FEW_WINDOWS = 32
"""So few leave little to give back, and a single text should not wait for that."""


class Predictor:
    """Takes over the network, and puts it in the fastest number format that the hardware has."""

    def __init__(self, network: Network, reader: Reader, labels: Labels, settings: Settings) -> None:
        self._network, self._reader, self._labels, self._settings = network, reader, labels, settings
        network.eval().requires_grad_(False)
        if network.has_bfloat16:
            network.encoder.to(torch.bfloat16)
        elif network.device == "cpu" and int8.is_supported():
            int8.quantize(network.encoder)

    def guess(self, pieces: Sequence[Record]) -> list[list[Guess]]:
        found: list[list[Guess]] = [[] for _ in pieces]
        windows = self._reader.windows([piece.text for piece in pieces])
        with torch.inference_mode():
            for batch in batches(windows, _BATCH_TOKENS[self._network.device], len(windows)):
                for window, some in guesses(self._network, self._labels, self._settings, batch, pieces):
                    found[window.piece] += some
        if len(windows) > _FEW_WINDOWS:
            release_memory()
        return found

    def calibrations(
        self, examples: Sequence[Record], found: Sequence[list[Guess]], epochs: float
    ) -> dict[str, Calibration]:
        """From the guesses for conformed examples that the network has not seen."""
        evidence, right = defaultdict(list), defaultdict(list)
        gold: defaultdict[str, int] = defaultdict(int)
        for example, some in zip(examples, found, strict=True):
            keys = gold_keys(example)
            for measure, expected in keys.items():
                gold[measure] += len(expected)
            for guess in some:
                judged = [(guess, match(guess.item, example))]
                judged += [(inner, argument_key(guess.item, inner.item)) for inner in guess.arguments]
                for each, its_key in judged:
                    if each.measure in keys:
                        evidence[each.measure].append(each.evidence)
                        right[each.measure].append(its_key in keys[each.measure])
        return {m: calibrate(evidence[m], right[m], gold[m], epochs) for m in measures_of(self._labels.task)}

    def result(
        self, piece: Record, found: list[Guess], calibrations: Mapping[str, Calibration]
    ) -> tuple[Record, float]:
        """The guesses that are likely enough, and how many items are expected to be wrong or missing."""
        errors = 0.0

        def kept(some: list[Guess]) -> Iterator[tuple[str, Any]]:
            nonlocal errors
            for guess in some:
                arguments = tuple(sorted((item for _, item in kept(guess.arguments)), key=_position))
                item = replace(guess.item, arguments=arguments) if arguments else guess.item
                if not (calibration := calibrations.get(guess.measure)):  # The event was given.
                    yield guess.measure, item
                    continue
                chance = calibration.confidence(guess.evidence)
                # An event with a likely argument is there, even if the words of its trigger are in doubt.
                if chance >= calibration.threshold or arguments:
                    errors += 1 - chance
                    yield guess.measure, replace(item, confidence=round(chance, 3), source="student")
                else:
                    errors += chance

        lists: dict[Kind, list[Any]] = {kind: [] for kind in self._labels.task.kinds}
        for measure, item in kept(found):
            lists[KIND_OF[measure]].append(item)
        items: dict[str, Any] = {kind: tuple(sorted(some, key=_position)) for kind, some in lists.items()}
        if self._labels.task.events_given:
            filled = {key(event): event for event in items["events"]}
            items["events"] = tuple(_filled(given, filled.get(key(given))) for given in piece.events or ())
        return Record(piece.id, piece.text, piece.meta, **items), errors


def gold_keys(example: Record) -> dict[str, set[Any]]:
    """The keys of the right items, for each measure that the example is labelled for."""
    keys = {
        measure: set(map(key, getattr(example, kind)))
        for measure, kind in KIND_OF.items()
        if kind in example.labelled and measure != "arguments"
    }
    if example.events is not None:
        keys["arguments"] = {
            argument_key(event, each) for event in example.events for each in event.arguments
        }
    return keys


def match(item: Any, example: Record) -> Any:
    """An item's key. A relation's ends need no types where the example's have none."""
    if hasattr(item, "head"):
        (item,) = comparable(Record("", "", relations=(item,)), example).relations or ()
    return key(item)


def _filled(given: EventMention, found: EventMention | None) -> EventMention:
    if found is None:  # The student lacks its type, or it has no trigger.
        return replace(given, arguments=())
    return replace(given, arguments=found.arguments, attributes=found.attributes)


def _position(item: Any) -> list[tuple[int, int]]:
    return [(m.start, -m.end) for m in ((item.mention,) if hasattr(item, "role") else item.mentions())]
