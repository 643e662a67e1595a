"""Request fields that help where the model takes them, and the search for the values that it takes.

Each purpose has a ladder: the fields to send for it, best first. A request that draws a 400 is tried on
lower steps, and other requests follow only once it has succeeded there. So one bad document changes nothing.
"""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import product

from code4uie.records import Json

Ladder = Sequence[Json]
"""It ends in `{}` if a request can do without it. The value `...` is one that each request fills in."""
Steps = tuple[int, ...]
"""A place on each ladder."""

_UNKNOWN_FIELD = re.compile(
    r"unrecognized request|unknown (parameter|name|field)|unsupported_parameter|extra.(inputs|forbidden)",
    re.I,
)


class OptionalFields:
    """A `request` is whatever tells one call from another. The items of a batch go as one, under None."""

    def __init__(self, ladders: Mapping[str, Ladder], users_own: Collection[str]) -> None:
        """Of two ladders, the later gives way first. One with a field that the user sets never does."""
        self._ladders = {
            purpose: ladder[:1] if any(name in users_own for step in ladder for name in step) else ladder
            for purpose, ladder in ladders.items()
        }
        self._left_to_try: dict[Hashable, list[Steps]] = {}
        self._settle((0,) * len(ladders), proven=False)

    def of(self, request: Hashable = None) -> Json:
        left = self._left_to_try and self._left_to_try.get(request)
        return self._fields_at(left[0]) if left else self._fields

    def accepted(self, sent: Json, request: Hashable) -> None:
        if not self._proven or (self._left_to_try and self._left_to_try.get(request)):
            self._settle(self._steps_of(sent), proven=True)

    def rejected(self, sent: Json, request: Hashable, complaint: str) -> bool:
        """Rule out what was sent, and say whether there is anything else to try."""
        tried = self._steps_of(sent)
        named = {name for name in self._fields_at(tried) if is_named(name, complaint)}
        left = self._left_to_try.get(request)
        if left is None:
            # Fields that have worked are doubted only by name, and never for a whole batch.
            left = self._lower_steps() if not self._proven or (named and request) else [self._steps]
        left = [steps for steps in left if not self._is_ruled_out(steps, tried, named, complaint)]
        if left and not named and not self._proven and self._changes_required(tried, left[0]):
            left = []  # A server may ignore the other name of a field that it needs, such as the cap.
        self._left_to_try[request] = left
        if not left and request:
            del self._left_to_try[request]
        return bool(left)

    def state(self) -> Json:
        """The ladders are in it so that steps saved under other ladders are not misread."""
        return {
            "ladders": repr(self._ladders),
            "steps": list(self._steps),
            "proven": self._proven,
            "left_to_try": [list(steps) for steps in self._left_to_try.get(None, ())],
        }

    def restore(self, state: Json) -> None:
        if state.get("ladders") == repr(self._ladders):
            self._settle(tuple(state["steps"]), proven=state["proven"])
            if state["left_to_try"]:
                self._left_to_try[None] = [tuple(steps) for steps in state["left_to_try"]]

    def _settle(self, steps: Steps, *, proven: bool) -> None:
        self._steps, self._fields, self._proven = steps, self._fields_at(steps), proven
        self._left_to_try.clear()

    def _lower_steps(self) -> list[Steps]:
        ladders = zip(self._steps, self._ladders.values(), strict=True)
        return list(product(*(range(step, len(ladder)) for step, ladder in ladders)))

    def _is_ruled_out(self, steps: Steps, tried: Steps, named: set[str], complaint: str) -> bool:
        if not named:
            return steps == tried
        fields, sent = self._fields_at(steps), self._fields_at(tried)
        if _UNKNOWN_FIELD.search(complaint):
            return not named.isdisjoint(fields)
        return all(name in fields and fields[name] == sent[name] for name in named)

    def _changes_required(self, before: Steps, after: Steps) -> bool:
        changes = zip(before, after, self._ladders.values(), strict=True)
        return any(old != new and ladder[-1] for old, new, ladder in changes)

    def _fields_at(self, steps: Steps) -> Json:
        ladders = zip(steps, self._ladders.values(), strict=True)
        return {name: value for step, ladder in ladders for name, value in ladder[step].items()}

    def _steps_of(self, sent: Json) -> Steps:
        def was_sent(step: Json) -> bool:
            return all(name in sent and value in (..., sent[name]) for name, value in step.items())

        ladders = self._ladders.values()
        return tuple(next((at for at, step in enumerate(ladder) if was_sent(step)), 0) for ladder in ladders)


def is_named(field: str, complaint: str) -> bool:
    return bool(re.search(rf"\b{re.escape(field)}\b", complaint, re.IGNORECASE))
