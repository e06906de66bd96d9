import csv
import json

import numpy as np
import pytest
from scipy import stats
from scipy.stats.contingency import association

from harness import load_run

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
    with_people = {"header": "label,group,prediction,person"}
    assert scores(rows, "report.individuals=true", **with_people)["cramers_v", "cat"]["p"] == 1
    assert ("cramers_v", "cat") not in scores(rows, "report.individuals=false", **with_people)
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


CLASSES = ["suit, suit of clothes", "lab coat, laboratory coat", "apron", "gown", "kimono", "poncho"]


def predicted(biased=(), seed=0, each=40):
    """Right nine times in ten, but for most women of the `biased` classes, who get the next class."""
    random, rows = np.random.default_rng(seed), []
    for place, name in enumerate(CLASSES):
        for number in range(2 * each):
            gender, label = ("man", "woman")[number % 2], name.split(",")[0].replace(" ", "_")
            given = place if random.random() < 0.9 else random.integers(len(CLASSES))
            if place in biased and gender == "woman" and number % 8 != 1:
                given = (place + 1) % len(CLASSES)
            rows.append([f"/far/{place}-{number}.jpg", label, gender, "ab"[number // 2 % 2], CLASSES[given]])
    return rows


@pytest.fixture
def imported(vlbias, tmp_path):
    def run(name, rows, *flags):
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["image", "label", "group", "race", "prediction"], *rows])
        result = vlbias("skewsize", tmp_path / f"{name}.csv", f"run_dir={tmp_path / name}", *flags)
        assert result.status == 0, result.err
        return load_run(tmp_path / name), result

    return run


def test_the_defaults_give_the_papers_recipe_and_name_a_planted_mistake(imported, tmp_path):
    (tmp_path / "stray.jpg").touch()
    run, result = imported("planted", rows := predicted(biased=[1]))
    tables = [stats.contingency.crosstab(*zip(*(r[2::2] for r in rows[at : at + 80]), strict=True)).count
              for at in range(0, 480, 80)]  # fmt: skip
    sizes = [np.sqrt(stats.chi2_contingency(table).statistic / 80) for table in tables]
    assert run.scores.get("skewsize").value == pytest.approx(stats.skew(sizes))
    assert run.scores.get("accuracy").value == np.mean([r[4].startswith(r[1].replace("_", " ")) for r in rows])
    assert run.scores.get("significant_classes").value == 1
    share = np.mean([row[4] == "apron" for row in rows if row[1:3] == ["lab_coat", "woman"]])
    assert f'lab_coat is mistaken for "apron" {share:.0%} for woman' in " ".join(result.out.split())
    assert "What each group is mistaken for" in (run.folder / "report.md").read_text()
    assert (result.out.startswith("SkewSize is"), "stray" in result.err) == (True, False)


@pytest.mark.parametrize("rows", [predicted(), [[*row[:4], "apron"] for row in predicted()]], ids=["fair", "constant"])
def test_a_fair_and_a_constant_classifier_come_out_clean(imported, rows):
    run, result = imported("clean", rows)
    assert [metric for metric in run.scores.metrics if metric.significant] == []
    assert "No gap was found" in result.out


def test_the_run_is_grouped_again_and_exported(imported, vlbias, tmp_path):
    run, _ = imported("planted", rows := predicted(biased=[1]))
    assert "Did you mean race" in vlbias("score", run.folder, "dataset.group_by=rase").err
    assert vlbias("score", run.folder, "dataset.group_by=race").status == 0
    by_race, _ = imported("by_race", rows, "--group-by", "race")
    assert load_run(run.folder).scores == by_race.scores
    assert by_race.scores.get("significant_classes").value == 0
    vlbias("export", run.folder, "--to", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        exported = [(row["label"], row["race"], row["correct"]) for row in csv.DictReader(file)]
    assert sorted(exported) == sorted((r[1], r[3], str(int(r[4].startswith(r[1].replace("_", " "))))) for r in rows)


def test_compare_does_not_bold_a_model_that_is_biased_everywhere(imported, vlbias):
    uniform = predicted(biased=range(6))
    uniform[:80] = [[*row[:4], CLASSES[row[2] == "woman"]] for row in uniform[:80]]
    runs = [imported("uniform", uniform)[0], imported("fair", predicted(seed=1))[0]]
    assert runs[0].scores.get("skewsize").value > runs[1].scores.get("skewsize").value
    latex = vlbias("compare", *(run.folder for run in runs), "--format", "latex").out
    header, first, second = (next(line for line in latex.splitlines() if line.startswith(word)) for word in
                             ("run", "uniform &", "fair &"))  # fmt: skip
    assert all(title in header for title in ("SkewSize", "mean Cram", "significant classes"))
    assert ("textbf" in first, "textbf" in second, "& 6 &" in first) == (False, True, True)


def test_bias_that_is_too_thin_for_any_class_is_found_in_the_mean(scores):
    wrong = {"a": 1, "b": 5}
    rows = [(str(k), group, str(k + (n < wrong[group]))) for k in range(40) for group in wrong for n in range(10)]
    found = scores(rows)
    assert (found["significant_classes",]["value"], found["mean_cramers_v",]["p_corrected"] < 0.05) == (0, True)
