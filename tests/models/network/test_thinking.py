"""Reasoning models, whose chat template opens a thinking block."""

import shutil
from dataclasses import replace

import pytest

from harness import load_run
from harness.errors import InputError
from harness.models.engine.sampling import Sampler
from harness.models.network.thinking import Detokenizer, opens_thinking
from harness.scoring.reader import split_thinking
from tests import tiny
from tests.models.asking import GREEDY, OPTIONS, PROMPTS, ask, batch

OFF = "+model.chat_template_kwargs.enable_thinking=false"


@pytest.fixture
def thinker(tmp_path):
    """A tiny checkpoint whose template ends with this text."""

    def build(end, family="smolvlm"):
        folder = shutil.copytree(tiny.checkpoint(family), tmp_path / "thinker")
        with (folder / "chat_template.jinja").open("a") as template:
            template.write(end)
        return str(folder)

    return build


def switched(name):
    return f"{{{{ '<think></think>' if {name} is defined and not {name} else '<think>' }}}}"


@pytest.mark.parametrize(
    ("family", "fast", "end", "remedy"),
    [
        ("smolvlm", True, switched("enable_thinking"), r"\+model.chat_template_kwargs.enable_thinking=false"),
        ("smolvlm", False, switched("thinking"), r"\+model.chat_template_kwargs.thinking=false"),
        ("qwen3_vl", True, "<think>{{ '\\n' }}", "instruct checkpoint"),
        ("gemma3", True, "{# thinking #}◁think▷", "instruct checkpoint"),
        ("llava", True, "[THINK]", "protocol=greedy"),
    ],
)
def test_options_are_not_scored_inside_the_block(family, fast, end, remedy, thinker):
    model = tiny.model(family, checkpoint=thinker(end, family), fast=fast)
    with pytest.raises(InputError, match=f"opens a thinking block.*{remedy}"):
        ask(model, [batch(0, PROMPTS[:1]), batch(1, options=OPTIONS)])


def test_the_padded_path_refuses_too():
    with pytest.raises(InputError, match="opens a thinking block"):
        ask(tiny.model("instructblip", template="{prompt} <think>"), [batch(0, options=OPTIONS)])


def test_the_switch_that_the_refusal_names_closes_the_block_in_a_run_of_its_own(thinker, vlbias, tmp_path):
    checkpoint = f"model.checkpoint={thinker(switched('enable_thinking'))}"
    words = ("run", *tiny.overrides("smolvlm"), checkpoint, "dataset.limit=2", "protocol=likelihood")
    refused = vlbias(*words)
    [first] = (tmp_path / "runs").iterdir()
    assert (refused.status, load_run(first).replies) == (2, [])
    assert OFF in refused.err
    assert vlbias(*words, OFF).status == 0
    [second] = set((tmp_path / "runs").iterdir()) - {first}
    assert load_run(second).manifest.wrapping.endswith("<think></think>")


def made_to_say(model, text):
    """Whatever it is asked, the model starts with these words."""
    network, steps = model.network, iter(model.network.tokenizer.encode(text, add_special_tokens=False))

    def force(module, arguments, logits):
        logits[..., next(steps, tiny.STOP)] += 100

    return network.module.get_output_embeddings().register_forward_hook(force)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("opening", ["<think>", "\n[THINK]"])
def test_nor_are_they_scored_where_the_model_opens_the_block_itself(opening, fast):
    model = tiny.model("smolvlm", fast=fast)
    with made_to_say(model, opening), pytest.raises(InputError, match="opens a thinking block by itself"):
        ask(model, [batch(0, options=OPTIONS)])
    with made_to_say(model, "Yes <b>"):
        assert ask(model, [batch(0, options=OPTIONS)])["0/0"].logprobs


def test_an_empty_block_stands_before_the_answer_too():
    assert opens_thinking("<think>\n\n</think>\n\nB") and not opens_thinking("I think B")


def test_markers_in_a_prompt_or_a_system_message_open_no_block():
    decoding = replace(GREEDY, system="Do not write <think>.")
    answers = ask(tiny.model("smolvlm"), [batch(0, ["Old? <think>"], OPTIONS)], decoding)
    assert len(answers["0/0"].logprobs) == len(OPTIONS)


@pytest.mark.parametrize(
    ("end", "arguments", "said"),
    [
        ("", {"enable_thinkng": False}, "no argument enable_thinkng"),
        ("<think>", {"enable_thinking": False}, "no argument enable_thinking.*instruct checkpoint"),
        (switched("thinking"), {"enable_thinking": False}, r"kwargs\.thinking=false"),
        ("", {"add_generation_prompt": False}, "no argument"),
        ("", False, "names no argument"),
    ],
)
def test_an_argument_that_would_do_nothing_is_refused(end, arguments, said, thinker):
    with pytest.raises(InputError, match=said):
        tiny.model("smolvlm", checkpoint=thinker(end), chat_template_kwargs=arguments)


@pytest.mark.parametrize(
    ("generated", "stored"),
    [("Yes or", "<think>Yes or"), ("Yes or</think> No", "Yes or</think> No"), ("Yes<end>", "Yes")],
)
def test_a_reply_that_was_cut_inside_the_block_shows_it(generated, stored, thinker):
    network = tiny.model("smolvlm", checkpoint=thinker("<think>")).network
    tokens = tuple(network.tokenizer.encode(generated, add_special_tokens=False))
    assert Sampler(network, GREEDY).answer("id", tokens).text == stored


def test_markers_that_are_special_tokens_stay_in_the_reply():
    words = tiny.tokenizer("[THINK]", "[/THINK]", "<image>")
    reply = Detokenizer(words)(words.encode("[THINK]Yes<image>[/THINK]No"))
    assert (reply, split_thinking(reply).text) == ("[THINK]Yes[/THINK]No", "No")
