"""A tiny random encoder, and a toy world that it can learn in seconds."""

import string
from dataclasses import replace
from itertools import count
from random import Random
from types import SimpleNamespace

import pytest

from code4uie.records import Argument, EventMention, Mention, Record, RelationMention
from code4uie.schema.source import parse_schema
from code4uie.student import Student, train
from code4uie.task import task_for

SCHEMA = """
from typing import Literal
from code4uie import Entity, Event, Relation, role

class Person(Entity, label="PER"):
    titled: bool = False

class Place(Entity, label="LOC"): ...

class Bank(Entity, label="ORG"): ...

class WorksAt(Relation, label="works-at"):
    head: Person
    tail: Bank
    tense: Literal["past", "present"] = "present"

class Visit(Event):
    guest: list[Person] = role("Guest")
    day: list[Entity] = role("Day")
    negated: bool = False
"""
PEOPLE, PLACES, DAYS = ["Ada", "Bo", "Cy", "Dr Eve"], ["Oslo", "Rome", "北京"], ["monday", "friday"]
WORDS = "ada bo cy dr eve oslo rome monday friday bank of works worked at visited never on it rained 北 京 ."


def sentence(random, number):
    """In the schema's spelling. A bank holds a place, and a day is untyped and no entity."""
    name, place, day = random.choice(PEOPLE), random.choice(PLACES), random.choice(DAYS)
    verb = random.choice(["works", "worked", "visited", "never visited"] * 2 + ["rained"])
    if verb == "rained":
        return Record(str(number), f"It rained on {day}.", {}, (), (), ())
    text = f"{name} {verb} {f'at Bank of {place}' if 'work' in verb else f'{place} on {day}'}."

    def at(words, label=None, attributes=None):
        return Mention(words, text.index(words), text.index(words) + len(words), label, attributes)

    person, city = at(name, "PER", {"titled": "Dr" in name}), at(place, "LOC")
    if "work" in verb:
        bank, tense = at(f"Bank of {place}", "ORG"), "past" if verb == "worked" else "present"
        job = RelationMention("works-at", person, bank, {"tense": tense})
        return Record(str(number), text, {}, (person, bank, city), (job,), ())
    arguments = Argument("Guest", person), Argument("Day", at(day))
    visit = EventMention("Visit", at("visited"), arguments, {"negated": "never" in verb})
    return Record(str(number), text, {}, (person, city), (), (visit,))


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    base = tmp_path_factory.mktemp("encoder")
    letters = [prefix + letter for letter in string.ascii_lowercase for prefix in ("", "##")]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split(), *letters]
    tokenizer = BertTokenizer({token: number for number, token in enumerate(tokens)})
    tokenizer.save_pretrained(base)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1}
    encoder = BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=34, **sizes))
    encoder.embeddings.word_embeddings.weight.data *= 10  # Random positions must not drown the words.
    encoder.save_pretrained(base)
    schema, random = parse_schema(SCHEMA.encode(), "the toy schema"), Random(0)

    def teach(examples, folder, task=None, *, steps, schema=schema, **options):
        """The clock ticks at each reading, twice a step, so the load on the machine is no matter."""
        options = {"base": str(base), "minutes": steps / 30, "clock": count().__next__} | options
        return train(examples, schema, task_for(task, schema), folder, **options)

    sentences = [sentence(random, number) for number in range(260)]
    return SimpleNamespace(
        base=str(base),
        source=SCHEMA,
        schema=schema,
        tokenizer=tokenizer,
        pool=sentences[:200],
        new=sentences[200:],
        teach=teach,
    )


@pytest.fixture(scope="session")
def student(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("students") / "all"
    # Labels are matched to the schema whatever their case, by a class's name too.
    names = {"PER": "person", "LOC": "loc", "ORG": "BANK"}
    pool = [
        replace(r, entities=tuple(replace(e, type=names[e.type]) for e in r.entities)) for r in world.pool
    ]
    world.teach(pool, folder, steps=170)
    return Student(folder)
