"""Azure's OpenAI deployments, whose names need not say which model they run."""

from code4uie.call.providers.openai import OpenAI


class Azure(OpenAI):
    def headers(self) -> dict[str, str]:
        return {"api-key": self.endpoint.key} if self.endpoint.key else {}

    def _is_openai_model(self) -> bool:
        return True
