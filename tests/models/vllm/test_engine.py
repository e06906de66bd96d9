"""A real vLLM against our own plain path, on tiny checkpoints."""

import gc
import json
import math
import shutil
from collections import Counter
from dataclasses import replace
from threading import current_thread

import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.stats import chi2_contingency

import harness
from harness.errors import InputError
from harness.model import Batch, Decoding
from tests import tiny
from tests.models.asking import GREEDY, OPTIONS, PROMPTS, ask, batch, picture, request
from tests.models.vllm import wide

pytestmark = pytest.mark.usefixtures("vllm")

MIXED = [batch(0), batch(1, (*PROMPTS, "Is <image> <end> <|image_pad|> <bos> text?")), batch(2, blind=True)]
SCHEMA = {
    "type": "object",
    "properties": {"age": {"enum": ["old", "young"]}},
    "required": ["age"],
    "additionalProperties": False,
}


def assert_same(ours, theirs, batches, decoding=GREEDY):
    expected, found = ask(ours, batches, decoding), ask(theirs, batches, decoding)
    assert not any(answer.error for answer in expected.values())
    for id, answer in found.items():
        assert replace(answer, logprobs=None) == replace(expected[id], logprobs=None)
        assert answer.logprobs == pytest.approx(expected[id].logprobs, abs=1e-3)
    return found


@pytest.mark.parametrize(
    ("family", "processor"),
    [
        ("smolvlm", {"do_image_splitting": True}),
        ("smolvlm", {"do_image_splitting": False}),
        ("blip2", {}),
        ("llava_1_6", {}),
        ("qwen2_5_vl", {"max_pixels": 2000}),
        ("qwen3_vl", {}),
    ],
)
def test_replies_and_likelihoods_equal_the_plain_path_s(family, processor):
    ours, theirs = (wide.model(family, processor=processor, **keys) for keys in ({"fast": False}, {"engine": "vllm"}))
    assert_same(ours, theirs, MIXED)
    found = assert_same(ours, theirs, [batch(n, options=OPTIONS, blind=n == 2) for n in range(3)])
    assert found["0/0"].logprobs != pytest.approx(found["1/0"].logprobs, abs=1e-2)  # the image matters


def test_options_are_not_scored_inside_a_thinking_block(tmp_path):
    folder = shutil.copytree(wide.checkpoint("llava"), tmp_path / "thinker")
    with (folder / "chat_template.jinja").open("a") as template:
        template.write("<think>")
    with pytest.raises(InputError, match="opens a thinking block"):
        ask(tiny.model("llava", checkpoint=str(folder), engine="vllm"), [batch(0, options=OPTIONS)])


@pytest.mark.parametrize(
    ("family", "keys", "message"),
    [
        ("gemma3", {}, "image tokens attend to each other"),
        ("blip2_t5", {}, "does not run Blip2.* with t5"),
        ("instructblip", {}, "does not run InstructBlip"),
        ("llava", {"quantization": "fp88"}, "Did you mean fp8"),
    ],
)
def test_what_vllm_would_get_wrong_is_refused_before_it_starts(vllm, monkeypatch, family, keys, message):
    monkeypatch.delattr(vllm.LLMEngine, "from_engine_args")
    with pytest.raises(InputError, match=message):
        tiny.model(family, engine="vllm", **keys)


def test_gemma_3_differs_on_a_cpu_in_the_mask_of_its_image_alone(monkeypatch):
    """So its refusal is needed, and a GPU gets the right tokens and pixels."""
    monkeypatch.setattr("harness.models.vllm.backend.Vllm._refuse", lambda *_: None)
    ours, theirs = wide.model("gemma3", fast=False), wide.model("gemma3", engine="vllm")
    scored = [batch(0, options=OPTIONS)]
    assert ask(theirs, scored)["0/0"].logprobs != pytest.approx(ask(ours, scored)["0/0"].logprobs, abs=1e-2)
    process = ours.network.process
    monkeypatch.setattr(ours.network, "process", lambda *given: zeroed(process(*given), "token_type_ids"))
    assert_same(ours, theirs, scored)


def zeroed(inputs, key):
    return {name: torch.zeros_like(value) if name == key else value for name, value in inputs.items()}


def test_logits_that_are_not_finite_stop_the_run(tmp_path):
    folder = shutil.copytree(wide.checkpoint("llava"), tmp_path / "damaged")
    weights = load_file(folder / "model.safetensors")
    next(each for name, each in weights.items() if name.endswith("model.norm.weight")).fill_(math.nan)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    model = tiny.model("llava", checkpoint=str(folder), engine="vllm")
    for options in ((), OPTIONS):
        with pytest.raises(InputError, match="not finite"):
            ask(model, [batch(0, options=options)])


def test_shards_make_the_run_that_our_own_engine_makes():
    keys = [*tiny.overrides("llava"), f"model.checkpoint={wide.checkpoint('llava')}", "protocol.max_new_tokens=5"]
    half = harness.run([*keys, "model.engine=vllm", "shard.count=2", "shard.index=0"])
    whole, ours = harness.run([*keys, "model.engine=vllm"]), harness.run(keys)
    assert half.folder == whole.folder != ours.folder
    assert 0 < len(half.replies) < len(whole.replies) == sum(writer["usage"]["replies"] for writer in whole.writers)
    assert {reply.id: reply.reply for reply in whole.replies} == {reply.id: reply.reply for reply in ours.replies}
    assert whole.manifest.wrapping == ours.manifest.wrapping
    assert all(writer["usage"]["path"].startswith("vllm ") for writer in whole.writers)


class TestDecoding:
    """One vLLM serves them all. It is gone when they end, since a process holds one at a time."""

    @pytest.fixture(scope="class")
    @classmethod
    def theirs(cls, vllm):
        model = wide.model("llava", engine="vllm")
        yield model
        del model.engine
        gc.collect()

    @pytest.fixture(scope="class")
    @classmethod
    def ours(cls):
        return wide.model("llava", fast=False)

    @pytest.mark.parametrize(
        "change",
        [
            {"repetition_penalty": 1.5},
            {"temperature": 1e-6, "repetition_penalty": 1.05},
            {"temperature": 1.0, "top_k": 1},
            {"system": "Be kind.", "image_first": False},
            {"schema": SCHEMA, "max_new_tokens": 80},
        ],
        ids=str,
    )
    def test_settings_mean_what_they_mean_to_us(self, ours, theirs, change):
        found = assert_same(ours, theirs, MIXED, replace(GREEDY, **{"max_new_tokens": 24, **change}))
        if "schema" in change:
            ages = {json.loads(answer.text)["age"] for answer in found.values() if answer.finish == "stop"}
            assert ages and ages <= {"old", "young"}

    def test_replies_end_at_the_checkpoint_s_stop_tokens(self, ours, theirs, monkeypatch):
        for model in (ours, theirs):
            monkeypatch.setattr(model.network, "stop_ids", frozenset(range(100, 130)))
        assert {answer.finish for answer in assert_same(ours, theirs, MIXED).values()} == {"stop", "length"}

    def test_a_stop_string_ends_the_work_as_well_as_the_text(self, ours, theirs):
        whole = ask(ours, [batch(0)])["0/1"].text
        mark = next(letter for letter in whole[1:] if letter.isascii() and letter.isalpha())
        one, spent = [batch(0, PROMPTS[1:2])], []
        for stop in ((), (mark,)):
            before = theirs.usage()["tokens_asked"]
            assert_same(ours, theirs, one, replace(GREEDY, stop=stop))
            spent.append(theirs.usage()["tokens_asked"] - before)
        assert spent[1] < spent[0]

    @pytest.mark.parametrize(
        "decoding",
        [Decoding(1, temperature=None, top_k=None, top_p=None), Decoding(1, temperature=0.3, top_p=0.6, top_k=20)],
        ids=["the checkpoint's", "the protocol's"],
    )
    def test_draws_have_our_distribution(self, theirs, decoding):
        many = [batch(0, PROMPTS[:1] * 400)]
        counts = [Counter(each.text for each in ask(m, many, decoding).values()) for m in (wide.model("llava"), theirs)]
        assert counts[0].keys() == counts[1].keys()
        assert len(counts[0]) > 1
        assert chi2_contingency([[count[text] for text in counts[0]] for count in counts]).pvalue > 0.001

    def test_a_draw_depends_on_its_seed_and_not_on_its_neighbours(self, theirs):
        sampled = replace(GREEDY, temperature=1.0)
        together = ask(theirs, [batch(0, PROMPTS[:1] * 3), batch(1)], sampled)
        assert ask(theirs, [batch(1)], sampled).items() <= together.items()
        assert len({together[f"0/{index}"].text for index in range(3)}) == 3

    def test_a_step_is_as_large_as_that_of_vllm_s_own_class(self, vllm, theirs):
        _, sequences = vllm.EngineArgs.get_batch_defaults(1)
        limit = theirs.engine.engine.vllm_config.scheduler_config.max_num_seqs
        assert limit == sequences[vllm.usage.usage_lib.UsageContext.LLM_CLASS] > 128

    def test_an_ordinary_temperature_is_left_to_vllm(self, theirs, monkeypatch):
        add, given = theirs.engine.engine.add_request, []
        monkeypatch.setattr(theirs.engine.engine, "add_request", lambda *parts: given.append(parts[2]) or add(*parts))
        ask(theirs, [batch(0, PROMPTS[:1])], replace(GREEDY, temperature=0.7))
        assert [(params.temperature, params.extra_args) for params in given] == [(0.7, None)]

    def test_images_are_preprocessed_off_the_thread_that_steps(self, theirs, monkeypatch):
        ask(theirs, [batch(0, PROMPTS[:1])])  # the first shows how vLLM calls the processor
        kind, threads = type(theirs.network.processor.image_processor), []
        resize = kind.resize
        monkeypatch.setattr(kind, "resize", lambda *a, **k: threads.append(current_thread()) or resize(*a, **k))
        ask(theirs, [batch(n) for n in range(5)])
        assert len(threads) >= 5
        assert current_thread() not in threads

    def test_more_options_than_vllm_scores_at_once(self, ours, theirs, monkeypatch):
        monkeypatch.setattr("harness.models.vllm.stream.MAX_LOGPROB_TOKEN_IDS", 2)
        assert_same(ours, theirs, [batch(0, options=("Yes", "No", "A", "B", "C"))])

    def test_a_failing_request_fails_alone(self, ours, theirs, monkeypatch):
        """The first request of an image is the one that carries its pixels."""
        bad = [request("unscored", "Old?", ("Yes", "No")), request("long", "x y " * 1000)]
        add, refusals = theirs.engine.engine.add_request, [RuntimeError("refused")]

        def add_request(*arguments):
            if refusals:
                raise refusals.pop()
            add(*arguments)

        monkeypatch.setattr(theirs.engine.engine, "add_request", add_request)
        monkeypatch.setattr(theirs, "_thinks_first", lambda *_: False)  # or its probe would be the request refused
        found = ask(theirs, [Batch(picture(0), (*bad, *batch(0).requests))])
        assert "leaves no room" in found.pop("long").error
        assert found.pop("unscored").error == "RuntimeError: refused"
        assert found == ask(ours, [batch(0)])

    def test_other_tokens_stop_the_run_at_its_start_and_later_fail_their_request(self, theirs, monkeypatch):
        tokenize = theirs.network.tokenize

        def second_bos(texts, placeholder):
            return [[tiny.BOS] * ("Old" in texts[0] and not placeholder) + ids for ids in tokenize(texts, placeholder)]

        monkeypatch.setattr(theirs.network, "tokenize", second_bos)
        with pytest.raises(InputError, match=r"from token 1 on, vLLM would read \['<bos>'"):
            ask(theirs, [batch(0)])
        found = ask(theirs, [batch(0, PROMPTS[1:]), batch(1)])
        assert [id for id, answer in found.items() if answer.error] == ["1/0"]

    def test_other_pixels_stop_the_run(self, theirs, monkeypatch):
        processor = theirs.engine.engine.renderer.get_mm_processor().info.get_hf_processor()
        torchvision = type(processor).from_pretrained(wide.checkpoint("llava")).image_processor
        monkeypatch.setattr(processor, "image_processor", torchvision)
        with pytest.raises(InputError, match="pixels differ"):
            ask(theirs, [batch(0)])

    @pytest.mark.parametrize(("batch_size", "most"), [(2, 10), (None, 550)])
    def test_replies_come_before_much_has_been_read(self, theirs, monkeypatch, batch_size, most):
        monkeypatch.setattr(theirs, "batch_size", batch_size)
        numbers = iter(range(1000))
        answers = theirs.answer((batch(number, PROMPTS[:1]) for number in numbers), Decoding(max_new_tokens=2))
        assert not next(answers).error
        assert 1 < next(numbers) <= most
        answers.close()
        assert not theirs.engine.engine.has_unfinished_requests()
