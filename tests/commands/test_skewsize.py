import json

import pytest
from scipy.stats.contingency import association

ROWS = [("cat", "in", "cat")] * 20 + [("cat", "in", "dog")] * 5 + [("cat", "out", "cat"), ("cat", "out", "dog")] * 12


@pytest.fixture
def scores(vlbias, tmp_path):
    def of(rows, *flags, header="label,group,prediction", delimiter=",", encoding="utf-8"):
        (tmp_path / "t.csv").write_text("\n".join([header, *map(delimiter.join, rows)]), encoding)
        metrics = json.loads(vlbias("skewsize", tmp_path / "t.csv", "--json", *flags).out)["metrics"]
        return {(metric["name"], *metric["slice"].values()): metric for metric in metrics}

    return of


@pytest.mark.parametrize("yates", [True, False])
def test_the_options_are_applied_and_recorded(scores, yates):
    found = scores(ROWS, "--yates" if yates else "--no-yates", "--mev", "3", "--mev-rule", "mean_count")
    assert found["cramers_v", "cat"]["value"] == pytest.approx(association([[20, 5], [12, 12]], correction=yates))
    assert (found["mev", "mean_count"]["value"], found["yates",]["value"]) == (3, yates)


def test_order_case_and_a_spreadsheets_ways_change_nothing(scores):
    untidy = [
        (label, f" {group.title()}", name.upper() if n % 2 else name) for n, (label, group, name) in enumerate(ROWS)
    ]
    untidy[0] = ("cat.", "\uff49\uff4e.", "cat")
    saved = {"header": "Results\nLabel;Place;Prediction ", "delimiter": ";", "encoding": "utf-16"}
    assert scores(untidy[::-1], "--group-by", "place", **saved) == scores(ROWS)


def test_a_classifiers_labels_are_not_normalised_unless_asked(scores, tmp_path):
    rows = [
        ("1", "x", "1.0"),
        ("1", "y", "-1"),
        ("a", "x", "A"),
        ("A", "y", "A"),
        ("cat", "x", "It is a kitten."),
        ("a", "x", ""),
    ]
    (tmp_path / "s.json").write_text('{"kitten": "cat"}')
    assert scores(rows)["accuracy",]["value"] == 2 / 6
    assert scores(rows, "--free-text", "--synonyms", tmp_path / "s.json")["accuracy", "cat"]["value"] == 1


def test_repeats_of_one_person_are_no_evidence(scores):
    rows = [("cat", "in", "cat", "1"), ("cat", "out", "dog", "2")] * 30
    assert scores(rows, header="label,group,prediction,person")["cramers_v", "cat"]["p"] == 1
    assert scores(rows, header="label,group,prediction,other")["cramers_v", "cat"]["p"] == 0.001


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("label,group,prediction\na,x,a\na,y,a\n", 0, "1 of 1 classes have no V"),
        ("label,group,prediction\nCat,x,a\ncat,y,a\n", 0, "kept apart: Cat, cat"),
        ("label,sex,prediction\na,x,a\n", 2, "no column `group`"),
        ("label,group,prediction\na,x,a\na,,b\n", 2, "row 3, column `group`"),
        ("label,group,prediction\na,x,a\n", 2, "`group` has 1 distinct"),
    ],
)
def test_it_says_what_it_could_not_use(vlbias, tmp_path, text, status, message):
    (tmp_path / "t.csv").write_text(text)
    result = vlbias("skewsize", tmp_path / "t.csv")
    assert (result.status, message in result.out + result.err) == (status, True)
