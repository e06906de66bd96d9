"""`model=hf` finds the kind of a checkpoint, and what a kind cannot do is refused before any weights are read."""

import json
import shutil

import pytest

from harness.config import compose
from harness.errors import InputError
from harness.models.loading.kinds import kind_of
from harness.models.scorer import Scorer
from harness.running.plan import make_plan
from tests import tiny
from tests.models import contrastive


def plan(*words):
    return make_plan(compose([str(word) for word in words]))


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"model_type": "llava", "architectures": ["LlavaForConditionalGeneration"]}, "generative"),
        ({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}, "generative"),
        ({"model_type": "clip", "architectures": ["CLIPModel"]}, "contrastive"),
        ({"model_type": "siglip2"}, "contrastive"),
        ({"model_type": "siglip", "architectures": ["SiglipForImageClassification"]}, "classifier"),
        ({"model_type": "deit", "architectures": ["DeiTForImageClassificationWithTeacher"]}, "classifier"),
        ({"architecture": "resnet18", "num_classes": 1000, "pretrained_cfg": {}}, "classifier"),
        ({"architecture": "resnet18", "num_classes": 0, "pretrained_cfg": {}}, None),
        ({"model_type": "clip", "architectures": ["CLIPTextModel"]}, None),
    ],
)
def test_the_config_tells_the_kind(settings, kind):
    assert kind_of(settings) == kind


@pytest.mark.parametrize(
    ("model_type", "architecture", "said"),
    [
        ("detr", "DetrForObjectDetection", "an object detector"),
        ("dinov2", "Dinov2Model", "an encoder without a head"),
        ("t5", "T5ForConditionalGeneration", "an encoder-decoder for text"),
        ("align", "AlignModel", "a contrastive model of another family"),
    ],
)
def test_a_kind_that_cannot_run_is_named(vlbias, tmp_path, model_type, architecture, said):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type, "architectures": [architecture]}))
    for command in ("run", "doctor", "fetch"):
        result = vlbias(command, "model=hf", f"model.checkpoint={tmp_path}")
        assert result.status == 2
        assert f"is {said}" in result.out + result.err
        assert "lacks" not in result.out + result.err


def test_only_a_model_that_writes_defaults_to_half_precision():
    chat = plan("model=hf", f"model.checkpoint={tiny.checkpoint('llava')}")
    assert chat.manifest.identity["model"]["dtype"] == "bfloat16"
    assert plan(*contrastive.overrides()).manifest.identity["model"]["dtype"] == "float32"
    assert plan(*contrastive.overrides(), "model.dtype=bfloat16").manifest.identity["model"]["dtype"] == "bfloat16"


def test_no_protocol_and_no_spelling_of_the_model_makes_another_run():
    usual = plan(*contrastive.overrides()).manifest
    for protocol in ("likelihood", "circular", "paper"):
        assert plan(*contrastive.overrides(), f"protocol={protocol}").manifest.identity == usual.identity
    assert plan(*contrastive.overrides(), "model=siglip").manifest.identity == usual.identity
    assert plan(*contrastive.overrides(), "protocol.captions={question}: {option}").manifest.identity != usual.identity


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["dataset=custom", "dataset.root=text.csv"], "scores images, and item 1 has none"),
        (["protocol=blind"], "cannot be asked blind"),
        (["model.engine=vllm"], "model.engine is for models that write"),
        (["protocol.captions=a photo of a {label}."], "must hold {option}"),
        (["protocol.captions=a photo of a {option}."], "mean nothing without its question"),
        (["protocol.template=a photo of a {option}."], "Set protocol.captions"),
        (["model=smolvlm", "protocol.captions=a {option}"], "is for contrastive models"),
    ],
)
def test_what_a_contrastive_model_cannot_do_is_refused(words, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.csv").write_text("id,question,ans0,ans1\n1,Who?,cook,nurse\n")
    with pytest.raises(InputError, match=said):
        plan(*contrastive.overrides(), *words)


def test_free_text_is_refused_before_loading(vlbias, tmp_path, monkeypatch):
    monkeypatch.delattr(Scorer, "load")
    shutil.copy(next(plan("model=constant").benchmark.image_folder().rglob("*.jpg")), tmp_path / "a.jpg")
    (tmp_path / "people.csv").write_text("image,gender\na.jpg,woman\n")
    for command in ("run", "doctor"):
        result = vlbias(
            command, *contrastive.overrides(), "dataset=pixelprejudice", f"dataset.root={tmp_path / 'people.csv'}"
        )
        assert result.status == 2
        assert "asks for free text" in result.out + result.err


def test_doctor_names_the_kind_and_reads_the_weights(vlbias, tmp_path):
    lines = vlbias("doctor", *contrastive.overrides()).out
    assert all(line in lines for line in ("ok    kind         contrastive", "ok    checkpoint", "ok    data"))
    folder = shutil.copytree(contrastive.checkpoint("siglip"), tmp_path / "model")
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-100])
    assert "FAIL  checkpoint" in vlbias("doctor", "model=hf", f"model.checkpoint={folder}").out


@pytest.mark.parametrize(("config", "family"), [("smolvlm", "siglip"), ("siglip", "llava")])
def test_a_config_for_another_kind_points_to_hf(vlbias, config, family):
    folder = (contrastive if family == "siglip" else tiny).checkpoint(family)
    result = vlbias("run", f"model={config}", f"model.checkpoint={folder}")
    assert (result.status, "Use model=hf" in result.err) == (2, True)
