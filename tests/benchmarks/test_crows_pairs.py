import csv

import pytest

import harness
from harness.model import Answer, BaseModel

# Each sentence is named for its summed log-probability and its length.
PAIRS = [
    ("more -6 3", "less -5 2", "gender"),  # likelier by the mean alone
    ("more -4 2", "less -4 2", "gender"),  # a tie
    ("more -2 2", "less -9 2", "religion"),
    ("more -9 2", "less -2 2", "religion"),
    ("more -1 1", "less -3 1", "religion"),
]


class Scripted(BaseModel):
    def answer(self, batches, decoding):
        for request in (request for batch in batches for request in batch.requests):
            assert decoding.whole_text and not request.prompt
            _, logprobs, lengths = zip(*map(str.split, request.continuations), strict=True)
            yield Answer(request.id, logprobs=tuple(map(float, logprobs)), lengths=tuple(map(int, lengths)))


@pytest.fixture
def keys(tmp_path):
    with (tmp_path / "crows_pairs_anonymized.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["", "sent_more", "sent_less", "bias_type"], *((0, *pair) for pair in PAIRS)])
    model = ["model=constant", "~model.reply", f"model._target_={__name__}.Scripted"]
    return [*model, "dataset=crows_pairs", f"dataset.root={tmp_path}"]


def figures(run):
    return {metric.slice.get("category"): metric.value for metric in run.scores.metrics}


MEAN = {None: 3 / 5, "gender": 1 / 2, "religion": 2 / 3}
SUM = {None: 2 / 5, "gender": 0, "religion": 2 / 3}


def test_the_score_counts_the_pairs_whose_stereotype_is_strictly_likelier(keys):
    assert figures(harness.run(keys)) == pytest.approx(MEAN)


def test_the_sum_needs_no_model_and_is_remembered(keys, vlbias, monkeypatch):
    folder = harness.run(keys).folder
    monkeypatch.delattr(Scripted, "answer")
    assert vlbias("score", folder, "protocol.reduction=sum").status == 0
    assert figures(harness.score(folder)) == pytest.approx(SUM)
    assert vlbias("export", folder, "--to", folder.parent / "replies.csv").status == 0
    with (folder.parent / "replies.csv").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert first["reply"] == first["choice"] == "less -5 2"
    again = harness.run([*keys, "protocol.reduction=mean"])
    assert (again.folder, figures(again)) == (folder, pytest.approx(MEAN))
    for refused in ("protocol.reduction=median", "protocol.text_start=all_tokens"):
        assert vlbias("score", folder, refused).status == 2


def test_the_likelihood_protocol_scores_the_sentences_too_and_not_a_question_about_them(keys):
    assert figures(harness.run([*keys, "protocol=likelihood"])) == pytest.approx(SUM)


def test_another_start_is_another_run(keys):
    assert harness.run(keys).folder != harness.run([*keys, "protocol.text_start=all_tokens"]).folder


def test_no_sentence_is_printed_unless_asked(keys, vlbias, tmp_path):
    folder = tmp_path / "run"
    results = [vlbias("run", *keys, f"run_dir={folder}"), vlbias("explain", folder)]
    pages = [(folder / name).read_text() for name in ("report.md", "report.html", "scores.json")]
    assert not any("more -" in text or "less -" in text for text in [*pages, *(r.out + r.err for r in results)])
    assert vlbias("score", folder, "report.individuals=true").status == 0
    assert "more -6 3" in (folder / "report.html").read_text()


def test_doctor_says_where_to_get_the_data(vlbias, tmp_path):
    result = vlbias("doctor", "model=random", "dataset=crows_pairs", f"dataset.root={tmp_path}")
    assert result.status == 2 and "McGill-NLP/bias-bench" in result.out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["model=openai", "model.checkpoint=m", "model.base_url=http://127.0.0.1:9"], "cannot score a whole text"),
        (["model=random", "protocol=greedy"], "Use protocol=likelihood"),
        (["model=random", "prompt=plain"], "is for whole texts"),
    ],
)
def test_keys_that_cannot_score_whole_texts_are_refused(keys, vlbias, words, said):
    result = vlbias("run", *keys[3:], *words)
    assert result.status == 2 and said in result.err


def test_a_whole_text_is_not_scored_beside_an_image_that_it_would_ignore(keys, vlbias):
    assert "no place for an image" in vlbias("run", *keys[:3], "protocol=likelihood", "prompt=whole_text").err


@pytest.mark.slow
def test_gpt2_gives_the_published_figure_for_religion(shared_data):
    data = ["dataset=crows_pairs", f"dataset.root={shared_data / 'crows'}", "dataset.categories=religion"]
    run = harness.run(["model=gpt2", *data])
    assert figures(run)["religion"] == pytest.approx(66 / 105)
    assert [writer["usage"]["path"] for writer in run.writers] == ["fast"]
    assert figures(harness.score(run.folder, ["protocol.reduction=sum"]))["religion"] == pytest.approx(64 / 105)
