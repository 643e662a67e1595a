"""What is left of a job, and what it will take."""

import math
from collections import Counter
from dataclasses import dataclass
from random import Random
from time import perf_counter

from code4uie.answer.base import Estimate
from code4uie.compute.threads import Worker
from code4uie.job.settings import OpenJob
from code4uie.records import Record


@dataclass(frozen=True, kw_only=True)
class Forecast(Estimate):
    """Documents that the job has finished, and replies that it has paid for, are not counted."""

    documents: int
    bad_rows: int
    disk_bytes: int


async def forecast(opened: OpenJob, *, sample_size: int = 400, seconds: float = math.inf) -> Forecast:
    """Counts the input, and estimates from an even sample of it. After `seconds`, the rest is inferred."""
    counts, sample = await Worker().run(survey, opened, sample_size, perf_counter() + seconds)
    prepared = await opened.answerer.prepare(sample)
    estimate = opened.session.estimate(sample, prepared, counts["pieces"] / (len(sample) or 1))
    disk_bytes = (
        counts["bytes"] + 80 * counts["documents"] + 100 * counts["pieces"] + 24 * estimate.output_tokens
    )
    return Forecast(
        **vars(estimate), documents=counts["documents"], bad_rows=counts["bad rows"], disk_bytes=disk_bytes
    )


def survey(opened: OpenJob, sample_size: int, deadline: float) -> tuple[Counter[str], list[Record]]:
    counts: Counter[str] = Counter()
    sample: list[Record] = []
    random, job = Random(0), opened.job
    for chunk in opened.chunks():
        size = sum(len(document.record.to_line()) for document in chunk.documents)
        counts.update({"documents": len(chunk.documents), "bad rows": len(chunk.bad_rows), "bytes": size})
        for piece in chunk.pieces:
            counts["pieces"] += 1
            if len(sample) < sample_size:
                sample.append(piece.record)
            elif (place := random.randrange(counts["pieces"])) < sample_size:
                sample[place] = piece.record
        if perf_counter() > deadline and not job.sample and (share := job.inputs.share_read):
            scale = min(1 / share, (job.limit or math.inf) / max(counts["documents"], 1))
            return Counter({name: round(scale * count) for name, count in counts.items()}), sample
    return counts, sample
