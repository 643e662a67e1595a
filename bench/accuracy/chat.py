"""A real model in chat form behind a loopback endpoint, so that any client gets the same one."""

import dbm.dumb
import hashlib
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from code4uie.call.embedded import EmbeddedModel
from code4uie.testing import Ending, Request, Simulator


class _Chat(NamedTuple):
    """What the embedded model reads of a prompt."""

    code: str
    """The whole conversation, as the model's template writes it."""
    shared_code: str
    question: str
    max_tokens: int
    opening: str = ""
    stop: tuple[str, ...] = ()


@contextmanager
def chat_server(name: str, folder: Path) -> Iterator[Simulator]:
    """Replies are kept in `folder`, so a run that is stopped computes none of them again."""
    model = EmbeddedModel(name)
    tokenizer = model._tokenizer._tokenizer
    tokenizer.split_special_tokens = False  # The template's markers must stay single tokens.
    previous = ""

    async def answer(request: Request) -> Ending:
        nonlocal previous
        messages, room = request.body["messages"], request.body.get("max_tokens", 2_048)
        chat = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        key = hashlib.sha256(f"{room} {chat}".encode()).digest()
        if key not in kept:
            # As a server does, it reads once the lines that requests start with alike.
            shared, previous = commonprefix([previous, chat]).rpartition("\n")[0], chat  # noqa: RUF071
            reply = await model.complete(_Chat(chat, shared, request.question, room))
            kept[key] = json.dumps([reply.text, "length" if reply.cut_off else "stop"])
        return Ending(*json.loads(kept[key]))

    folder.mkdir(parents=True, exist_ok=True)
    # This kind of dbm may be used from the server's thread.
    with (
        dbm.dumb.open(folder / "replies", "c") as kept,
        closing(model),
        Simulator(answer=answer, count_tokens=model.count_tokens, record=False) as server,
    ):
        yield server
