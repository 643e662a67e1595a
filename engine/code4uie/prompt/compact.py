"""The default prompt: one line a class, two lines an example, and the nearest example last."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import starmap

from code4uie.prompt.form import Prompt, Shot
from code4uie.prompt.miniature import miniature
from code4uie.prompt.recipe import ABOUT_VALUES, Recipe, annotation, marked, quote
from code4uie.records import EventMention, Record
from code4uie.schema.model import BASE_OF_KIND, Class, Role, Schema
from code4uie.split import Passage
from code4uie.task import Task

_STOP = ("\n\n", "\ntext =")
_OPENING = "result = ["
_FEW_EXAMPLES = 8


class CompactRecipe(Recipe):
    def __init__(self, schema: Schema, task: Task, pool: Sequence[Record], *, version: int = 2) -> None:
        super().__init__(schema, task, pool, version=version)
        self._shot = lru_cache(maxsize=20_000)(lambda pick: self._worked(pool[pick]))
        classes = "\n".join(self._line(cls, with_fields=False) for cls in self.classes)
        answer = f"Answer in one line: from {self.module} import <their names, or None>"
        self._first_header = f"{classes}\n# Which classes occur in text? {answer}"

    @staticmethod
    def default_k(examples: int) -> int:
        return examples if examples <= _FEW_EXAMPLES else 4

    def extraction(self, piece: Record, picks: Sequence[int], *, shared: bool = False) -> Prompt:
        shots = tuple(map(self._shot, reversed(picks)))
        header = self._header(self._every_name, bool(shots), isinstance(piece, Passage))
        question = self.context(piece) + _question(piece.text)
        return Prompt(header, shots, question, self.room(piece.text), _OPENING, _STOP, shared)

    def first_stage(self, piece: Record, picks: Sequence[int], *, shared: bool = False) -> Prompt:
        opening = f"from {self.module} import"
        examples = map(self.example, reversed(picks))
        shots = tuple(Shot(self._asked(e), f"{opening} {self.imports(e)}") for e in examples)
        question = self.context(piece) + _question(piece.text)
        return Prompt(self._first_header, shots, question, 96, opening, _STOP, shared)

    def second_stage(self, piece: Record, picks: Sequence[int], classes: tuple[Class, ...]) -> Prompt:
        names = tuple(cls.name for cls in classes)
        examples = [self.example(pick) for pick in reversed(picks)]
        relevant = [e for e in examples if any(cls.name in names for cls, _ in self.items(e))]
        shots = tuple(self._worked(example, names) for example in relevant)
        header = self._header(names, bool(shots), isinstance(piece, Passage))
        question = self.context(piece) + _question(piece.text)
        return Prompt(header, shots, question, self.room(piece.text), _OPENING, _STOP, header_is_shared=False)

    def arguments(self, piece: Record, picks: Sequence[int], event: EventMention) -> Prompt:
        cls = self.class_of(event)
        like = list(self.events_like(picks, cls))[::-1]
        shots = tuple(starmap(self._worked_event, like))
        names = tuple(sorted({cls.name, *(other.name for _, other, _ in like)}))
        question = self.context(piece) + _event_question(piece.text, cls, event)
        opening = f"{_OPENING}{cls.name}({_trigger(cls, event)}"
        header = self._header(names, bool(shots), False)
        return Prompt(header, shots, question, self.room(piece.text), opening, _STOP, header_is_shared=False)

    def answer(self, example: Record) -> str:
        return self._worked(example).answer

    def _worked(self, example: Record, names: Iterable[str] | None = None) -> Shot:
        calls = [self.call(cls, item) for cls, item in self.items(example) if not names or cls.name in names]
        return Shot(self._asked(example), f"{_OPENING}{', '.join(calls)}]")

    def _worked_event(self, example: Record, cls: Class, event: EventMention) -> Shot:
        alike = [event] if cls.has_trigger else [item for other, item in self.items(example) if other is cls]
        calls = ", ".join(self.call(cls, item) for item in alike)
        return Shot(_event_question(example.text, cls, event), f"{_OPENING}{calls}]")

    def _asked(self, example: Record) -> str:
        """An example that is labelled in part says so, or it would teach that the rest is absent."""
        kinds = [kind for kind in self.task.kinds if getattr(example, kind) is not None]
        note = f"  # {' and '.join(kinds)} only" if len(kinds) < len(self.task.kinds) else ""
        if unlabelled := dict.fromkeys(self._left_out(example)):
            note += f"  # this answer may leave out {', '.join(unlabelled)}"
        return _question(example.text) + note

    def _left_out(self, example: Record) -> Iterator[str]:
        """The values that the example does not give, and its events that lack a needed trigger."""
        for cls, item in self.items(example) if self.has_values else ():
            stated = self.stated(cls, item)
            yield from (field.name for field in cls.values if field not in stated)
        for event in example.events or () if "events" in self.task.kinds else ():
            if (
                not event.trigger
                and (declared := self.schema.find("events", event.type))
                and declared.has_trigger
            ):
                yield declared.name

    def _write_header(self, names: tuple[str, ...], has_shots: bool, for_passage: bool) -> str:
        classes = self._classes(names) + self._about_repeats(for_passage)
        if has_shots and len(self.pool) >= _FEW_EXAMPLES:
            return classes
        return f"# An example, with other classes:\n{self._miniature()}\n\n# The task:\n{classes}"

    def _classes(self, names: tuple[str, ...]) -> str:
        asked = [self.schema[name] for name in names]
        shown = self.schema.needed_by(asked, with_roles=self.task.with_roles)
        wanted = "the event's arguments" if self.task.events_given else f"all {', '.join(self.task.kinds)}"
        lines = [self._line(cls) for cls in shown] + [ABOUT_VALUES] * any(cls.values for cls in shown)
        lines.append(f"# List {wanted} in text, in order, copying its words exactly. Answer in code only.")
        return "\n".join(lines)

    def _miniature(self) -> str:
        has_trigger = all(cls.has_trigger for cls in self.classes)
        schema, example = miniature(has_values=self.has_values, has_trigger=has_trigger)
        small = CompactRecipe(schema, self.task, ())
        if self.task.events_given:
            shot = small._worked_event(example, *next(small.items(example)))
        else:
            shot = small._worked(example)
        return f"{small._classes(small._every_name)}\n\n{shot.question}\n{shot.answer}"

    def _line(self, cls: Class, *, with_fields: bool = True) -> str:
        parts, bases = [quote(cls.doc)] if cls.doc else [], cls.parent
        if with_fields:
            parent = None if cls.parent in BASE_OF_KIND.values() else self.schema[cls.parent]
            inherited = parent.fields if parent else ()
            if cls.kind == "events" and cls.has_trigger != bool(parent and parent.has_trigger):
                parts += ["trigger: str"] * cls.has_trigger
                bases += ", trigger=False" * (not cls.has_trigger)
            for field in cls.fields if self.task.with_roles else cls.attributes:
                if field in inherited:
                    continue
                type_ = annotation(field)
                if isinstance(field, Role):
                    type_ = type_ if self.schema.fillers(field) else "str"
                    type_ = f"list[{type_}]" if cls.kind == "events" else type_
                parts += [f"{field.name}: {type_}", *[quote(field.doc)] * bool(field.doc)]
        return f"class {cls.name}({bases}): {'; '.join(parts) or 'pass'}"


def _question(text: str) -> str:
    return f"text = {quote(text)}"


def _event_question(text: str, cls: Class, event: EventMention) -> str:
    trigger = event.trigger
    shown = marked(text, trigger) if trigger and text.count(trigger.text) > 1 else text
    return f"{_question(shown)}\nevent = {cls.name}({_trigger(cls, event)})"


def _trigger(cls: Class, event: EventMention) -> str:
    return quote(event.trigger.text) if cls.has_trigger and event.trigger else ""
