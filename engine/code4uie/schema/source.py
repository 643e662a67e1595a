"""Read a schema from Python source with `ast`. The source is never run."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from code4uie.errors import InputError
from code4uie.records import KINDS, loose
from code4uie.schema.model import ANY_ENDS, BASE_OF_KIND, Attribute, Class, Role, Schema
from code4uie.schema.values import CHECKS

MAX_CLASSES = 2_000
MAX_DEPTH = 20
MAX_BYTES = 2_000_000

_KIND_OF_BASE = {base: kind for kind, base in BASE_OF_KIND.items()}
_UNIONS = {"Optional", "Union"}
_CONTAINERS = {"list", "List", "Sequence", "tuple", "set", *_UNIONS}
_ANY_SPAN = {"Entity", "str"}


def parse_schema(source: str | bytes, origin: str) -> Schema:
    if len(source) > MAX_BYTES:
        raise InputError(f"{origin}: a schema may have at most {MAX_BYTES:,} bytes")
    try:
        return _Reader(ast.parse(source), origin).schema()
    except SyntaxError as error:
        raise InputError(f"{origin}:{error.lineno or 1}: not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{origin}: not a readable schema: {error}") from None


class _Reader:
    def __init__(self, module: ast.Module, origin: str) -> None:
        self._origin = origin
        self._nodes = [node for node in module.body if isinstance(node, ast.ClassDef)]
        self._aliases = {
            node.targets[0].id: node.value
            for node in module.body
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        }
        self._classes: dict[str, Class] = {}
        self._depths = dict.fromkeys(_KIND_OF_BASE, 0)
        self._references: list[tuple[str, ast.AST]] = []

    def schema(self) -> Schema:
        if len(self._nodes) > MAX_CLASSES:
            raise InputError(f"{self._origin}: a schema may have at most {MAX_CLASSES:,} classes")
        labels: dict[tuple[str, str], str] = {}
        for node in (node for node in self._nodes if node.name not in _KIND_OF_BASE):
            cls = self._class(node)
            twin = labels.setdefault((cls.kind, loose(cls.label)), cls.name)
            if twin != cls.name or cls.name in self._classes:
                raise self._error(node, f"{cls.name} repeats the name or label of {twin}")
            self._classes[cls.name] = cls
        for name, where in self._references:
            if name not in self._classes or self._classes[name].kind != "entities":
                advice = "A field holds entity classes, Entity (any span), bool or Literal[...]"
                advice = f"Write `{name} = value()`" if name in CHECKS else advice
                raise self._error(where, f"{name} is no entity class of this schema. {advice}")
        classes = tuple(self._classes.values())
        kinds = tuple(kind for kind in KINDS if any(cls.kind == kind and not cls.abstract for cls in classes))
        if not kinds:
            raise InputError(f"{self._origin}: no subclass of Entity, Relation or Event is declared")
        return Schema(classes, kinds)

    def _class(self, node: ast.ClassDef) -> Class:
        base = _name(node.bases[0]) if len(node.bases) == 1 else ""
        if base not in self._depths:
            bases = "Entity, Relation, Event or a class above it"
            raise self._error(node, f"{node.name} must inherit from one of {bases}")
        self._depths[node.name] = self._depths[base] + 1
        if self._depths[node.name] > MAX_DEPTH:
            raise self._error(node, f"classes may be nested at most {MAX_DEPTH} deep")
        parent = self._classes.get(base)
        kind = parent.kind if parent else _KIND_OF_BASE[base]
        options = {keyword.arg: self._literal(keyword.value) for keyword in node.keywords}
        label, abstract = options.pop("label", None) or node.name, bool(options.pop("abstract", False))
        trigger = options.pop("trigger", None)
        if options or not isinstance(label, str) or (trigger is not None and kind != "events"):
            allowed = 'label="..." and abstract=True, and an event trigger=False'
            raise self._error(node, f"a class takes only {allowed}")
        has_trigger = (not parent or parent.has_trigger) if trigger is None else bool(trigger)

        inherited = parent.fields if parent else ANY_ENDS * (kind == "relations")
        fields: dict[str, Role | Attribute] = {field.name: field for field in inherited}
        for statement, field in self._fields(node):
            if isinstance(field, Role) and kind != "events" and field.name not in fields:
                allowed = "head, tail and " * (kind == "relations")
                raise self._error(
                    statement, f"{node.name} may only have {allowed}bool, Literal or value() fields"
                )
            if isinstance(field, Attribute) and field.is_key and kind != "entities":
                raise self._error(statement, "only an entity class can have a value(key=True)")
            if isinstance(field, Attribute) and kind == "relations" and field.name in ("head", "tail"):
                raise self._error(statement, f"{field.name} must be an entity class")
            fields[field.name] = field
        roles = tuple(field for field in fields.values() if isinstance(field, Role))
        attributes = tuple(field for field in fields.values() if isinstance(field, Attribute))
        doc = _one_line(ast.get_docstring(node))
        return Class(node.name, label, kind, base, doc, abstract, roles, attributes, has_trigger)

    def _fields(self, node: ast.ClassDef) -> Iterator[tuple[ast.stmt, Role | Attribute]]:
        for statement, following in zip_longest(node.body, node.body[1:]):
            if isinstance(statement, ast.Assign | ast.FunctionDef):
                raise self._error(statement, "write each field as `name: Type`, with no methods")
            if not isinstance(statement, ast.AnnAssign) or (name := _name(statement.target)) == "trigger":
                continue
            text = following.value if isinstance(following, ast.Expr) else None
            doc = _one_line(text.value) if isinstance(text, ast.Constant) else ""
            if isinstance(call := statement.value, ast.Call) and _name(call.func) == "value":
                yield statement, self._value_field(name, statement.annotation, call, doc)
                continue
            types: list[str] = []
            choices: list[Any] = []
            for part in self._alternatives(statement.annotation):
                if isinstance(part, ast.Subscript):
                    values = self._literal(part.slice)
                    choices += values if isinstance(values, tuple) else [values]
                elif _name(part) == "bool":
                    choices += [False, True]
                else:
                    types.append(_name(part))
            if bool(types) == bool(choices) or not all(isinstance(c, str | int) for c in choices):
                raise self._error(statement, f"{name} must hold either spans, or bool, text or whole numbers")
            if choices:
                yield statement, self._with_default(Attribute(name, name, tuple(choices), doc=doc), statement)
            else:
                self._references += [(type_, statement) for type_ in types if type_ not in _ANY_SPAN]
                allowed = () if _ANY_SPAN.intersection(types) else tuple(dict.fromkeys(types))
                yield statement, Role(name, self._role_label(statement.value) or name, allowed, doc)

    def _value_field(self, name: str, annotation: ast.expr, call: ast.Call, doc: str) -> Attribute:
        options = {keyword.arg: self._literal(keyword.value) for keyword in call.keywords}
        is_key = bool(options.pop("key", False))
        if options or call.args:
            raise self._error(call, "value() takes only key=True")
        parts = list(self._alternatives(annotation, _UNIONS))
        type_: Any = _name(parts[0]) if len(parts) == 1 else None
        choices: tuple[Any, ...] = ()
        if type_ and isinstance(parts[0], ast.Subscript):
            listed = self._literal(parts[0].slice)
            choices = listed if isinstance(listed, tuple) else (listed,)
            type_ = "str" if all(isinstance(choice, str | int) for choice in choices) else None
        if type_ not in CHECKS:
            raise self._error(
                call, f"{name} is a value(), so it must be one of {', '.join(CHECKS)} or Literal"
            )
        return Attribute(name, name, choices, None, doc, type_, is_key)

    def _with_default(self, bare: Attribute, statement: ast.AnnAssign) -> Attribute:
        default = self._literal(statement.value) if statement.value else False if bare.is_flag else None
        if default is not None and default not in bare.choices:
            raise self._error(statement, f"the default of {bare.name} is not one of its values")
        return replace(bare, default=default)

    def _role_label(self, value: ast.expr | None) -> str | None:
        if not (isinstance(value, ast.Call) and _name(value.func) == "role"):
            return None
        labels = [self._literal(given) for given in (*value.args, *(k.value for k in value.keywords))]
        if len(labels) != 1 or not isinstance(labels[0], str):
            raise self._error(value, 'write a role\'s label as role("Its-Label")')
        return labels[0]

    def _alternatives(self, node: ast.expr, containers: set[str] = _CONTAINERS) -> Iterator[ast.expr]:
        """The names and Literals of an annotation, out of its lists, unions, quotes and aliases."""
        match node:
            case ast.Constant(value=str(source)):
                yield from self._alternatives(ast.parse(source, mode="eval").body, containers)
            case ast.Constant(value=None):
                pass
            case ast.BinOp(left, ast.BitOr(), right):
                yield from self._alternatives(left, containers)
                yield from self._alternatives(right, containers)
            case ast.Subscript(container, inner) if _name(container) in containers:
                for element in inner.elts if isinstance(inner, ast.Tuple) else [inner]:
                    yield from self._alternatives(element, containers)
            case ast.Name(name) if name in self._aliases:
                # Expanded once and kept, so that aliases of aliases cannot multiply.
                parts = {ast.dump(part): part for part in self._alternatives(self._aliases[name], containers)}
                self._aliases[name] = ast.Subscript(ast.Name("Union"), ast.Tuple([*parts.values()]))
                yield from parts.values()
            case ast.Subscript(container) if _name(container) != "Literal":
                raise self._error(node, f"{ast.unparse(node)} is not a type that this field can have")
            case _:
                yield node

    def _literal(self, node: ast.expr) -> Any:
        try:
            return ast.literal_eval(node)
        except ValueError, TypeError:
            message = f"{ast.unparse(node)} must be a plain value: a schema is never run"
            raise self._error(node, message) from None

    def _error(self, node: ast.AST, message: str) -> InputError:
        return InputError(f"{self._origin}:{getattr(node, 'lineno', 1)}: {message}")


def _name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else ast.unparse(node)


def _one_line(doc: object) -> str:
    return " ".join(doc.split()) if isinstance(doc, str) else ""
