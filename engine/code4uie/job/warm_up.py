"""Answering a sample of the input before the rest, since a corpus often comes sorted."""

import math
from random import Random

from code4uie.compute.threads import Worker
from code4uie.job.feed import Chunk, Document, Piece
from code4uie.job.forecast import survey
from code4uie.job.scheduler import Listener, Scheduler
from code4uie.job.settings import OpenJob
from code4uie.records import Record
from code4uie.split import sentences
from code4uie.store.documents import Version


async def warm_up(opened: OpenJob, size: int) -> None:
    """It writes no results. The pass that follows gets these pieces' replies for nothing."""
    if not opened.job.inputs.can_repeat:
        return
    _, sample = await Worker().run(survey, opened, size, math.inf)
    Random(0).shuffle(sample)
    while True:
        scheduler = Scheduler(opened.answerer, opened.session, Listener())
        opened.state.on_failure = scheduler.stop
        await scheduler.run(iter([_chunk(sample, size)]), Worker())
        if not await opened.session.needs_another_pass():
            return


def _chunk(sample: list[Record], size: int) -> Chunk:
    """The first pieces, up to this many sentences, each as a document of its own."""
    chunk = Chunk()
    for piece in sample:
        if size > 0:
            document = Document(piece, Version.of(piece), None, False, parts=[None], unfinished=1)
            chunk.pieces.append(Piece(document, 0, 0, piece))
            size -= len(sentences(piece.text)) or 1
    return chunk
