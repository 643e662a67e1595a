"""The embedded model, as a back end."""

from functools import cached_property

from code4uie.call.backends.base import Backend
from code4uie.call.embedded import DEFAULT_MODEL, EmbeddedModel
from code4uie.call.model import Reply
from code4uie.prompt.form import Prompt


class LocalBackend(Backend):
    prefix = "local"
    width: int = EmbeddedModel.width
    tokens_a_second = 150
    header_is_free = True

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name or DEFAULT_MODEL
        super().__init__(f"{self.prefix}:{self.model_name}", self.prefix)

    async def complete(self, prompt: Prompt) -> Reply:
        return await self._model.complete(prompt)

    def check(self, budget: float | None, *, batch_api: bool) -> None:
        super().check(None, batch_api=batch_api)
        _ = self._model

    def count_tokens(self, prompt: Prompt) -> int:
        return self._model.count_tokens(prompt.code)

    def close(self) -> None:
        if model := vars(self).pop("_model", None):
            model.close()

    @cached_property
    def _model(self) -> EmbeddedModel:
        return EmbeddedModel(self.model_name)
