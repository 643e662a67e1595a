"""Curator: its `openai` backend, which saves every response. It parses JSON but finds no offsets."""

import json
from types import SimpleNamespace

import litellm
import tiktoken
from bespokelabs import curator

from job import API_KEY, MAX_TOKENS, NO_LIMIT, Job, Json, ask, measure

# Curator would download a vocabulary only to count tokens. A length estimate spares it that work too.
tiktoken.get_encoding = lambda name: SimpleNamespace(encode=lambda text, **_: range(len(text) // 4))


def run(job: Job) -> int:
    preamble = job.preamble()

    class Extractor(curator.LLM):
        def prompt(self, row: Json) -> str:
            return preamble + ask(row)

        def parse(self, row: Json, response: str) -> Json:
            return {"id": row["id"], "entities": json.loads(response)}

    # Each call reserves a quarter of a known model's output limit, but 4,096 tokens for an unknown model.
    prices = {"input_cost_per_token": 0, "output_cost_per_token": 0}
    litellm.register_model(
        {job.model: {"max_tokens": 4 * MAX_TOKENS, "litellm_provider": "openai", "mode": "chat", **prices}}
    )
    extractor = Extractor(
        model_name=job.model,
        backend="openai",
        generation_params={"temperature": 0, "max_tokens": MAX_TOKENS},
        backend_params={
            "base_url": job.url,
            "api_key": API_KEY,
            "max_concurrent_requests": job.concurrency,
            "max_requests_per_minute": job.rpm or NO_LIMIT,
            "max_tokens_per_minute": job.tpm or NO_LIMIT,
            "require_all_responses": False,
        },
    )
    return len(extractor([{"id": row["id"], "text": row["text"]} for row in job.documents]).dataset)


if __name__ == "__main__":
    measure(run)
