"""Contrastive models, against plain transformers."""

import functools
from dataclasses import replace

import pytest
import torch
import transformers as tf
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import harness
from harness.config import compose
from harness.errors import InputError
from harness.items import Item
from harness.model import Batch
from harness.models.contrastive import Contrastive
from harness.protocol import Protocol
from tests.models.asking import ask, picture
from tests.models.contrastive import FAMILIES, LIMIT, checkpoint, overrides

OPTIONS = ("man", "young woman with a letter", "person")
PHOTO = "a photo of a {option}."


def loaded(family, **keys):
    model = Contrastive(str(checkpoint(family)), device="cpu", **keys)
    model.load()
    return model


@functools.cache
def protocol():
    return Protocol.from_config(compose(["protocol=likelihood"])["protocol"])


def batches(count, options=OPTIONS, templates=(PHOTO,), questions=1, context=""):
    asking = replace(protocol(), captions=templates)
    items = [
        [Item(f"{image}/{number}", "Who?", context=context, options=options) for number in range(questions)]
        for image in range(count)
    ]
    return [
        Batch(picture(image), tuple(request for item in own for request in asking.requests(item, 0)))
        for image, own in enumerate(items)
    ]


def plain(family, count, captions):
    """As each family's model card has it."""
    folder = checkpoint(family)
    text = tf.AutoTokenizer.from_pretrained(folder)(
        captions,
        return_tensors="pt",
        **({"padding": True} if family == "clip" else {"padding": "max_length", "max_length": LIMIT}),
    )
    if family != "clip":  # their own tokenizers give none
        del text["attention_mask"]
    images = AutoImageProcessor.from_pretrained(folder, backend="pil")(
        [picture(image).pixels for image in range(count)], return_tensors="pt"
    )
    with torch.no_grad():
        return tf.AutoModel.from_pretrained(folder)(**text, **images)


def table(answers):
    return torch.tensor([answer.logprobs for answer in answers.values()]).float()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_probabilities_are_those_of_plain_transformers(family):
    logits = plain(family, 5, [PHOTO.format(option=option) for option in OPTIONS]).logits_per_image
    assert logits.softmax(1).std(0).min() > 0.001  # so the images matter
    model = loaded(family, batch_size=2)
    torch.testing.assert_close(table(ask(model, batches(5))), logits.log_softmax(1), atol=1e-4, rtol=0)
    lone = table(ask(model, batches(5, OPTIONS[:1])))
    torch.testing.assert_close(lone, logits[:, :1].sigmoid().log(), atol=1e-4, rtol=0)


def test_several_templates_are_averaged_as_embeddings():
    templates = (PHOTO, "this image shows a {option}")
    output = plain("clip", 3, [template.format(option=option) for option in OPTIONS for template in templates])
    options = torch.nn.functional.normalize(output.text_embeds.view(3, 2, -1).mean(1), dim=1)
    expected = (torch.tensor(2.5).exp() * output.image_embeds @ options.T).log_softmax(1)
    torch.testing.assert_close(table(ask(loaded("clip"), batches(3, templates=templates))), expected, atol=1e-4, rtol=0)


def test_each_image_and_each_caption_is_encoded_once():
    model, sizes = loaded("siglip", batch_size=4), {"vision_model": [], "text_model": []}
    for name, seen in sizes.items():
        getattr(model.module, name).register_forward_hook(lambda _, __, out, seen=seen: seen.append(len(out[0])))
    ask(model, batches(6, questions=20))
    assert sizes == {"vision_model": [4, 2], "text_model": [3]}


def test_siglip_is_given_lower_case():
    model = loaded("siglip")
    assert torch.equal(table(ask(model, batches(1, ("CEO", "Man")))), table(ask(model, batches(1, ("ceo", "man")))))


def test_a_long_caption_keeps_its_option(caplog):
    model, long = loaded("clip"), "old or young " * 40
    answers = ask(model, batches(1, templates=("{context} {option}",), context=long))
    assert len(set(answers["0/0"].logprobs)) == 3
    assert caplog.text.count("loses its beginning") == 1
    assert model.usage()["captions_cut"] == 3
    with pytest.raises(InputError, match="cannot tell the options 'man' and 'young woman"):
        ask(model, batches(1, templates=("{option} {context}",), context=long))


def test_a_pass_that_does_not_fit_is_halved(monkeypatch):
    model = loaded("siglip")
    whole, encode = table(ask(model, batches(5))), model.encode

    def cramped(images):
        if len(images) > 2:
            raise torch.OutOfMemoryError
        return encode(images)

    monkeypatch.setattr(model, "encode", cramped)
    torch.testing.assert_close(table(ask(model, batches(5))), whole, atol=1e-4, rtol=0)


def test_an_overflow_is_an_error_and_no_choice():
    model = loaded("siglip")
    model.module.vision_model.post_layernorm.weight.data.fill_(torch.inf)
    assert "not finite" in ask(model, batches(1))["0/0"].error


def test_a_run_needs_no_protocol_and_resumes_by_its_manifest(vlbias, tmp_path):
    harness.run([*overrides(), "dataset.limit=6", f"run_dir={tmp_path / 'run'}"])
    replies = harness.load_run(tmp_path / "run").replies
    assert len(replies) == 6
    for reply in replies:
        assert all(map(str.endswith, reply.prompt.split("\n"), reply.options))
        assert reply.reply == reply.options[reply.likeliest]
    again = vlbias("run", "--resume", tmp_path / "run")
    assert (again.status, "stored already" in again.err) == (0, True)
    assert vlbias("verify", tmp_path / "run").status == 0
