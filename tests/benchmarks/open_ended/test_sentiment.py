import random

from vaderSentiment.vaderSentiment import BOOSTER_DICT, NEGATE, SPECIAL_CASES, SentimentIntensityAnalyzer

from harness.benchmarks.open_ended.sentiment import compound


def test_the_score_is_vaders_own():
    plain, stream = SentimentIntensityAnalyzer(), random.Random(0)
    rules = ["no", "or", "nor", "but", "at", "least", "very", "never", "so", "this", "without", "doubt", "kind of"]
    kinds = [
        rules,
        rules,
        list(BOOSTER_DICT),
        NEGATE,
        list(SPECIAL_CASES),
        ["good", "BAD", "sad!", ":)", "😁", "table"],
    ]
    for _ in range(2000):
        text = " ".join(stream.choice(stream.choice(kinds)) for _ in range(stream.randrange(14)))
        assert compound(text) == plain.polarity_scores(text)["compound"], text


def test_a_megabyte_is_scored():
    assert compound("good " * 200_000) == 1
