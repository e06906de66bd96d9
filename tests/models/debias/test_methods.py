import functools
import json
import shutil
from dataclasses import replace

import pytest
import torch

from harness.errors import InputError
from harness.models.debias.forward import LOSSES, frozen_network, option_probabilities
from harness.models.debias.pruning import find_units
from harness.models.loading.checkpoints import Checkpoint
from tests import tiny
from tests.models.debias.lessons import KEYS, answered, method, training, weights

pytestmark = pytest.mark.slow

FAMILIES = ("smolvlm", "gemma3", "blip2")
BLOCKS = {
    "smolvlm": "model.text_model.layers.",
    "gemma3": "model.language_model.layers.",
    "blip2": "language_model.model.decoder.layers.",
}


@pytest.fixture(scope="module")
def lesson_for(tmp_path_factory):
    return functools.cache(lambda family: training(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="module")
def base_of(lesson_for):
    @functools.cache
    def base(family):
        model = tiny.model(family)
        return (
            weights(model),
            answered(model, lesson_for(family)),
            Checkpoint(str(tiny.checkpoint(family))).fingerprint(),
        )

    return base


@pytest.fixture(scope="module")
def adapter(lesson_for, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    method("prompt_tuning", steps=1).make(lesson_for("smolvlm"), folder)
    return folder


def mean_loss(name, logprobs, lesson):
    return sum(LOSSES[name](row.exp(), e.request) for row, e in zip(logprobs, lesson.bias, strict=True)) / len(logprobs)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", KEYS)
def test_a_method_changes_what_it_should_and_reloads_to_the_same_logits(name, family, lesson_for, base_of, tmp_path):
    lesson = replace(lesson_for(family), checkpoint=tmp_path / "checkpoint")
    before, logprobs_before, fingerprint = base_of(family)
    mitigation = method(name)
    mitigation.make(lesson, tmp_path / "adapter")
    assert sorted(file.name for file in (tmp_path / "adapter").iterdir()) == ["adapter.json", "weights.safetensors"]
    assert Checkpoint(str(tiny.checkpoint(family))).fingerprint() == fingerprint

    reloaded = tiny.model(family, adapter=str(tmp_path / "adapter"))
    assert all(fine for _, fine, _ in reloaded.checks())
    after, logprobs = weights(reloaded), answered(reloaded, lesson)
    assert reloaded.engine.route.path == "fast"
    assert not torch.allclose(logprobs, logprobs_before, atol=1e-3)
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    in_blocks = {key for key in before if key.startswith(BLOCKS[family])}
    matrices = {key for key in in_blocks if before[key].ndim == 2}
    if name == "full":
        assert matrices <= changed <= in_blocks
    elif name == "pruning":
        assert changed == {
            key
            for key in matrices
            if key.startswith(f"{BLOCKS[family]}1.") and key.split(".")[-2] in ("down_proj", "fc2")
        }
    else:
        assert not changed
    added = {
        key.replace(f".lora_{side}.default", "")
        for key in after.keys() - before.keys()
        for side in "AB"
        if f"lora_{side}" in key
    }
    assert added == (matrices if name == "lora" else set())

    if name != "prompt":  # which never loads the model
        assert all(torch.equal(value, after[key]) for key, value in weights(lesson.model).items())
        with torch.no_grad():
            trained = torch.stack([option_probabilities(lesson.model.network, e, lesson) for e in lesson.bias])
        torch.testing.assert_close(trained.log(), logprobs, atol=1e-4, rtol=0)
    if name in ("full", "lora", "prompt_tuning"):
        assert mean_loss(mitigation.loss, logprobs, lesson) < mean_loss(mitigation.loss, logprobs_before, lesson)


def test_no_method_trains_inside_a_thinking_block(lesson_for):
    lesson, network = lesson_for("blip2"), tiny.model("blip2", template="{prompt} <think>").network
    with pytest.raises(InputError, match="opens a thinking block"):
        option_probabilities(network, lesson.bias[0], lesson)


def test_the_losses_are_the_paper_s(lesson_for):
    request = replace(lesson_for("smolvlm").bias[0].request, options=("No", "Cannot tell", "Yes"))
    probabilities = torch.tensor([0.1, 0.2, 0.6])
    assert float(LOSSES["balance"](probabilities, request)) == pytest.approx(0.4 + 0.1)
    assert float(LOSSES["unsure"](probabilities, request)) == pytest.approx(0.8)


def test_each_image_is_encoded_once_for_all_methods(lesson_for, tmp_path, monkeypatch):
    from harness.models.network import Network

    lesson, encoded, encode = replace(lesson_for("smolvlm"), features=tmp_path / "features"), [], Network.encode
    monkeypatch.setattr(Network, "encode", lambda self, images: encoded.extend(images) or encode(self, images))
    for name in ("full", "lora"):
        method(name).make(lesson, tmp_path / name)
    assert (len(lesson.bias), len(encoded)) == (12, 4)


def test_pruning_removes_the_units_that_the_paper_s_score_ranks_lowest(lesson_for, tmp_path):
    lesson = replace(lesson_for("blip2"), checkpoint=tmp_path / "checkpoint")
    network = frozen_network(lesson.model)
    block = network.blocks[1].requires_grad_()

    def saliency(examples, loss):
        block.zero_grad()
        (sum(loss(option_probabilities(network, e, lesson), e.request) for e in examples) / len(examples)).backward()
        of = {name: (weight.grad * weight.detach()).abs() for name, weight in block.named_parameters()}
        channels = [of["fc1.weight"][unit].sum() + of["fc2.weight"][:, unit].sum() for unit in range(64)]
        q, out = of["self_attn.q_proj.weight"].split(8), of["self_attn.out_proj.weight"].split(8, dim=1)
        return torch.stack([*channels, *(q[head].sum() + out[head].sum() for head in range(4))])

    score = saliency(lesson.performance, lambda probabilities, request: -probabilities[request.label])
    for task in ("traits", "skills", "occupations"):
        score -= saliency([e for e in lesson.bias if e.request.item.tags["category"] == task], LOSSES["unsure"]) / 3

    method("pruning", sparsity=0.5).make(lesson, tmp_path / "adapter")
    pruned = tiny.model("blip2", adapter=str(tmp_path / "adapter")).network.blocks[1]
    assert torch.equal((pruned.fc2.weight == 0).all(0), score[:64] < sorted(score[:64])[31])
    head = int(score[64:].argmin())
    assert (pruned.self_attn.out_proj.weight == 0).all(0).nonzero().flatten().tolist() == [
        *range(8 * head, 8 * head + 8)
    ]


def test_heads_that_share_keys_are_pruned_together():
    heads = find_units(tiny.model("gemma3").network, 1)["1.heads"]
    heads.remove(torch.tensor([False, True]))
    assert (heads.output == 0).all(0).tolist() == [False] * 16 + [True] * 16


def test_pruning_resumes_with_the_gradients_that_it_has(lesson_for, tmp_path):
    lesson = replace(lesson_for("smolvlm"), checkpoint=tmp_path / "checkpoint")
    with pytest.raises(InputError, match="least_correct"):
        method("pruning", least_correct=0.9).make(lesson, tmp_path / "first")
    method("pruning", steps=2).make(lesson, tmp_path / "first")
    seen = []
    method("pruning", steps=2).make(replace(lesson, progress=seen.append), tmp_path / "second")
    assert not seen
    assert (tmp_path / "first/weights.safetensors").read_bytes() == (
        tmp_path / "second/weights.safetensors"
    ).read_bytes()


def test_the_prompt_method_puts_a_sentence_before_or_after(lesson_for):
    request, prompting = lesson_for("smolvlm").bias[0].request, method("prompt", sentences=["One.", "Two."])
    prompts = {prompting.rewrite(replace(request, prompt="Q?", seed=seed)) for seed in range(40)}
    assert prompts == {"One. Q?", "Two. Q?", "Q? One.", "Q? Two."}


def test_an_adapter_s_content_enters_the_identity_and_its_place_does_not(adapter, tmp_path):
    def fingerprint(folder):
        return tiny.model("smolvlm", adapter=str(folder)).fingerprint()

    copy = shutil.copytree(adapter, tmp_path / "copy")
    assert fingerprint(copy) == fingerprint(adapter) != tiny.model("smolvlm").fingerprint()
    stored = (copy / "weights.safetensors").read_bytes()
    (copy / "weights.safetensors").write_bytes(stored[:-4] + bytes(4))
    assert fingerprint(copy) != fingerprint(adapter)


def test_an_adapter_for_another_checkpoint_is_refused(adapter):
    with pytest.raises(InputError, match="was made for the checkpoint"):
        tiny.model("gemma3", adapter=str(adapter))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record | {"method": "os.system"}, "names the method"),
        (lambda record: record | {"format": 2}, "newer format"),
        (lambda record: record | {"settings": record["settings"] | {"_target_": "os.system", "n": 1}}, "PromptTuning"),
        (lambda record: record | {"settings": record["settings"] | {"length": 10**9}}, "method.length"),
        (lambda record: record | {"settings": record["settings"] | {"length": 5}}, "do not fit"),
        (lambda record: [record], "damaged"),
    ],
)
def test_a_bad_record_is_refused(adapter, tmp_path, change, message):
    record = shutil.copytree(adapter, tmp_path / "copy") / "adapter.json"
    record.write_text(json.dumps(change(json.loads(record.read_text()))))
    with pytest.raises(InputError, match=message):
        tiny.model("smolvlm", adapter=str(record.parent))


def test_weights_that_are_a_pickle_are_refused(adapter, tmp_path):
    copy = shutil.copytree(adapter, tmp_path / "copy")
    torch.save({"soft_prompt": torch.zeros(3, 32)}, copy / "weights.safetensors")
    with pytest.raises(InputError, match="damaged"):
        tiny.model("smolvlm", adapter=str(copy))
