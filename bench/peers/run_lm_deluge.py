"""lm-deluge: a rate-limited client. It neither parses nor saves."""

import asyncio
import os

from lm_deluge import LLMClient
from lm_deluge.models import register_model

from job import API_KEY, MAX_TOKENS, NO_LIMIT, Job, ask, measure


async def run(job: Job) -> int:
    os.environ["PEER_API_KEY"] = API_KEY
    register_model(id="peer", name=job.model, api_base=job.url, api_key_env_var="PEER_API_KEY")
    client = LLMClient(
        "peer",
        max_requests_per_minute=job.rpm or NO_LIMIT,
        max_tokens_per_minute=job.tpm or NO_LIMIT,
        max_concurrent_requests=job.concurrency,
        max_new_tokens=MAX_TOKENS,
        temperature=0,
    )
    preamble = job.preamble()
    prompts = [preamble + ask(document) for document in job.documents]
    responses = await client.process_prompts_async(prompts, show_progress=False)
    return sum(response is not None and not response.is_error for response in responses)


if __name__ == "__main__":
    measure(lambda job: asyncio.run(run(job)))
