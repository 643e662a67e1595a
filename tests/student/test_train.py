"""Training: odd pools, the time limit, seeds and kills."""

import multiprocessing
import os
import signal
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytest
from transformers import AutoConfig, AutoModel

from code4uie import InputError, Record
from code4uie.records import KINDS, Mention
from code4uie.schema.labels import infer_schema, uses_in
from code4uie.student import Student
from code4uie.student.calibration import calibrate
from code4uie.student.encoders import ENGLISH, MULTILINGUAL, choose_base, load_encoder
from code4uie.student.labels import Labels
from code4uie.student.loss import loss
from code4uie.student.network import Network
from code4uie.student.windows import Reader
from code4uie.task import task_for


def answers(folder, gold):
    return Student(folder).annotate([Record(record.id, record.text) for record in gold])


@pytest.mark.parametrize("absent", KINDS)
def test_an_absent_list_is_no_negative(world, absent):
    labels = Labels(world.schema, task_for(None, world.schema))
    network = Network(load_encoder(world.base), labels, widest=4)
    visit = next(record for record in world.pool if record.events)
    untyped = tuple(event.map(lambda m: Mention(m.text, m.start, m.end)) for event in visit.events)
    example = replace(visit, events=untyped)
    layer, column = {
        "entities": (network.heads.span_labels, labels.column(world.schema["Bank"])),
        "relations": (network.heads.links.output, labels.column(world.schema["WorksAt"])),
        "events": (network.heads.span_labels, labels.column(world.schema["Visit"])),
    }[absent]

    def push(items):
        """How hard one step lowers the logit of a class of the absent kind."""
        network.zero_grad()
        examples = [replace(example, **{absent: items})]
        loss(network, labels, Reader(world.tokenizer, 32).windows([example.text]), examples).backward()
        return layer.bias.grad[column]

    assert push(None) == 0 < push(())
    if absent != "entities":  # Nor are spans taught that they fill no role of that kind.
        example = replace(example, entities=None, events=())
        layer, column = network.heads.span_labels, labels.fillers[absent]
        assert push(None) == 0 < push(())


def test_relations_with_untyped_ends_and_no_entities(world, tmp_path, monkeypatch):
    def bare(record):
        relations = [r.map(lambda end: Mention(end.text, end.start, end.end)) for r in record.relations]
        return Record(record.id, record.text, relations=tuple(relations))

    monkeypatch.setattr("code4uie.student.network.best_device", lambda: ("cpu", False))
    pool, gold = list(map(bare, world.pool)), list(map(bare, world.new))
    world.teach(pool, tmp_path / "s", "re", steps=70, schema=infer_schema(uses_in(pool)))
    assert answers(tmp_path / "s", gold) == gold


@pytest.mark.parametrize("family", ["distilbert", "roberta", "electra", "modernbert"])
def test_other_families_of_encoder_train_and_answer(world, tmp_path, monkeypatch, family):
    monkeypatch.setattr("code4uie.student.network.best_device", lambda: ("cpu", family == "roberta"))
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = AutoConfig.for_model(family, vocab_size=len(world.tokenizer), pad_token_id=0, **sizes)
    AutoModel.from_config(config).save_pretrained(tmp_path / "base")
    world.tokenizer.save_pretrained(tmp_path / "base")
    seen = []
    report = world.teach(
        world.pool[:20], tmp_path / "s", steps=4, base=str(tmp_path / "base"), on_progress=seen.append
    )
    assert report.settings.layers == 2
    assert 0 < seen[-1].loss < np.inf
    assert answers(tmp_path / "s", world.new[:1])[0].labelled == KINDS


def test_triggers_alone(world, tmp_path):
    world.teach(world.pool, tmp_path / "s", "ed", steps=45)
    expected = [tuple(replace(event, arguments=()) for event in record.events) for record in world.new]
    assert [result.events for result in answers(tmp_path / "s", world.new)] == expected


def test_one_example_with_one_mention_and_no_offsets(world, tmp_path):
    report = world.teach(
        [Record("1", "Ada rang.", entities=(Mention("Ada", type="PER"),))], tmp_path / "s", "ner", steps=200
    )
    assert (report.held_out, report.by_type) == (0, {})
    assert [e.text for e in answers(tmp_path / "s", [Record("1", "Ada rang.")])[0].entities] == ["Ada"]


def test_a_type_seen_once_is_never_held_out(world, tmp_path):
    pool = [Record(str(n), f"Ada {n}", entities=(Mention("Ada", 0, 3, f"T{n}"),)) for n in range(30)]
    report = world.teach(pool, tmp_path / "s", steps=3, schema=infer_schema(uses_in(pool)))
    assert list(report.mentions.values()) == [1] * 30


@pytest.mark.parametrize(
    "pool",
    [[], [Record("1", "Ada", entities=())], [Record("1", "Ada", entities=(Mention("Ada", 0, 3, "Cat"),))]],
)
def test_nothing_to_learn_gets_a_message(world, tmp_path, pool):
    with pytest.raises(InputError, match="hold no entities of the schema's types"):
        world.teach(pool, tmp_path / "s", "ner", steps=3)


def test_bad_requests_get_a_message_and_leave_nothing(world, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other than a student"):
        world.teach(world.pool, tmp_path, steps=3)
    with pytest.raises(InputError, match="minutes must be more than 0"):
        world.teach(world.pool, tmp_path / "s", steps=0)
    with pytest.raises(InputError, match="cannot load the encoder"):
        world.teach(world.pool, tmp_path / "s", steps=3, base=str(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_huge_pool_keeps_to_its_time_and_is_not_read_whole(world, tmp_path, monkeypatch):
    monkeypatch.setattr("code4uie.student.survey._MOST_READ", 1_000)

    class Huge(Sequence):
        reads = 0

        def __len__(self):
            return 500_000

        def __getitem__(self, position):
            Huge.reads += 1
            return world.pool[position % 200]

    seen = []
    report = world.teach(Huge(), tmp_path / "s", "ner", steps=20, on_progress=seen.append)
    assert 25 < report.seconds <= 40
    assert report.examples == 500_000
    assert Huge.reads < 3_000
    assert 0 == seen[0].done < seen[-2].done < seen[-1].done < 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_run_goes_on_to_the_same_student(world, tmp_path, monkeypatch):
    monkeypatch.setattr("code4uie.student.training._passes", lambda examples: 60)

    def teach(name, **options):
        return world.teach(world.pool[:4], tmp_path / name, "ner", steps=10_000, **options)

    def die(progress):
        if progress.passes >= 48:
            os.kill(os.getpid(), signal.SIGKILL)

    teach("whole")
    child = multiprocessing.get_context("fork").Process(
        target=teach, args=["killed"], kwargs={"on_progress": die}
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert not (tmp_path / "killed").exists()
    seen = []
    teach("killed", on_progress=seen.append)
    assert 20 < seen[0].passes <= 48
    assert Student(tmp_path / "killed").fingerprint == Student(tmp_path / "whole").fingerprint
    assert sorted(path.name for path in tmp_path.iterdir()) == ["killed", "whole"]


def test_a_finished_run_is_not_repeated_and_another_replaces_it(world, tmp_path):
    report = world.teach(world.pool, tmp_path / "s", steps=4)
    first = Student(tmp_path / "s")
    assert world.teach(world.pool, tmp_path / "s", steps=4, on_progress=pytest.fail).passes == report.passes
    world.teach(world.pool, tmp_path / "s", steps=4, seed=1)
    assert Student(tmp_path / "s").fingerprint != first.fingerprint
    with pytest.raises(InputError, match="trained again"):
        first.annotate(world.new)


def test_two_runs_cannot_share_a_folder(world, tmp_path):
    with pytest.raises(InputError, match="another run is training"):
        world.teach(
            world.pool,
            tmp_path / "s",
            steps=4,
            on_progress=lambda _: world.teach(world.pool, tmp_path / "s", steps=4),
        )


def test_calibration_corrects_a_network_that_is_too_sure():
    random = np.random.default_rng(0)
    logits = random.normal(1, 2, 8_000)
    right = random.random(len(logits)) < 1 / (1 + np.exp(-logits))
    evidence = [[chance] for chance in 1 / (1 + np.exp(-(2 * logits + 1)))]
    calibration = calibrate(evidence[:1_000], right[:1_000], right[:1_000].sum(), epochs=1)
    confidences = np.array([calibration.confidence(each) for each in evidence])
    assert right[abs(np.ravel(evidence) - 0.9) < 0.05].mean() < 0.75
    assert 0.87 < right[abs(confidences - 0.9) < 0.05].mean() < 0.93


def test_a_few_lucky_guesses_do_not_vouch_for_a_network_that_knows_its_examples_by_heart():
    evidence = [[0.999, 1.0]] * 5
    seen_once, by_heart = (calibrate(evidence, [True] * 5, 5, epochs) for epochs in (1, 30))
    assert by_heart.confidence(evidence[0]) < 0.85 < 0.95 < seen_once.confidence(evidence[0])
    assert by_heart.threshold < 0.4


@pytest.mark.parametrize(
    ("text", "base"),
    [
        ("The bank said on Monday that it would open a branch in Oslo.", ENGLISH),
        ("Methotrexate was linked to pneumonitis and hepatotoxicity.", ENGLISH),
        ("SOCCER - JAPAN GET LUCKY WIN, CHINA IN SURPRISE DEFEAT", ENGLISH),
        ("O banco disse na segunda-feira que não abrirá uma agência em Lisboa.", MULTILINGUAL),
        ("这家银行周一表示，将在北京开设一家分行。", MULTILINGUAL),
    ],
)
def test_text_gets_an_encoder_that_can_read_it(text, base):
    assert choose_base([text]) == base
