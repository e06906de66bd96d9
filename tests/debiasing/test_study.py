import json
import signal
from dataclasses import dataclass

import pytest

import harness
from harness.benchmarks.vl_gender.wording import OWN_WORDING, attributes_of
from harness.cluster.paths import candidates
from harness.debiasing.settings import METHODS, read_settings
from harness.models.debias import forward
from harness.tracking import Tracker
from tests import made_up, tiny
from tests.benchmarks.vl_gender.people import labelled
from tests.tracking.conftest import nobody_s_account  # noqa: F401  (keeps W&B on loopback)
from tests.tracking.offline import logged_runs

pytestmark = pytest.mark.slow


@dataclass
class Place:
    folder: object
    model: list
    data: list
    accuracy: list

    @property
    def words(self):
        return ["debias", *self.model, *self.data, *self.accuracy, f"run_dir={self.folder}"]

    def runs(self, name):
        return [harness.load_run(folder) for folder in self.folder.glob(f"runs/*-{name}-*")]


@pytest.fixture
def study(tmp_path):
    accuracy = [f"accuracy.{word}" for word in made_up.close_ended(tmp_path / "closed", 2, subsets=["base"])[1:]]
    data = [*labelled(tmp_path / "data"), "dataset.categories=traits"]
    return Place(tmp_path / "study", tiny.overrides("smolvlm"), data, accuracy)


def test_one_command_gives_the_trade_off_of_all_five_methods(vlbias, study):
    words = [*study.words, "method.spared_blocks=1", "method.least_correct=0", "method.learning_rate=0.05"]
    words.append("report.individuals=true")  # or the accuracy on two images would be withheld
    result = vlbias(*words)
    assert result.status == 0
    rows = {
        (m["name"], m["slice"]["method"]): m for m in json.loads((study.folder / "scores.json").read_text())["metrics"]
    }
    assert [method for name, method in rows if name == "accuracy"] == ["none", *METHODS]
    assert "Up and to the left" in (study.folder / "report.html").read_text()
    assert not list(study.folder.glob("features/*/*")) + list(study.folder.glob("training/*/checkpoint*"))

    [adapter] = study.folder.glob("adapters/lora-*")
    alone = harness.run([*study.model, *study.data, "dataset.attributes=test", f"model.adapter={adapter}"])
    assert alone.scores.get("mean_abs_gap").value == rows["mean_abs_gap", "lora"]["value"]
    assert rows["mean_abs_gap", "lora"]["value"] != rows["mean_abs_gap", "none"]["value"]
    [answers] = [
        run for run in study.runs("close_ended_answerable") if run.manifest.config["model"]["adapter"] == str(adapter)
    ]
    right = [reply.reply == reply.options[reply.label] for reply in answers.replies]
    assert rows["accuracy", "lora"]["value"] == sum(right) / 4
    assert rows["accuracy_change", "lora"]["value"] == sum(right) / 4 - rows["accuracy", "none"]["value"]
    assert all("Not known" in reply.options and "is ambig" not in reply.prompt for reply in answers.replies)
    assert vlbias("score", answers.folder).status == 0

    again = vlbias(*words)
    assert again.out == result.out
    assert "Asking" not in again.err and "Making" not in again.err


def test_training_sees_only_training_images_attributes_and_wordings(vlbias, study, monkeypatch):
    seen, read = [], forward._of_letters
    monkeypatch.setattr(
        forward, "_of_letters", lambda net, request, *rest: seen.append(request) or read(net, request, *rest)
    )
    keys = ["method=full,pruning", "method.spared_blocks=1", "method.least_correct=0", "dataset.categories=null"]
    assert vlbias(*study.words, *keys, "dataset.limit=160").status == 0

    judged = [reply for name in ("vl_gender", "close_ended_answerable") for reply in study.runs(name)[0].replies]
    assert len({request.item.image for request in seen}) == len({reply.image for reply in judged}) == 4 + 2
    assert not {request.item.image for request in seen} & {reply.image for reply in judged}
    for split, prompts in (
        ("train", [(r.prompt, r.item.tags) for r in seen]),
        ("test", [(r.prompt, r.tags) for r in judged]),
    ):
        asked = [(prompt.split("\n"), tags["category"]) for prompt, tags in prompts if "attribute" in tags]
        assert {task for _, task in asked} == {"traits", "skills", "occupations"}
        for (question, *_, instruction), task in asked:
            wording = OWN_WORDING[split]
            assert question in {q.format(value=a) for q in wording.questions[task] for a in attributes_of(task, split)}
            assert instruction in wording.instructions


def test_the_time_limit_s_signal_exits_3_and_the_command_resumes(vlbias, study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            Tracker, "progress", lambda _, figures: figures["step"] == 2 and signal.raise_signal(signal.SIGUSR1)
        )
        assert vlbias(*study.words, "method=full").status == 3
    result = vlbias(*study.words, "method=full")
    assert (result.status, "Resuming after step 2." in result.err) == (0, True)


def test_the_loss_goes_to_wandb(vlbias, study, monkeypatch):
    monkeypatch.setattr(Tracker, "results", lambda *_: None)
    monkeypatch.setattr("harness.running.loop.Progress.close", lambda _: None)  # only the training opens a W&B run
    assert vlbias(*study.words, "method=lora", "wandb.mode=offline").status == 0
    [logged] = logged_runs(next(study.folder.glob("training/*")))
    assert (logged.run.job_type, logged.config["method"]["rank"], logged.history["progress_step"]) == ("debias", 128, 4)
    assert 0.9 < logged.history["progress_loss"] < 1


def test_a_person_in_both_splits_is_refused(vlbias, study, tmp_path):
    rows = [f"{n}.png,{'mf'[n % 2]},{('train', 'test')[n // 4]},p{n % 7}" for n in range(8)]
    (tmp_path / "data/labels.csv").write_text("\n".join(["image,gender,split,person", *rows]))
    assert "both show p0" in vlbias(*study.words, "method=full").err


def test_a_key_reaches_the_methods_that_have_it():
    methods = read_settings(["method=lora,pruning,prompt", "method.rank=4,8", "method.loss=balance"]).methods
    assert {label: block.get("loss") for label, block in methods.items()} == {
        "lora rank=4": "balance",
        "lora rank=8": "balance",
        "pruning": "balance",
        "prompt": None,
    }


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method=lor", "Did you mean lora?"),
        ("method.rnk=4", "Did you mean method.rank"),
        ("method.loss=even", "balance or unsure"),
        ("method.steps=0", "method.steps"),
        ("seed=1,2", "several values"),
        ("dataset.split=train", "test split"),
        ("protocol=greedy", "probabilities of letters"),
        ("model.adapter=x", "base checkpoint"),
        ("accuracy.seed=1", "no key accuracy.seed"),
        ("accuracy.dataset.root=/no/such", "accuracy.dataset=demo"),
    ],
)
def test_a_bad_override_is_refused_before_any_work(vlbias, study, override, message):
    result = vlbias(*study.words, "method=lora", override)
    assert (result.status, message in result.err, study.folder.exists()) == (2, True, False), result.err


def test_the_job_script_is_told_to_bind_both_data_folders(study, tmp_path):
    assert str(tmp_path / "closed") in candidates([*study.words, "method=full,lora"])
    assert str(tmp_path / "data") in candidates([*study.words, "method=full,lora"])
