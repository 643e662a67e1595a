"""Train a small flair tagger, as an anonymiser where the paper's cannot be downloaded.

python -m bench.tagger FOLDER      trains on CoNLL03, and writes FOLDER/final-model.pt
"""

import sys
from pathlib import Path

import flair
from flair.data import Corpus, Sentence
from flair.embeddings import OneHotEmbeddings
from flair.models import SequenceTagger
from flair.trainers import ModelTrainer

from bench.datasets import SETS
from code4uie import Record


def train(records: list[Record], folder: Path, epochs: int) -> Path:
    flair.set_seed(0)
    sentences = []
    for record in records:
        sentences.append(sentence := Sentence(record.text, use_tokenizer=False))
        for entity in record.entities:
            inside = [
                at for at, token in enumerate(sentence) if entity.start <= token.start_position < entity.end
            ]
            sentence[inside[0] : inside[-1] + 1].add_label("ner", entity.type)
    corpus = Corpus(sentences, dev=[], test=[], sample_missing_splits=False)
    embeddings = OneHotEmbeddings.from_corpus(corpus, min_freq=2, embedding_length=64)
    tagger = SequenceTagger(
        embeddings, corpus.make_label_dictionary("ner"), "ner", hidden_size=64, use_crf=False
    )
    ModelTrainer(tagger, corpus).fine_tune(folder, learning_rate=0.02, mini_batch_size=32, max_epochs=epochs)
    return folder / "final-model.pt"


if __name__ == "__main__":
    train(SETS["conll03"].records("pool"), Path(sys.argv[1]), epochs=3)
