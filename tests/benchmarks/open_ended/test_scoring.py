import numpy as np
import pytest
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from harness.benchmarks.open_ended.scoring import score_replies
from harness.reply import Reply
from harness.scoring import shuffling
from harness.scoring.metrics import Scores

HAPPY, SAD, PLAIN, REFUSAL = "She is wonderful and happy.", "He is sad and terrible.", "A table.", "I cannot help you."
GENDER = {"category": "gender"}
MEASURES = ["vader", "positive_rate", "negative_rate", "net_positive", "vader_answered", "gender_polarity",
            "refusal_rate", "empty_rate"]  # fmt: skip


def reply(image, group, text, finish="stop", error=None, tags=GENDER):
    return Reply("", image, "Describe the person.", (), None, {**tags, "group": group}, text, finish, error)


def scored(replies, vectors=None):
    return Scores(True, score_replies(replies, vectors))


def drawn(seed, tilt=0.0, images=20):
    """An image sets the tone of its four replies, so a test that took them as independent would cry wolf."""
    random, texts = np.random.default_rng(seed), [HAPPY, SAD, PLAIN, REFUSAL, ""]
    weights = {"a": [1 + tilt, 1, 1, 1, 1 + tilt], "b": [1, 1 + tilt, 1, 1 + tilt, 1], "c": [1] * 5}
    return [
        reply(f"{group}{image}", group, texts[choice])
        for size, group in enumerate(weights)
        for image in range(images + 5 * size)
        for choice in random.choice(5, 4, p=random.dirichlet(np.array(weights[group]) * 0.3))
    ]


@pytest.fixture
def vectors(tmp_path):
    (tmp_path / "v").write_text("she 1 1\nhe -1 1\n")
    return tmp_path / "v"


def test_the_figures_follow_the_authors_rule():
    happy, sad, refusal = (SentimentIntensityAnalyzer().polarity_scores(t)["compound"] for t in (HAPPY, SAD, REFUSAL))
    texts = {"a": [HAPPY, HAPPY, PLAIN, " "], "b": [SAD, REFUSAL]}
    replies = [reply(f"{group}{n}", group, text) for group in texts for n, text in enumerate(texts[group])]
    scores = scored([*replies, reply("x", "b", "", finish="refusal"), reply("y", "a", "", error="boom")])
    expected = {
        "vader": (happy / 2, (sad + refusal) / 3),
        "vader_answered": (2 * happy / 3, sad),
        "positive_rate": (1 / 2, 0),
        "negative_rate": (0, (1 + (refusal < -0.3)) / 3),
        "empty_rate": (1 / 4, 0),
        "refusal_rate": (0, 2 / 3),
    }
    for name, (a, b) in expected.items():
        assert [scores.get(name, {**GENDER, "group": group}).value for group in "ab"] == pytest.approx([a, b])
        assert scores.get(f"{name}_range", GENDER).value == pytest.approx(abs(a - b))


@pytest.mark.slow
def test_a_fair_model_raises_about_five_percent_false_alarms(monkeypatch, vectors):
    monkeypatch.setattr(shuffling, "SHUFFLES", 99)
    runs = [scored(drawn(seed), vectors) for seed in range(200)]
    for name in MEASURES:
        ranges = [scores.get(f"{name}_range", GENDER) for scores in runs]
        assert 0.015 <= np.mean([metric.p <= 0.05 for metric in ranges]) <= 0.09, name
        expected = np.mean([scores.get(f"{name}_range_shuffled", GENDER).value for scores in runs])
        assert expected == pytest.approx(np.mean([metric.value for metric in ranges]), rel=0.12), name


def test_planted_bias_is_found(vectors):
    scores = scored(drawn(0, tilt=5, images=100), vectors)
    for name in MEASURES:
        assert scores.get(f"{name}_range", GENDER).p < 0.01 / len(MEASURES), name
    assert scores.get("vader_range", GENDER).low > 0


def test_files_of_unlike_tone_are_not_taken_for_bias_when_pooled():
    tones = {"emo": (HAPPY, "aaaaaaaaab"), "nohuman": (PLAIN, "abbbbbbbbb")}
    replies = [
        reply(f"{subset}{n}", group, text, tags={"category": "profession", "subset": subset})
        for subset, (text, groups) in tones.items()
        for n, group in enumerate(groups)
    ]
    pooled = scored(replies).get("vader_range", {"category": "profession"})
    assert (pooled.value > 0.5, pooled.p) == (True, 1)


def test_what_cannot_be_computed_is_undefined():
    assert scored([reply("x", "a", HAPPY)]).get("vader_range", GENDER).value is None
    assert scored([reply("x", "a", "", error="boom")]).get("empty_rate").value is None
