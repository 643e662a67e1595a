"""Read a model's reply. Its strings have no offsets yet: grounding comes next."""

import re

from code4uie.parse.answer import MAX_REPLY_CHARS, code_of, final_answer, split_at_fences, without_thinking
from code4uie.parse.calls import calls_in
from code4uie.parse.items import Items
from code4uie.parse.quotes import requote
from code4uie.records import KINDS, Problem, Record
from code4uie.schema.model import Class, Schema
from code4uie.task import Task

_CUT_OFF = ("cut-off", "the reply ran out of room, so items may be missing")

_empty_answer = re.compile(r"(?:^|[=:`*]|import) *+(?:None|\[\s*+\])[ .`*]*+\r?$", re.MULTILINE).search
_collected_string = re.compile(r"""[\[{(]\s*+["']""").search
_statement = re.compile(r"^ *+(?:for|while|if|def) [^\n]*:\r?$", re.MULTILINE).search
_labelled_lines = re.compile(r"^[ *-]*+(\w++)\**+: *+(?!None)\w", re.MULTILINE).findall
_import_list = re.compile(r"\bimport\b *+(\([^()]*+|(?:[^\n,\\]++|[,\\]\s*+)*+)").findall


def parse(reply: str, text: str, schema: Schema, task: Task, *, cut_off: bool = False) -> Record:
    """What the reply says of the text, with a problem for each part of it that had to be dropped."""
    code, closed = final_answer(reply)
    items = Items(schema, task, calls_in(code))
    if (items.problems or "\\" in code) and (mended := requote(code, text)) != code:
        items = Items(schema, task, calls_in(mended))
    notes = items.problems
    if cut_off:
        notes = [*(note for note in notes if note not in items.broken), _CUT_OFF]
    elif not (items.recognised or notes or code == "result = []" or _says_nothing(code, schema)):
        notes = [_unreadable(reply)]
    elif closed is False and not items.broken:
        notes = [*notes, ("unreadable", f"the list is not closed: {code.rstrip()[-100:]}")]
    entities, relations, events = [tuple(items.found[kind]) if kind in task.kinds else None for kind in KINDS]
    return Record("", text, {}, entities, relations, events, _problems(notes, text))


def parse_imports(
    reply: str, text: str, schema: Schema, task: Task, *, cut_off: bool = False
) -> tuple[tuple[Class, ...], tuple[Problem, ...]]:
    """The classes that a first stage names."""
    code = code_of(reply)
    imported = _import_list(code)
    names = dict.fromkeys(re.findall(r"[^\W\d]\w*", re.sub("#.*", "", "\n".join(imported)) or code))
    named = {cls.name for name in names for kind in task.kinds if (cls := schema.find(kind, name))}
    # Importing a parent asks for all its children.
    classes = tuple(
        cls
        for cls in schema.of_kind(*task.kinds)
        if not cls.abstract and (cls.name in named or any(name in names for name in schema.lineage(cls.name)))
    )
    known = {"None", *(cls.name for cls in schema.classes)}
    unknown = [n for n in names if n not in known and not any(schema.find(kind, n) for kind in task.kinds)]
    notes = [("unknown-class", name) for name in unknown if imported]
    if cut_off:
        notes = [_CUT_OFF]
    elif not (classes or (imported and names) or _says_nothing(code, schema)):
        notes = [_unreadable(reply)]
    return classes, _problems(notes, text)


def is_blank(reply: str) -> bool:
    """Whether nothing is left once thinking, channel markers, empty fences and space are gone."""
    if reply.startswith("result") or len(reply) > MAX_REPLY_CHARS:
        return False
    return not "".join(split_at_fences(without_thinking(reply) + "\n")).strip()


def is_visibly_whole(reply: str) -> bool:
    """Whether the answer shows its own end, as a closed list or `None` does."""
    return bool(final_answer(reply)[1])


def _says_nothing(code: str, schema: Schema) -> bool:
    """Whether the reply has an empty answer, and neither items in another form nor a program to add some."""
    code = re.sub(r"#[^\n]*+|^text = [^\n]*+", "", code, flags=re.MULTILINE)
    lists_items = any(schema.find(kind, name) for name in _labelled_lines(code) for kind in schema.kinds)
    return bool(_empty_answer(code)) and not (lists_items or _collected_string(code) or _statement(code))


def _problems(notes: list[tuple[str, str]], text: str) -> tuple[Problem, ...]:
    return tuple(Problem(*note, 0, len(text)) for note in dict.fromkeys(notes)) if notes else ()


def _unreadable(reply: str) -> tuple[str, str]:
    if len(reply) > MAX_REPLY_CHARS:
        return "unreadable", f"the reply is longer than the limit of {MAX_REPLY_CHARS:,} characters"
    return "unreadable", reply.strip()[:200] or "the reply is empty"
