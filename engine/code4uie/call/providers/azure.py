"""Azure's OpenAI deployments, whose names need not say which model they run."""

import os

from yarl import URL

from code4uie.call.providers.openai import OpenAI
from code4uie.errors import InputError


class Azure(OpenAI):
    prefix = price_id = "azure"
    default_url = ""
    base_path = "/openai/v1"
    key_variable = "AZURE_OPENAI_API_KEY"
    hosts = ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com")
    batch_api = None

    @classmethod
    def base_url(cls, given: str | None) -> URL:
        if given := given or os.environ.get("AZURE_OPENAI_ENDPOINT"):
            return super().base_url(given)
        raise InputError("azure needs --base-url https://RESOURCE.openai.azure.com, or AZURE_OPENAI_ENDPOINT")

    def headers(self, key: str | None) -> dict[str, str]:
        # A key that expires is an Entra ID token, which goes as a bearer's.
        return {"api-key": key} if key and not self.endpoint.key.expires else super().headers(key)

    def _is_openai_model(self) -> bool:
        return True
