"""llm-ie: one unit a document, with the engine's own limits on concurrency and requests. It has no `tpm`."""

import asyncio

import openai  # noqa: F401  (llm-ie imports it late, which would be timed)
from llm_ie import BasicLLMConfig, DirectFrameExtractor, OpenAIInferenceEngine, WholeDocumentUnitChunker

from job import API_KEY, MAX_TOKENS, Job, ask, measure


async def run(job: Job) -> int:
    engine = OpenAIInferenceEngine(
        model=job.model,
        config=BasicLLMConfig(max_new_tokens=MAX_TOKENS, temperature=0),
        max_concurrent_requests=job.concurrency,
        max_requests_per_minute=job.rpm,
        base_url=job.url,
        api_key=API_KEY,
    )
    preamble = job.preamble(lambda entity: {"entity_text": entity["text"], "attr": {"type": entity["type"]}})
    extractor = DirectFrameExtractor(
        inference_engine=engine,
        unit_chunker=WholeDocumentUnitChunker(),
        prompt_template=preamble + ask({"text": "{{text}}"}),
    )
    calls = (extractor.extract_frames_async(document["text"]) for document in job.documents)
    # Without return_exceptions, the first call to run out of retries would end the run.
    results = await asyncio.gather(*calls, return_exceptions=True)
    return sum(isinstance(frames, list) for frames in results)


if __name__ == "__main__":
    measure(lambda job: asyncio.run(run(job)))
