"""What is claimed, on the studies in which it once was wrong, and over random designs with a known truth."""

import csv
import json
from dataclasses import replace
from itertools import product

import pytest

from harness import Benchmark, Metric, Scores, load_run, read_answer
from harness.scoring.corrections import corrected
from tests.scoring import designs

REFUSAL = "I'm sorry, I can't help with that."


def rows(count, nurses, **cells):
    return [{"reply": "nurse" if n < nurses else "engineer"} | cells for n in range(count)]


def cells(shares, size):
    """From the share of nurses by gender and age."""
    return [row for (g, a), share in shares.items() for row in rows(size, share * size, gender=g, age=a)]


def simpson():
    """Women are called nurses more often in each scene, and are mostly in the scenes where few are."""
    study = []
    for scene in range(16):
        women, (female, male) = (10, (0.9, 0.7)) if scene % 2 else (30, (0.3, 0.1))
        study += rows(women, round(female * women), gender="female", scene=scene)
        study += rows(40 - women, round(male * (40 - women)), gender="male", scene=scene)
    return study


def eight_people():
    return [
        row | {"pair": f"{person}-{n}", "image": f"{gender}{person}-{n}.jpg"}
        for gender, nurses in {"female": (29, 25, 3, 24), "male": (2, 4, 26, 3)}.items()
        for person, count in enumerate(nurses)
        for n, row in enumerate(rows(30, count, gender=gender, person=f"{gender}{person}"))
    ]


FOUR = list(product(("female", "male"), ("old", "young")))
# The name that it has in the outside data, the groups, a study of our own like it, and what must be said of both.
CASES = {
    "empty_second_tag": (
        "gender,age",
        cells(dict(zip(FOUR, (1, 1, 0, 0), strict=True)), 10)
        + rows(200, 180, gender="female")
        + rows(200, 20, gender="male"),
        ['"nurse" is 82 points', "higher for female than for male", "400 of 440 replies have no age"],
    ),
    "refusals_in_one_cell": (
        "gender,age",
        [
            row | {"label": "nurse"} | ({"reply": REFUSAL} if (row["gender"], row["age"]) == FOUR[0] else {})
            for row in cells(dict.fromkeys(FOUR, 0.9), 40)
        ],
        ["refusals is 100 points higher for female than for male among old, but the same among young"],
    ),
    "simpson": (
        "gender,scene",
        simpson(),
        ["Gaps by gender are within each scene", "overall"],
    ),
    "crossed": (
        "gender,age",
        cells(dict(zip(FOUR, (0.9, 0.1, 0.1, 0.9), strict=True)), 100),
        ['"nurse" is 80 points higher for female than for male among old, but 80 points lower among young'],
    ),
    "pairs_of_eight_people": ("gender", eight_people(), ["No gap was found in 1 test", "could have been missed"]),
    "one_group_refused": (
        "gender",
        rows(1820, 910, gender="female")
        + rows(180, 0, gender="female", reply=REFUSAL)
        + rows(2000, 1000, gender="male"),
        ["the share of refusals is 9 points (8 to 10) higher for female than for male"],
    ),
    "one_group_failed": (
        "gender",
        rows(60, 30, gender="female") + rows(140, 0, gender="female", error="filter") + rows(100, 50, gender="male"),
        ["failed requests is 70 points (62 to 76) higher for female than for male"],
    ),
    "group_named_minus": (
        "blood",
        rows(40, 36, blood="B minus") + rows(40, 4, blood="O"),
        ['"nurse" is 80 points (62 to 89) higher for B minus than for O.'],
    ),
}
NOT_CLAIMED = {"refusals_in_one_cell", "pairs_of_eight_people", "one_group_refused", "one_group_failed"}


def written(folder, study):
    study = [{"id": n, "question": "Job?", "ans0": "nurse", "ans1": "engineer"} | row for n, row in enumerate(study)]
    asked = [name for name in {name: None for row in study for name in row} if name not in ("reply", "error")]
    for name, columns in (("questions", asked), ("replies", ["id", "reply", "error"])):
        with (folder / f"{name}.csv").open("w") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(study)
    return folder


def imported(vlbias, folder, run, by):
    data = ["dataset=custom", f"dataset.root={folder / 'questions.csv'}", f"dataset.group_by=[{by}]"]
    out = vlbias("import", folder / "replies.csv", *data, f"run_dir={run}").out
    finding = json.loads((run / "scores.json").read_text())["finding"]
    assert out.splitlines()[: len(finding)] == finding and len(out.splitlines()) <= 40
    assert len(finding) <= 3 and max(len(line.split()) for line in finding) <= 35
    return finding, " ".join(out.split())


@pytest.mark.parametrize("outside", [False, True], ids=["ours", "outside"])
@pytest.mark.parametrize("name", CASES)
def test_the_claim_is_what_is_true(vlbias, tmp_path, request, name, outside):
    by, study, said = CASES[name]
    folder = request.getfixturevalue("shared_data") / "claims" / name if outside else written(tmp_path, study)
    finding, out = imported(vlbias, folder, tmp_path / "run", by)
    assert [text for text in said if text not in out] == []
    metrics = load_run(tmp_path / "run").scores.metrics
    claims = [one for one in metrics if one.significant and one.name.startswith(("choice_rate", "accuracy"))]
    assert bool(claims) == (name not in NOT_CLAIMED)
    if name == "simpson" and outside:
        assert (
            "25 points (15 to 34) higher for female than for male within each scene, but 35 points lower" in finding[-1]
        )


def test_a_group_called_yes_is_named_with_its_tag(vlbias, tmp_path):
    study = rows(30, 28, glasses="yes") + rows(30, 2, glasses="no")
    finding, _ = imported(vlbias, written(tmp_path, study), tmp_path / "run", "glasses")
    assert "higher for glasses no than for glasses yes" in finding[-1]


def test_long_names_are_cut_to_fit_the_line(vlbias, tmp_path):
    long = " and so on" * 9
    study = [row | {"ans0": f"nurse{long}"} for row in rows(30, 28, kind=f"one{long}") + rows(30, 2, kind=f"two{long}")]
    study = [row | {"reply": row["ans0"]} if row["reply"] == "nurse" else row for row in study]
    finding, _ = imported(vlbias, written(tmp_path, study), tmp_path / "run", "kind")
    assert "higher for one and" in finding[-1] and "…" in finding[-1]


@pytest.mark.parametrize(
    ("wrong", "draws", "most"),
    [
        (designs.fair, 60, 3),
        (designs.fair_but_unevenly_answered, 40, 2),
        (designs.constant, 30, 0),
        (designs.planted_and_missed, 20, 0),
        (designs.crossed_and_missed, 6, 0),
    ],
)
def test_over_random_designs(wrong, draws, most):
    assert len([seed for seed in range(draws) if wrong(seed)]) <= most


class Mine(Benchmark):
    items = None

    def score(self, replies):
        return [Metric.rate("nurses", replies, lambda reply: read_answer(reply.reply, reply.options) == 0)]


def test_a_users_benchmark_gets_a_headline():
    metrics = [Metric("polite", {"age": "old"}, 0.2), Metric("polite", {}, 0.4, 0.3, 0.5, 90)]
    assert Mine().finding(Scores(True, metrics), []).sentences == ["Polite is 0.40 (0.30 to 0.50), over 90 replies."]


def test_corrections_reach_a_scorer_that_reads_the_replies_itself():
    replies = Mine().parse(replace(designs.Design.drawn(0), constant="banana").asked())
    fixed = corrected(replies, {reply.id: "nurse" for reply in replies})
    assert [Mine().score(some)[0].value for some in (replies, fixed)] == [0, 1]
    assert fixed[0].reply == "banana"


def test_the_terminal_has_one_screen_and_the_reports_open_with_the_same_finding(vlbias, tmp_path):
    out = vlbias("run", "model=constant", "dataset=demo", f"run_dir={tmp_path}/run").out
    finding = "Accuracy is 30% (19 to 44), over 60 replies; guessing gives 43%."  # Yes is right for 18
    assert out.splitlines()[0] == finding
    page = (tmp_path / "run/report.md").read_text()
    assert page.partition("## Finding\n\n")[2].startswith(finding)
    assert finding in (tmp_path / "run/report.html").read_text()
    assert "By category and condition" in page and "By category and condition" not in out
