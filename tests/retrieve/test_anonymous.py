import pytest

from code4uie import Extractor, Files, Method
from code4uie.retrieve.embedding import anonymise, load_tagger
from jobs import Scripted, write_lines

pytest.importorskip("flair", reason="flair cannot be installed beside dev, so .ci/run tests it apart")

POOL = [
    {"text": f"They {topic} {place} .", "entities": [{"type": "LOC", "text": place}]}
    for topic in ["played football in", "cooked a rich dinner in", "flew a jet to", "bought bank shares in"]
    for place in ["Oslo", "Lima", "Cairo", "Hanoi", "Quito"]
]


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    from bench.tagger import train

    folder = tmp_path_factory.mktemp("tagger")
    return str(train(list(Files(write_lines(folder / "pool.jsonl", POOL))) * 4, folder, epochs=12))


def test_a_real_flair_tagger_masks_entities(tagger):
    assert anonymise(["They flew a jet to Lima."], load_tagger(tagger)) == ["They flew a jet to [LOC_0]."]


def test_examples_are_chosen_by_the_words_around_the_entities(tagger):
    encoder, model = "sentence-transformers/all-MiniLM-L6-v2", Scripted("None")
    method = Method(retrieval="anonymous", anonymiser=tagger, encoder=encoder, k=3, stages=1)
    Extractor("conll03", examples=POOL, model=model, method=method).extract("They played tennis in Lima.")
    assert ["football" in shot.question for shot in model.prompts[0].shots] == [True] * 3
