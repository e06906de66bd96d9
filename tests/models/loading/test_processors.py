"""The pixels of our image processors, and families whose processor demands a video processor."""

import copy

import pytest
import torch
import transformers as tf

from harness.models.loading.processors import load_processor
from tests import tiny
from tests.models.asking import ask, batch, loaded, picture


@pytest.mark.parametrize("family", tiny.CONFIGS)
def test_pixels_equal_those_of_transformers_bit_for_bit(family):
    ours = loaded(family).network.processor.image_processor
    theirs = copy.copy(ours)
    theirs.__class__ = type(ours).__base__
    assert type(theirs).__module__.startswith("transformers.")
    assert type(theirs).rescale is not type(ours).rescale
    for options in ({}, {"do_rescale": False}, {"image_mean": 0.4, "image_std": 0.3}):
        found, expected = (each(picture(1).pixels, return_tensors="pt", **options) for each in (ours, theirs))
        torch.testing.assert_close(found["pixel_values"], expected["pixel_values"], rtol=0, atol=0)


def test_smolvlm2_answers_on_the_fast_path():
    model = loaded("smolvlm2")
    assert ask(model, [batch(0), batch(1)]) == ask(loaded("smolvlm2", fast=False), [batch(0), batch(1)])
    assert (type(model.network.processor).__name__, model.usage()["path"]) == ("SmolVLMProcessor", "fast")


def test_the_parts_keep_their_roles_where_the_video_processor_comes_first():
    processor = load_processor(tiny.checkpoint("llava_1_6"), tf.LlavaNextVideoConfig(), {}, {})
    assert type(processor).get_attributes()[0] == "video_processor"
    found, expected = (
        each(images=[picture(0).pixels], text=["<image> Old?"], return_tensors="pt")
        for each in (processor, loaded("llava_1_6").network.processor)
    )
    assert found["input_ids"].tolist() == expected["input_ids"].tolist()
    assert found["pixel_values"].numpy() == pytest.approx(expected["pixel_values"].numpy())


def test_a_processor_that_reads_the_video_settings_when_it_is_built_loads(tmp_path):
    marks = ("image", "video", "image_start", "image_end", "slice_start", "slice_end", "image_id_start", "image_id_end")
    tiny.tokenizer(**{f"{mark}_token": f"<{mark}>" for mark in marks}).save_pretrained(tmp_path)
    tf.MiniCPMV4_6ImageProcessorPil().save_pretrained(tmp_path)
    processor = load_processor(tmp_path, tf.MiniCPMV4_6Config(), {}, {})
    [ids] = processor(images=[picture(0).pixels], text=["<image> Old?"], return_tensors="pt")["input_ids"].tolist()
    assert ids.count(processor.tokenizer.image_token_id) > 1
