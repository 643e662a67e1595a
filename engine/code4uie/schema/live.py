"""Write imported classes back as source code, so that they are read just as a schema file is."""

import ast
import inspect
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ForwardRef, Literal, Union, get_args, get_origin

from code4uie.errors import InputError
from code4uie.schema.classes import Entity, Event, Relation, RoleLabel, SchemaClass, ValueField


def source_of(classes: Iterable[type]) -> str:
    """The classes, with the parents and entity classes that they name."""
    blocks: dict[type, str] = dict.fromkeys((Entity, Relation, Event), "")

    def add(cls: type) -> None:
        if not (isinstance(cls, type) and issubclass(cls, SchemaClass)):
            raise InputError(f"{cls!r} is not a subclass of Entity, Relation or Event")
        if cls in blocks:
            return
        for parent in cls.__bases__:
            add(parent)
        blocks[cls] = ""
        parents = ", ".join(parent.__name__ for parent in cls.__bases__)
        options = f"label={cls._label!r}, abstract={cls._abstract}, trigger={cls._trigger!r}"
        lines = [f"class {cls.__name__}({parents}, {options}):", repr(cls.__doc__ or "")]
        docs = _field_docs(cls)
        for name, annotation in inspect.get_annotations(cls).items():
            lines += f"{name}: {spell(annotation)}{_default(cls, name)}", repr(docs.get(name, ""))
        blocks[cls] = "\n    ".join(lines)

    def spell(annotation: Any) -> str:
        if isinstance(annotation, str | ForwardRef):
            return str(getattr(annotation, "__forward_arg__", annotation))
        if get_origin(annotation) is Literal:
            return f"Literal[{', '.join(map(repr, get_args(annotation)))}]"
        if get_args(annotation):
            union = " | ".join(map(spell, get_args(annotation)))
            return union if get_origin(annotation) is Union else f"list[{union}]"
        if isinstance(annotation, type) and issubclass(annotation, SchemaClass):
            add(annotation)
        return "None" if annotation is type(None) else str(getattr(annotation, "__name__", annotation))

    for cls in classes:
        add(cls)
    return "\n".join(blocks.values())


def _field_docs(cls: type) -> dict[str, object]:
    """Python keeps no string that follows a field, so these come from the source, where there is one."""
    try:
        source = inspect.getsource(cls)
    except OSError, TypeError:
        return {}
    module = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    body = next(node for node in ast.walk(module) if isinstance(node, ast.ClassDef)).body
    docs: dict[str, object] = {}
    for pair in pairwise(body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=doc)):
                docs[name] = doc
    return docs


def _default(cls: type, name: str) -> str:
    if name not in vars(cls):
        return ""
    if isinstance(value := vars(cls)[name], ValueField):
        return f" = value(key={value.key!r})"
    return f" = role({value.label!r})" if isinstance(value, RoleLabel) else f" = {value!r}"
