"""spaCy's NER, trained on a student's pool for as long as the student: F1 and speed on one thread.

python -m bench.student_spacy conll03 --minutes 5
"""

import argparse
import time
from random import Random

from spacy.cli.init_config import init_config
from spacy.training import Example
from spacy.util import fix_random_seed, load_model_from_config, registry

from bench.datasets import table
from bench.student import STUDENT_SETS, pool_and_gold
from code4uie import Record
from code4uie.records import Mention
from code4uie.score import score


def trained(pool: list[Record], minutes: float):
    """With the settings that `spacy init config` writes for a CPU. They use no pretrained vectors."""
    deadline = time.process_time() + 60 * minutes
    fix_random_seed(0)
    config = init_config(lang="en", pipeline=["ner"], optimize="efficiency")
    nlp = load_model_from_config(config, auto_fill=True)
    examples = [
        Example.from_dict(nlp.make_doc(r.text), {"entities": [(e.start, e.end, e.type) for e in r.entities]})
        for r in pool
    ]
    training = nlp.config.interpolate()["training"]
    batcher = registry.resolve({"batcher": training["batcher"]})["batcher"]
    optimizer = nlp.initialize(lambda: examples)
    random = Random(0)
    while True:
        random.shuffle(examples)
        for batch in batcher(examples):
            if time.process_time() > deadline:
                return nlp
            nlp.update(batch, drop=training["dropout"], sgd=optimizer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", choices=STUDENT_SETS)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    pool, gold = pool_and_gold(STUDENT_SETS[options.set], "test")
    nlp = trained(pool, options.minutes)
    started = time.process_time()
    found = [
        tuple(Mention(e.text, e.start_char, e.end_char, e.label_) for e in document.ents)
        for document in nlp.pipe((record.text for record in gold), batch_size=256)
    ]
    speed = round(len(gold) / (time.process_time() - started))
    results = [Record(r.id, r.text, entities=entities) for r, entities in zip(gold, found, strict=True)]
    row = [options.set, options.minutes, score(results, gold).overall.f1, speed]
    print(table(["Set", "Minutes", "F1", "Sentences a second"], [row]))


if __name__ == "__main__":
    main()
