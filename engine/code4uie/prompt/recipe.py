"""What every way of writing a prompt has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import orjson

from code4uie.prompt.form import Prompt
from code4uie.prompt.tokens import estimate_tokens
from code4uie.records import EventMention, Mention, Record
from code4uie.schema.model import BASE_OF_KIND, Attribute, Class, Role, Schema, Value
from code4uie.split import Passage
from code4uie.task import Task

MAX_ANSWER_TOKENS = 4_096
ABOUT_VALUES = (
    "# A value() is not copied: work it out and write it in its type, "
    'a date as "YYYY-MM-DD", or None if the text does not say.'
)


class Recipe(ABC):
    """Writes the prompts of one job. `picks` are positions in the pool, nearest first."""

    # How a call spells a relation's end, a trigger, and a span of no known class.
    END, TRIGGER, ANY_SPAN = "{filler}", "{}", "{}"

    def __init__(self, schema: Schema, task: Task, pool: Sequence[Record], *, version: int = 2) -> None:
        """Stored replies are found by their prompt's text, so a job keeps its first `version`."""
        self.schema, self.task, self.pool, self.version = schema, task, pool, version
        self.classes = schema.of_kind(*task.kinds)
        self.module = BASE_OF_KIND[task.kinds[0]] if len(task.kinds) == 1 else "Schema"
        self.has_values = any(c.values for c in schema.needed_by(self.classes, with_roles=task.with_roles))
        self._every_name = tuple(cls.name for cls in self.classes)
        self._header = lru_cache(maxsize=512)(self._write_header)
        self.example_tokens = lru_cache(maxsize=20_000)(self._count_tokens)
        self.example = lru_cache(maxsize=2_000)(pool.__getitem__)

    @staticmethod
    @abstractmethod
    def default_k(examples: int) -> int:
        """How many of this many examples go into a prompt."""

    @abstractmethod
    def extraction(self, piece: Record, picks: Sequence[int], *, shared: bool = False) -> Prompt:
        """The one-stage prompt. `shared` says that every sentence gets these same picks."""

    @abstractmethod
    def first_stage(self, piece: Record, picks: Sequence[int], *, shared: bool = False) -> Prompt:
        """Asks for an import statement."""

    @abstractmethod
    def second_stage(self, piece: Record, picks: Sequence[int], classes: tuple[Class, ...]) -> Prompt:
        """Shows only the imported classes."""

    @abstractmethod
    def arguments(self, piece: Record, picks: Sequence[int], event: EventMention) -> Prompt:
        """Asks for the arguments of an event whose type and trigger are given."""

    @abstractmethod
    def answer(self, example: Record) -> str:
        """The example's labels, as the model should write them."""

    @abstractmethod
    def _write_header(self, names: tuple[str, ...], has_shots: bool, for_passage: bool) -> str:
        """The definitions of these classes, and of those that they need."""

    def _about_repeats(self, for_passage: bool) -> str:
        is_needed = for_passage and "entities" in self.task.kinds
        return "\n# List an entity again each time that the text names it." * is_needed

    def context(self, piece: Record) -> str:
        """The lines that come before a passage's question."""
        if not (isinstance(piece, Passage) and piece.context):
            return ""
        has_links = self.task.with_roles and self.task.kinds != ("entities",)
        note = "# Earlier in the document. List nothing from it" + ", but links may point into it" * has_links
        return f"{note}.\ncontext = {quote(' [...] '.join(text for _, text in piece.context))}\n"

    def call(self, cls: Class, item: Any) -> str:
        """An entity, relation or event as the model should write it."""
        if cls.kind == "entities":
            values = [quote(item.text)]
        elif cls.kind == "relations":
            ends = zip(cls.roles, item.mentions(), strict=True)
            values = [self.END.format(role=role.name, filler=self._filler(role, end)) for role, end in ends]
        else:
            values = [self.TRIGGER.format(quote(item.trigger.text))] if cls.has_trigger else []
            for role in cls.roles if self.task.with_roles else ():
                mentions = (a.mention for a in item.arguments if cls.field(a.role) is role)
                if fillers := sorted(mentions, key=_position):
                    values.append(f"{role.name}=[{', '.join(self._filler(role, m) for m in fillers)}]")
        if cls.attributes:
            values += self._attribute_values(cls, item)
        return f"{cls.name}({', '.join(values)})"

    def items(self, example: Record) -> Iterator[tuple[Class, Any]]:
        """The example's labels that the task asks for and the schema knows, in reading order."""
        for kind in self.task.kinds:
            for item in sorted(getattr(example, kind) or (), key=_position):
                cls = self.schema.find(kind, item.type)
                if cls and (kind != "events" or item.trigger or not cls.has_trigger):
                    yield cls, item

    @cached_property
    def answer_density(self) -> float:
        """Tokens of answer for a character of text, in an even sample of the pool."""
        sample = [self.example(at) for at in range(0, len(self.pool), len(self.pool) // 200 + 1)]
        return sum(estimate_tokens(self.answer(e)) for e in sample) / sum(len(e.text) for e in sample)

    def _count_tokens(self, pick: int) -> int:
        example = self.example(pick)
        return estimate_tokens(example.text) + estimate_tokens(self.answer(example))

    @staticmethod
    def stated(cls: Class, item: Any) -> dict[Attribute, Value]:
        """An item's attributes. A bad `value()` is left out, as None would say that the text has none."""
        given = ((cls.field(name), value) for name, value in (item.attributes or {}).items())
        matched = ((f, value, f.match(value)) for f, value in given if isinstance(f, Attribute))
        return {f: match for f, value, match in matched if match is not None or value is None or not f.type}

    def classes_in(self, picks: Sequence[int]) -> tuple[Class, ...]:
        names = {cls.name for pick in picks for cls, _ in self.items(self.example(pick))}
        return tuple(cls for cls in self.classes if cls.name in names)

    def imports(self, example: Record) -> str:
        return ", ".join(dict.fromkeys(cls.name for cls, _ in self.items(example))) or "None"

    def events_like(self, picks: Sequence[int], cls: Class) -> Iterator[tuple[Record, Class, EventMention]]:
        """One event from each example that has any: of this class, where it can be."""
        for example in map(self.example, picks):
            if events := list(self.items(example)):
                yield example, *min(events, key=lambda pair: pair[0] is not cls)

    def class_of(self, event: EventMention) -> Class:
        cls = self.schema.find("events", event.type)
        assert cls, "events of unknown types are set aside before any prompt"
        return cls

    def _filler(self, role: Role, mention: Mention) -> str:
        cls = self.schema.find("entities", mention.type)
        cls = cls if cls in self.schema.fillers(role) else self.schema.implied(role)
        return self.call(cls, mention) if cls else self.ANY_SPAN.format(quote(mention.text))

    def _attribute_values(self, cls: Class, item: Any) -> Iterator[str]:
        """Keyword arguments for the attributes that differ from their defaults. An unknown one is None."""
        stated = self.stated(cls, item)
        unstated = [(field, None) for field in cls.attributes if field not in stated]
        for field, value in (*stated.items(), *unstated):
            is_shown_null = field.type and field in stated
            if is_shown_null or (value != field.default and (value is not None or self.version > 1)):
                yield f"{field.name}={literal(value)}"

    def room(self, text: str) -> int:
        """Tokens for an answer. Quotas and budgets reserve all of it, so it is ample but not huge."""
        size = len(text.encode())
        flat = self.task.kinds == ("entities",) or not self.task.with_roles
        room = 96 + size if flat else 192 + size * 3 // 2
        return min(room * (1 + self.has_values), MAX_ANSWER_TOKENS)


def quote(text: str) -> str:
    """A one-line literal, so that no text can end its string and become code."""
    return orjson.dumps(text).decode()


def literal(value: object) -> str:
    return quote(value) if isinstance(value, str) else repr(value)


def annotation(field: Role | Attribute) -> str:
    if isinstance(field, Role):
        return " | ".join(field.types) or "Entity"
    type_ = "bool" if field.is_flag else f"Literal[{', '.join(map(literal, field.choices))}]"
    return f"{type_ if field.choices else field.type} = {'value()' if field.type else literal(field.default)}"


def marked(text: str, trigger: Mention | None) -> str:
    return f"{text[: trigger.start]}**{trigger.text}**{text[trigger.end :]}" if trigger else text


def _position(item: Any) -> list[tuple[int, int]]:
    return [(mention.start, -mention.end) for mention in item.mentions()]
