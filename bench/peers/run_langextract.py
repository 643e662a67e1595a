"""LangExtract: a thread a call, and batches of four calls a thread. It has no option for a quota."""

import json
from pathlib import Path

import langextract as lx
import openai  # noqa: F401  (LangExtract imports it late, which would be timed)
from langextract.prompt_validation import PromptValidationLevel
from langextract.providers.openai import OpenAILanguageModel

from job import API_KEY, MAX_TOKENS, Job, Json, measure


def run(job: Job) -> int:
    model = OpenAILanguageModel(
        job.model,
        api_key=API_KEY,
        base_url=job.url,
        temperature=0,
        max_workers=job.concurrency,
        max_output_tokens=MAX_TOKENS
        + min(job.chunk_chars or 0, max(len(row["text"]) for row in job.documents)),
    )
    results = lx.extract(
        [lx.data.Document(row["text"], document_id=str(n)) for n, row in enumerate(job.documents)],
        prompt_description=job.instruction,
        examples=[to_example(example) for example in job.examples],
        model=model,
        use_schema_constraints=False,
        max_char_buffer=job.chunk_chars or 1_000_000,
        max_workers=job.concurrency,
        batch_length=4 * job.concurrency,
        show_progress=False,
        prompt_validation_level=PromptValidationLevel.OFF,  # It fails on an example with nothing to find.
    )
    if job.output:
        records = (to_record(job.documents[int(result.document_id)], result) for result in results)
        Path(job.output).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return len(results)


def to_example(record: Json) -> lx.data.ExampleData:
    extractions = [lx.data.Extraction(entity["type"], entity["text"]) for entity in record["entities"]]
    return lx.data.ExampleData(record["text"], extractions)


def to_record(document: Json, result: lx.data.AnnotatedDocument) -> Json:
    """Strings that LangExtract could not place are dropped, as code4uie drops its own."""
    text, entities = document["text"], []
    for extraction in result.extractions or ():
        if span := extraction.char_interval:
            start, end, type_ = span.start_pos, span.end_pos, extraction.extraction_class
            entities.append({"type": type_, "text": text[start:end], "start": start, "end": end})
    return {"id": document["id"], "text": text, "meta": {}, "entities": entities, "problems": []}


if __name__ == "__main__":
    measure(run)
