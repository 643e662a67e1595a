"""A model that is the user's own Python object."""

import secrets

from code4uie.call.backends.base import Backend
from code4uie.call.model import Model, Reply
from code4uie.compute.threads import on_users_loop
from code4uie.prompt.form import Prompt


class CustomBackend(Backend):
    def __init__(self, model: Model) -> None:
        # Objects with equal state answer alike. One whose state cannot be read equals no other.
        state = f"{type(model)} {model.__getstate__()!r}"
        is_opaque = " at 0x" in state or "<locals>" in state
        super().__init__(f"python:{type(model).__qualname__}", secrets.token_hex() if is_opaque else state)
        self._model = model
        self.width = getattr(model, "width", None)

    async def complete(self, prompt: Prompt) -> Reply:
        return await on_users_loop(lambda: self._model.complete(prompt))
