import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from bench.retrieval import measure
from huggingface_hub import hf_hub_download

from code4uie import Extractor, InputError, Method, build_index
from code4uie.compute import int8
from code4uie.retrieve.static import DEFAULT_ENCODER
from jobs import Scripted, write_lines

TOPICS = ["played football in", "cooked a rich dinner in", "flew an aeroplane to", "bought bank shares in"]
PLACES = ["Oslo", "Lima", "Cairo", "Hanoi", "Quito"]
POOL = [
    {"text": f"They {topic} {place}.", "entities": [{"type": "LOC", "text": place}], "vector": [t, p]}
    for t, topic in enumerate(TOPICS)
    for p, place in enumerate(PLACES)
]


def shown(document, examples=POOL, *, schema="conll03", task=None, **method):
    model = Scripted("None")
    Extractor(
        schema, examples=examples, task=task, model=model, method=Method(**{"k": 3, "stages": 1, **method})
    ).extract(document)
    return [
        json.loads(shot.question.splitlines()[0].removeprefix("text = ")) for shot in model.prompts[0].shots
    ]


def test_hybrid_covers_each_telling_word_and_puts_the_nearest_last():
    examples = shown("From Lima we flew an aeroplane to Hanoi.")
    assert "aeroplane" in examples[-1]
    assert all(any(place in example for example in examples[-2:]) for place in ("Lima", "Hanoi"))


def test_embedding_finds_the_same_meaning_in_other_words():
    examples = shown(
        "The chef prepared a meal.", retrieval="embedding", encoder="sentence-transformers/all-MiniLM-L6-v2"
    )
    assert all("cooked" in example for example in examples)


@pytest.mark.skipif(not int8.is_supported(), reason="int8 needs AVX2")
def test_sentence_embeddings_in_int8_are_close_to_those_in_float32(monkeypatch):
    from sentence_transformers import SentenceTransformer

    from code4uie.retrieve import transformer

    monkeypatch.setattr(transformer, "best_device", lambda: ("cpu", False))
    name, texts = "sentence-transformers/all-MiniLM-L6-v2", [example["text"] for example in POOL]
    exact = SentenceTransformer(name, device="cpu").encode(texts)
    errors = ((transformer.load_encoder.__wrapped__(name)(texts) - exact) ** 2).sum(axis=1) ** 0.5
    assert 0.001 < errors.max() < 0.1


@pytest.mark.parametrize(("retrieval", "extra"), [("embedding", "local"), ("anonymous", "flair")])
def test_a_base_install_is_told_the_one_extra_that_it_needs(retrieval, extra, monkeypatch):
    monkeypatch.delitem(sys.modules, "code4uie.retrieve.transformer", raising=False)
    for library in ("flair", "sentence_transformers"):
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"'{extra}' extra"):
        shown("Hello.", retrieval=retrieval, encoder="any")


def test_a_tokenizers_own_padding_and_truncation_are_not_applied(tmp_path):
    for name in ("model.safetensors", "tokenizer.json"):
        shutil.copy(hf_hub_download(DEFAULT_ENCODER, name), tmp_path)
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_bytes())
    tokenizer["truncation"]["max_length"] = 1
    tokenizer["padding"]["strategy"] = {"Fixed": 512}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    text = "Footballers, dinners."
    assert shown(text, encoder=str(tmp_path), k=10) == shown(text, k=10)


def test_users_can_bring_their_own_vectors():
    assert shown({"text": "Anything.", "vector": [3, 4.2]}, encoder="column:vector", k=1) == [
        POOL[-1]["text"]
    ]
    with pytest.raises(InputError, match="needs a list of numbers"):
        shown({"text": "Anything."}, encoder="column:vector")


@pytest.mark.parametrize("retrieval", ["hybrid", "random", "semi-random", "fixed"])
def test_a_sentence_is_never_its_own_example_and_picks_repeat(retrieval):
    text = POOL[0]["text"]
    examples = shown(text, retrieval=retrieval, k=18)
    assert len(set(examples) - {text}) == 18
    assert examples == shown(text, retrieval=retrieval, k=18)


def test_semi_random_draws_from_every_type():
    rare = {"text": "Ada slept.", "entities": [{"type": "PER", "text": "Ada"}]}
    assert all(
        rare["text"] in shown(f"Note {n}.", [*POOL, rare], retrieval="semi-random", k=2) for n in range(5)
    )


def test_sibling_draws_from_the_other_types_of_the_same_parent():
    def event(label, word):
        return {
            "text": f"They {word}.",
            "events": [{"type": label, "trigger": {"text": word}, "arguments": []}],
        }

    pool = [event("Marry", "wed"), event("Divorce", "parted"), event("Attack", "fired"), event("Sue", "sued")]
    assert shown(event("Marry", "married"), pool, schema="ace05", task="eae", retrieval="sibling") == [
        "They parted."
    ]


def test_labelled_documents_are_cut_into_sentences_but_not_through_a_relation():
    relation = {"type": "Kill", "head": {"text": "Cain"}, "tail": {"text": "Abel"}}
    pool = [{"text": "It rained. Cain came. Then Abel fell.", "relations": [relation]}]
    assert shown("Hello.", pool, schema="conll04", task="re") == ["Cain came. Then Abel fell.", "It rained."]


def test_typed_examples_teach_no_false_absences():
    pool = [
        {"text": "Ada met Bo. Then Ada left. It rained.", "entities": [{"type": "PER", "text": "Ada"}]},
        {"text": "I saw Cy ", "entities": [{"type": "PER", "start": 6, "end": 9}]},
    ]
    model = Scripted("None")
    Extractor("conll03", examples=pool, model=model).extract("Hello.")
    assert [shot.answer for shot in model.prompts[0].shots] == [
        f"result = [{a}]" for a in ('Person("Cy")', "", 'Person("Ada")')
    ]


def test_the_cache_is_reused_until_the_examples_change(tmp_path):
    def cached():
        return set(Path(os.environ["CODE4UIE_CACHE"]).iterdir())

    file = write_lines(tmp_path / "pool.jsonl", POOL[1:])
    shown("Zanzibar is warm.", file)
    before = cached()
    shown("Zanzibar is warm.", file)
    assert cached() == before
    write_lines(
        file, [*POOL[1:], {"text": "We like Zanzibar.", "entities": [{"type": "LOC", "text": "Zanzibar"}]}]
    )
    assert shown("Zanzibar is warm.", file)[-1] == "We like Zanzibar."


def test_a_saved_index_stands_alone_and_resumes_a_job_begun_without_it(job, monkeypatch):
    file, index = write_lines(job.folder / "pool.jsonl", POOL), job.folder / "index"
    assert job.run("--examples", file, "--limit", 2).status == 0
    assert job.cli("index", file, "-o", index).status == 0
    file.unlink()
    monkeypatch.setenv("CODE4UIE_CACHE", str(job.folder / "unused"))
    assert (job.run("--examples", index).status, job.paid) == (0, 5)
    assert not (job.folder / "unused").exists()


def test_an_index_never_replaces_other_files_and_a_newer_one_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "index.json").write_text("{}")
    with pytest.raises(InputError, match="not an index"):
        build_index(POOL, tmp_path)
    build_index(POOL, tmp_path / "index")
    (tmp_path / "index" / "index.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match="upgrade"):
        shown("Hello.", tmp_path / "index")


def test_hnsw_agrees_with_exact_search_on_a_real_pool(data):
    _, _, coverage, _, _, recall = measure("conll03", "test", "hybrid", 300)
    assert float(recall) >= 0.95
    assert coverage > 35
