"""The paper's prompt, kept as a baseline: full classes, numbered assignments, the nearest example first."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from code4uie.prompt.form import Prompt
from code4uie.prompt.recipe import ABOUT_VALUES, MAX_ANSWER_TOKENS, Recipe, annotation, marked, quote
from code4uie.records import EventMention, Record
from code4uie.schema.model import BASE_OF_KIND, Class
from code4uie.split import Passage

_STOP = ('"""', "\n\n", "\nclass ", "\n#")

_BASES = {
    "entities": '''class Entity:
    """The base class of all entities."""
    def __init__(self, name: str):
        self.name = name''',
    "relations": '''class Relation:
    """The base class of all relations."""
    def __init__(self, head: Entity, tail: Entity):
        self.head = head
        self.tail = tail''',
    "events": '''class Trigger:
    """The word or phrase that most clearly expresses an event."""
    def __init__(self, name: str):
        self.name = name

class Event:
    """The base class of all events."""
    def __init__(self, trigger: Trigger):
        self.trigger = trigger''',
}


class PaperRecipe(Recipe):
    END, TRIGGER, ANY_SPAN = "{role}={filler}", "trigger=Trigger({})", "Entity({})"

    @property
    def _bases(self) -> str:
        return " or ".join(BASE_OF_KIND[kind] for kind in self.task.kinds)

    @staticmethod
    def default_k(examples: int) -> int:
        return 10

    def extraction(self, piece: Record, picks: Sequence[int], *, shared: bool = False) -> Prompt:
        return self._instances(piece, picks, self._every_name)

    def first_stage(self, piece: Record, picks: Sequence[int], *, shared: bool = False) -> Prompt:
        instruction = f"Import the subclasses of {self._bases} that occur in the following sentence."
        opening = f"from {self.module} import"
        blocks = [
            f"{_block(instruction, example.text)}\n{opening} {self.imports(example)}"
            for example in map(self.example, picks)
        ]
        question = "\n\n".join([*blocks, self.context(piece) + _block(instruction, piece.text)])
        return Prompt(self._header(self._every_name, True, False), (), question, 96, opening, _STOP)

    def second_stage(self, piece: Record, picks: Sequence[int], classes: tuple[Class, ...]) -> Prompt:
        return self._instances(piece, picks, tuple(cls.name for cls in classes))

    def arguments(self, piece: Record, picks: Sequence[int], event: EventMention) -> Prompt:
        def asked(sentence: str, cls: Class, given: EventMention) -> str:
            wanted = f"the {cls.name} event{' whose trigger is marked with **' * bool(given.trigger)}"
            return _block(f"Write {wanted} in the following sentence.", marked(sentence, given.trigger))

        cls = self.class_of(event)
        blocks = [
            f"{asked(example.text, other, item)}\n{self._assignments([(other, item)])}"
            for example, other, item in self.events_like(picks, cls)
        ]
        question = "\n\n".join([*blocks, self.context(piece) + asked(piece.text, cls, event)])
        opening = f"{_variable(cls)}1 = {cls.name}("
        header = self._header(self._every_name, True, False)
        return Prompt(header, (), question, self.room(piece.text), opening, _STOP)

    def answer(self, example: Record) -> str:
        return self._assignments(self.items(example))

    def room(self, text: str) -> int:
        return min(2 * super().room(text), MAX_ANSWER_TOKENS)

    def _instances(self, piece: Record, picks: Sequence[int], names: tuple[str, ...]) -> Prompt:
        instruction = f"List each {self._bases} in the following sentence as an instance of its subclass."
        blocks = []
        for example in map(self.example, picks):
            items = [(cls, item) for cls, item in self.items(example) if cls.name in names]
            blocks.append(f"{_block(instruction, example.text)}\n{self._assignments(items)}")
        question = "\n\n".join([*blocks, self.context(piece) + _block(instruction, piece.text)])
        header, shared = self._header(names, True, isinstance(piece, Passage)), names == self._every_name
        return Prompt(header, (), question, self.room(piece.text), "", _STOP, header_is_shared=shared)

    def _assignments(self, items: Iterable[tuple[Class, Any]]) -> str:
        numbers: Counter[str] = Counter()
        lines = []
        for cls, item in items:
            numbers[cls.name] += 1
            lines.append(f"{_variable(cls)}{numbers[cls.name]} = {self.call(cls, item)}")
        return "\n".join(lines) or "None"

    def _write_header(self, names: tuple[str, ...], has_shots: bool, for_passage: bool) -> str:
        shown = self.schema.needed_by([self.schema[name] for name in names], with_roles=True)
        bases = [base for kind, base in _BASES.items() if kind == "entities" or kind in self.task.kinds]
        blocks = [*bases, *map(_definition, shown), *[ABOUT_VALUES] * self.has_values]
        return "\n\n".join(blocks) + self._about_repeats(for_passage)


def _definition(cls: Class) -> str:
    parameters = {"entities": {"name": "str"}, "relations": {}, "events": {"trigger": "Trigger"}}[cls.kind]
    if not cls.has_trigger:
        del parameters["trigger"]
    for role in cls.roles:
        parameters[role.name] = f"List[{annotation(role)}] = []" if cls.kind == "events" else annotation(role)
    parameters |= {attribute.name: annotation(attribute) for attribute in cls.attributes}
    fields = "".join(f" {field.name}: {field.doc}" for field in cls.fields if field.doc)
    signature = ", ".join(f"{name}: {type_}" for name, type_ in parameters.items())
    lines = [f"class {cls.name}({cls.parent}):", f'    ""{quote(cls.doc + fields)}""']
    lines += f"    def __init__(self, {signature}):", *(f"        self.{n} = {n}" for n in parameters)
    return "\n".join(lines)


def _block(instruction: str, text: str) -> str:
    return f'"""\n{instruction}\n{quote(text)}\n"""'


def _variable(cls: Class) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", f"{cls.name}_{BASE_OF_KIND[cls.kind]}").lower()
