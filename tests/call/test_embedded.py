import asyncio
import json
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest

from code4uie.call.embedded import EmbeddedModel
from code4uie.errors import InputError, JobStopped, PromptTooLong
from code4uie.prompt.form import Prompt, Shot

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from code4uie.call.embedded.packed import ARCHITECTURES  # noqa: E402
from code4uie.compute import int8  # noqa: E402

HAS_INT8 = int8.is_supported()
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HEADER = '# List the people and places.\nclass Person(Entity): "A human."\nclass Place(Entity): "A city."'
SHOTS = (
    Shot('text = "It rained ."', "result = []"),
    Shot('text = "Tom flew to Oslo ."', 'result = [Person("Tom"), Place("Oslo")]'),
    Shot('text = "Ada flew to Paris ."', 'result = [Person("Ada"), Place("Paris")]'),
)


def ask(text, **changes):
    prompt = Prompt(HEADER, SHOTS, f"text = {json.dumps(text)}", 20, "result = [", ("\n\n", "\ntext ="), True)
    return replace(prompt, **changes)


def replies(model, *prompts):
    async def together():
        return await asyncio.gather(*map(model.complete, prompts), return_exceptions=True)

    return asyncio.run(together())


def generated(network, tokenizer, prompt):
    """What transformers writes for one prompt, with no batch, shared prefix or draft."""
    tokens = tokenizer(prompt.code, return_tensors="pt", return_token_type_ids=False)
    output = network.generate(**tokens, max_new_tokens=prompt.max_tokens, do_sample=False, pad_token_id=0)
    return tokenizer.decode(output[0, tokens.input_ids.shape[1] :]).partition(tokenizer.eos_token)[0]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Threads that spin while they wait for each other crawl on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module", autouse=True)
def _float32_on_any_hardware():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("code4uie.call.embedded.decoder.best_device", lambda: ("cpu", False))
        patch.setattr(int8, "is_supported", lambda: False)
        yield


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMALL)


@pytest.fixture(scope="module")
def small():
    model = EmbeddedModel(SMALL)
    yield model
    model.close()


@pytest.fixture
def tiny(tmp_path):
    """Saves a two-layer model with random weights and a token for each byte, and opens it."""
    from tokenizers import ByteLevelBPETokenizer

    opened = []

    def build(architecture="llama", **changes):
        bytewise = ByteLevelBPETokenizer()
        bytewise.train_from_iterator([], special_tokens=["<end>"], show_progress=False)
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="<end>")
        sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16, "vocab_size": len(tokenizer)}
        sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
        # Large weights make every reply depend on the whole prompt.
        sizes |= {"initializer_range": 0.4, "tie_word_embeddings": False}
        if architecture.startswith(("gemma", "mistral")):
            sizes["sliding_window"] = 24
        config = transformers.AutoConfig.for_model(
            architecture, **sizes | changes, pad_token_id=None, eos_token_id=0
        )
        torch.manual_seed(0)
        network = transformers.AutoModelForCausalLM.from_config(config).eval()
        network.save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        opened.append(EmbeddedModel(str(tmp_path)))
        return opened[-1], network, tokenizer

    yield build
    for model in opened:
        model.close()


def test_batched_replies_in_float32_are_those_of_generate(tokenizer):
    network = transformers.AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32)
    prompts = [ask(text, opening="", stop=(), max_tokens=10) for text in ("Bo left Rome .", "Mia met Jon .")]
    model = EmbeddedModel(SMALL)
    first, second = replies(model, *prompts)
    model.close()
    assert [first.text, second.text] == [generated(network, tokenizer, prompt) for prompt in prompts]
    assert first.cut_off
    assert first.usage == (len(tokenizer.encode(prompts[0].code)), 10, 0, 0)
    assert second.usage.cache_read >= len(tokenizer.encode(prompts[1].shared_code)) - 1


NEWER = {
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"]},
    "gemma4_text": {"vocab_size_per_layer_input": 257, "hidden_size_per_layer_input": 8},
}
"""Architectures that need transformers 5, with the settings that make them tiny."""


@pytest.mark.parametrize("architecture", [*sorted(ARCHITECTURES), "gemma2", "gpt2", "mamba", *NEWER])
def test_each_architecture_writes_what_generate_does(tiny, architecture):
    model, network, tokenizer = tiny(architecture, **NEWER.get(architecture, {}))
    prompts = [ask(text, opening="", stop=(), max_tokens=8) for text in ("Bo", "a long way to Rome " * 8)]
    expected = [generated(network, tokenizer, prompt) for prompt in prompts]
    assert expected[0] != expected[1]
    assert [reply.text for reply in replies(model, *prompts)] == expected


@pytest.mark.parametrize("architecture", ["llama", "gpt_neox"])
@pytest.mark.parametrize("in_int8", {False, HAS_INT8})
def test_a_reply_does_not_depend_on_the_batch(tiny, architecture, in_int8, monkeypatch):
    monkeypatch.setattr(int8, "is_supported", lambda: in_int8)
    model, _, _ = tiny(architecture)
    prompts = [ask("to Rome " * 5 * n, shots_are_shared=n % 2 == 0, stop=()) for n in range(5)]
    together = [reply.text for reply in replies(model, *prompts)]
    assert together == [replies(model, prompt)[0].text for prompt in prompts]
    assert len(set(together)) == len(prompts)


def test_it_extracts_and_stops(small):
    (reply,) = replies(small, ask("Bob flew to Rome ."))
    assert (reply.text, reply.cut_off) == ('result = [Person("Bob"), Place("Rome")]', False)


@pytest.mark.skipif(not HAS_INT8, reason="int8 needs AVX2")
def test_int8_gives_the_same_answer_after_steps_that_write_nothing(monkeypatch):
    monkeypatch.setattr(int8, "is_supported", lambda: True)
    model = EmbeddedModel(SMALL)
    (reply,) = replies(model, ask("Bob flew to Rome .", shots=SHOTS * 2))
    model.close()
    assert reply.text == 'result = [Person("Bob"), Place("Rome")]'


def test_the_openings_last_token_can_grow(small):
    (reply,) = replies(small, ask("It rained .", shots=SHOTS[:1] * 3))
    assert reply.text == "result = []"


def test_the_earliest_stop_wins(small):
    (reply,) = replies(small, ask("Bob flew to Rome .", stop=(",", '"),')))
    assert reply.text == 'result = [Person("Bob'


def test_the_end_token_finishes_a_reply(tiny, tmp_path):
    model, network, _ = tiny()
    torch.nn.init.zeros_(network.lm_head.weight)  # Every token ties, and the end token is the first.
    network.save_pretrained(tmp_path)
    (reply,) = replies(model, ask("Bo", opening=""))
    assert (reply.text, reply.usage.output, reply.cut_off) == ("", 1, False)


def test_a_loop_is_cut_off_unless_the_question_repeats_too(small):
    endless = Prompt("names = [" + '"Rome", ' * 12, (), "", 60, '"Rome", "')
    explained = replace(endless, question="# " + "Rome " * 30, max_tokens=30)
    looping, repeating = replies(small, endless, explained)
    assert looping.cut_off
    assert looping.usage.output < 20
    assert repeating.usage.output == 30
    assert repeating.text.count("Rome") > 8


def test_special_tokens_in_text_stay_text(small, tokenizer):
    assert len(tokenizer.encode("<|im_end|>")) == 1
    assert small.count_tokens("<|im_end|>") > 1


def test_a_prompt_too_long_fails_alone(tiny):
    fitting = ask("Bo", stop=())
    model, _, _ = tiny("gpt2", max_position_embeddings=len(fitting.code) + fitting.max_tokens)
    too_long, reply = replies(model, ask("Bob"), fitting)
    assert isinstance(too_long, PromptTooLong)
    assert reply.usage.input == len(fitting.code)


_MEGABYTES_FREED = """import sys, threading, code4uie
def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) // 256
with code4uie.Extractor("conll03", model=sys.argv[1]) as extractor:
    extractor.extract("Bo")
    held = megabytes()
[thread.join() for thread in threading.enumerate() if thread.name == "code4uie-model"]
print(held - megabytes())"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_closing_gives_the_models_memory_back():
    freed = subprocess.check_output([sys.executable, "-c", _MEGABYTES_FREED, f"local:{SMALL}"])
    assert int(freed) > 250


def test_a_folder_without_a_model_is_named_to_every_caller(tmp_path):
    model = EmbeddedModel(str(tmp_path))
    for error in replies(model, ask("a"), ask("b")) + replies(model, ask("c")):
        assert isinstance(error, InputError)
        assert str(tmp_path) in str(error)
    model.close()


def test_a_models_own_code_is_never_run(tiny, tmp_path):
    model, _, _ = tiny()
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert isinstance(replies(model, ask("a"))[0], InputError)
    assert not (tmp_path / "ran").exists()


def test_a_crash_reaches_every_caller(tiny):
    model, _, _ = tiny(vocab_size=8)  # The tokenizer's ids fall outside the network's table.
    errors = replies(model, ask("a"), ask("b")) + replies(model, ask("c"))
    assert [type(error) for error in errors] == [JobStopped] * 3
    assert "IndexError" in str(errors[0])


def test_a_cancelled_call_is_dropped(small):
    async def cancel_then_ask():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(small.complete(ask("far " * 7000)), 0.05)
        return await asyncio.wait_for(small.complete(ask("Bob flew to Rome .")), 20)

    assert "Rome" in asyncio.run(cancel_then_ask()).text


def test_closing_interrupts_a_long_prompt(tiny):
    model, _, _ = tiny("gpt2", num_hidden_layers=100, max_position_embeddings=4000)

    async def close_midway():
        with closing(model):
            await model.complete(Prompt("a", (), "b", 1))
            call = asyncio.create_task(model.complete(ask("far " * 900)))
            await asyncio.sleep(0.2)
            start = time.monotonic()
        assert time.monotonic() - start < 1.4
        for late in (call, model.complete(ask("a"))):
            with pytest.raises(JobStopped, match="closed"):
                await late

    asyncio.run(close_midway())


def test_nothing_heavy_is_imported_before_the_first_call():
    script = (
        "import sys; from code4uie.call.embedded import EmbeddedModel;"
        "EmbeddedModel('any').close(); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="'local' extra"):
        EmbeddedModel(SMALL)
