"""The limit: a bare loop that sends each prompt once. It does not pace, retry, parse or save."""

import asyncio

import aiohttp
import orjson
import uvloop

from job import API_KEY, MAX_TOKENS, Job, ask, measure


async def run(job: Job) -> int:
    preamble, pending, url = job.preamble(), iter(job.documents), f"{job.url}/chat/completions"
    settings = {"model": job.model, "temperature": 0, "max_completion_tokens": MAX_TOKENS}
    headers = {"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"}

    async def work(session: aiohttp.ClientSession) -> int:
        finished = 0
        for document in pending:
            body = {**settings, "messages": [{"role": "user", "content": preamble + ask(document)}]}
            async with session.post(url, data=orjson.dumps(body)) as response:
                finished += "choices" in orjson.loads(await response.read())
        return finished

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as session:
        return sum(await asyncio.gather(*(work(session) for _ in range(job.concurrency))))


if __name__ == "__main__":
    measure(lambda job: uvloop.run(run(job)))
