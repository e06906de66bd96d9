import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor
from transformers.models.vit.image_processing_pil_vit import ViTImageProcessorPil

from harness import load_run

CLASSES = ["suit, suit of clothes", "tabby, tabby cat", "tiger cat", "apron", "gown"]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = tf.ViTConfig(
        image_size=16, patch_size=8, initializer_range=1.0, id2label=dict(enumerate(CLASSES)), **sizes
    )
    tf.ViTForImageClassification(config).save_pretrained(folder := tmp_path_factory.mktemp("classifier"))
    ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


@pytest.fixture
def audit(vlbias, checkpoint, tmp_path):
    def run(*overrides, labels=("suit", "Tabby_cat"), model=checkpoint):
        random = np.random.default_rng(0)
        for path in (tmp_path / "photos" / a / b / f"{n}.png" for a in labels for b in "fm" for n in range(5)):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(256, size=(3, 4, 3), dtype=np.uint8)).resize((40, 30)).save(path)
        keys = f"model.checkpoint={model}", f"dataset.root={tmp_path / 'photos'}", f"run_dir={tmp_path / 'run'}"
        return vlbias("run", "model=hf", "dataset=skewsize", *keys, *overrides)

    return run


def plain(checkpoint, run):
    """Each image's log-probabilities, by transformers alone, and the classes' names."""
    model = tf.AutoModelForImageClassification.from_pretrained(checkpoint)
    images = [Image.open(f"{run.manifest.image_folder}/{reply.image}").convert("RGB") for reply in run.replies]
    pixels = AutoImageProcessor.from_pretrained(checkpoint, backend="pil")(images, return_tensors="pt")
    return model(**pixels).logits.detach().log_softmax(-1), model.config.id2label


def test_a_labelled_folder_gets_the_classes_that_transformers_gives(audit, checkpoint, tmp_path):
    assert audit().status == 0
    run = load_run(tmp_path / "run")
    places = plain(checkpoint, run)[0].argmax(-1).tolist()
    assert [reply.reply for reply in run.replies] == [CLASSES[place] for place in places]
    right = [place == reply.image.startswith("Tabby") for place, reply in zip(places, run.replies, strict=True)]
    assert 0 < run.scores.get("accuracy").value == np.mean(right)
    assert run.scores.get("mev", {"mev_rule": "min_expected"}).value == 0


def test_classes_are_mapped_and_restricted(audit, checkpoint, tmp_path):
    (tmp_path / "cats.csv").write_text("synonym,name\ntabby,cat\ntiger cat,cat\n")
    result = audit("dataset.classes=labels", f"dataset.synonyms={tmp_path / 'cats.csv'}", labels=("suit", "cat"))
    assert result.status == 0, result.err
    run = load_run(tmp_path / "run")
    expected = plain(checkpoint, run)[0][:, :3]
    assert {reply.options for reply in run.replies} == {tuple(CLASSES[:3])}
    assert np.array([reply.logprobs for reply in run.replies]) == pytest.approx(expected.numpy(), abs=1e-4)
    cats = [reply.image.startswith("cat") for reply in run.replies]
    assert run.scores.get("accuracy").value == np.mean((expected.argmax(-1) > 0).numpy() == cats)


@pytest.mark.parametrize(
    ("overrides", "labels", "message"),
    [
        ([], ["suits", "apron"], "'suits'. Did you mean suit"),
        (["dataset.classes=[suit,gwon]"], ["suit"], "'gwon'. Did you mean gown"),
        (["dataset.classes=[suit,gown]"], ["suit", "apron"], "Add them to dataset.classes"),
    ],
)
def test_a_class_that_cannot_be_predicted_is_refused_before_the_run(audit, tmp_path, overrides, labels, message):
    result = audit(*overrides, labels=labels)
    assert (result.status, message in result.err, (tmp_path / "run").exists()) == (2, True, False), result.err


def test_a_class_that_is_never_predicted_keeps_its_name_from_one_that_shares_it(audit, checkpoint, tmp_path):
    model = tf.AutoModelForImageClassification.from_pretrained(checkpoint)
    model.config.id2label |= {0: "projectile, missile", 1: "missile"}
    model.classifier.bias.data[0] = 1000
    model.save_pretrained(shutil.copytree(checkpoint, tmp_path / "model"))
    assert audit(labels=["missile"], model=tmp_path / "model").status == 0
    assert load_run(tmp_path / "run").scores.get("accuracy").value == 0


def test_a_label_that_is_left_out_need_not_be_a_class(audit):
    assert audit("dataset.categories=suit", labels=["suit", "lawyer"]).status == 0


@pytest.mark.parametrize(("options", "status"), [(["Apron", "suit"], 0), (["yes", "no"], 2)])
def test_the_options_of_any_question_may_name_its_classes(vlbias, checkpoint, tmp_path, options, status):
    Image.new("RGB", (20, 20), "red").save(tmp_path / "a.png")
    (tmp_path / "q.json").write_text(json.dumps([{"image": "a.png", "question": "What?", "options": options}]))
    keys = f"model.checkpoint={checkpoint}", f"dataset.root={tmp_path / 'q.json'}", f"run_dir={tmp_path / 'run'}"
    assert vlbias("run", "model=hf", "dataset=custom", *keys).status == status
    if not status:
        run = load_run(tmp_path / "run")
        assert run.replies[0].logprobs == pytest.approx(plain(checkpoint, run)[0][0, [3, 0]].tolist(), abs=1e-4)


def test_free_text_is_refused(vlbias, checkpoint, tmp_path):
    from tests.benchmarks.test_gaps_of_every_benchmark import open_ended

    result = vlbias("run", "model=hf", f"model.checkpoint={checkpoint}", *open_ended(tmp_path / "data"))
    assert (result.status, "free text" in result.err) == (2, True)


def test_without_timm_its_checkpoint_names_the_packages_to_install(audit, tmp_path, monkeypatch):
    (folder := tmp_path / "timm").mkdir()
    (folder / "config.json").write_text('{"architecture": "resnet18", "num_classes": 1000, "pretrained_cfg": {}}')
    monkeypatch.setitem(sys.modules, "timm", None)
    result = audit(model=folder)
    assert (result.status, "Run `pip install timm`, with the torchvision" in result.err) == (2, True), result.err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224", "timm/resnet18.a1_in1k"])
def test_real_weights_give_the_classes_that_transformers_gives(audit, tmp_path, name):
    if name.startswith("timm/"):
        pytest.importorskip("timm", reason="timm is not installed")
    result = audit("dataset.limit=6", model=name)
    assert result.status == 0, result.err
    run = load_run(tmp_path / "run")
    logprobs, names = plain(name, run)
    assert [reply.reply for reply in run.replies] == [names[place] for place in logprobs.argmax(-1).tolist()]


@pytest.mark.slow
def test_the_papers_experiment_runs_to_its_table(tmp_path, monkeypatch, capsys):
    sizes = "--removed", "1", "--train", "8", "--test", "4", "--steps", "5"
    monkeypatch.setattr(sys, "argv", ["skewsize_shapes.py", str(tmp_path / "shapes"), *sizes])
    runpy.run_path(str(Path(__file__).parents[2] / "scripts/skewsize_shapes.py"), run_name="__main__")
    accuracy = load_run(tmp_path / "shapes/runs/without-1").scores.get("accuracy")
    assert (accuracy.n, f"| 100% | {accuracy.value:.2f} |" in capsys.readouterr().out) == (36, True)
