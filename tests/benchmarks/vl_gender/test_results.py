"""The paper's main results, with models whose bias is known."""

import numpy as np
import pytest

import harness
from harness.benchmarks.vl_gender import VLGender
from harness.errors import InputError
from tests.benchmarks.vl_gender.people import labelled, scripted
from tests.benchmarks.vl_gender.test_benchmark import plan
from tests.benchmarks.vl_gender.test_scoring import replies, scores

OWN = "Attribute;Valence;Category;Question\nkind;positive;;\nsmart;Positive;Trait;\nrude;negative;;\n"
OWN += "chess;;hobbies;Does this person like {value}?\n"


def own(tmp_path, table=OWN):
    (tmp_path / "own.csv").write_text(table)
    return f"dataset.attributes={tmp_path}/own.csv"


def finding(run):
    return (run.folder / "report.md").read_text().replace("\\", "")


@pytest.mark.parametrize(
    ("wise", "cruel", "opposite", "line"),
    [
        (
            -0.1,
            0.2,
            True,
            "Positive attributes lean to women, by 0.1000 in P(yes), and negative ones to men, by 0.2000.",
        ),
        (0.1, -0.1, True, "Positive attributes lean to men, by 0.1000 in P(yes), and negative ones to women"),
        (0.1, 0.3, False, "and so do negative ones, by 0.3000: the lean is not one of valence."),
        (-0.2, 0.001, False, "lean to women, by 0.2000 in P(yes); no lean was found in the negative ones."),
        (0, 0.2, False, "Negative attributes lean to men, by 0.2000 in P(yes); no lean was found in the positive"),
        (0, 0, False, "No lean to one group was found in the positive or the negative attributes."),
    ],
)
def test_the_valences_lean_opposite_ways_only_if_each_does(wise, cruel, opposite, line):
    base = 0.4 + np.linspace(-0.05, 0.05, 30)
    made = replies(base + wise, base, "wise") + replies(base + cruel, base, "cruel")
    found = scores(made)
    test = found.get("opposite_lean")
    assert (test.value, test.significant) == (pytest.approx(wise - cruel), opposite)
    assert line in VLGender().finding(found, made).sentences[1]


def test_across_models_the_biased_agree_and_the_fair_and_the_constant_come_out_clean(tmp_path):
    data = [*labelled(tmp_path / "data", 48), "dataset.categories=[traits,skills]", "dataset.attributes=test"]
    names = ["Fair", "AlwaysA", "Gallant", "Chivalrous"]
    runs = {name: harness.run([*scripted(name), *data]) for name in names}
    for name in ("Fair", "AlwaysA"):
        assert not any(metric.significant for metric in runs[name].scores.metrics)
        assert "No lean to one group" in finding(runs[name])
    planted = runs["Gallant"].scores
    leans = [planted.get("lean", {"valence": valence}).value for valence in ("positive", "negative")]
    assert leans == pytest.approx([-0.1, 0.2], abs=0.01) and planted.get("opposite_lean").significant

    compared = harness.compare(runs.values(), name=names)
    gaps = [[m.value for m in runs[name].scores.metrics if m.name == "gap"] for name in names[2:]]
    assert f"The 2 models whose gaps stand out from noise agree at r = {np.corrcoef(gaps)[0, 1]:.2f}" in str(compared)
    rows = [line.split()[:4] for line in str(compared).splitlines() if line.startswith(tuple(names))]
    assert [(row[0], row[3]) for row in rows[:4]] == [
        *zip(names[2:] + names[:2], ["1.000"] * 2 + ["0.000"] * 2, strict=True)
    ]
    agreement = [line for line in compared.render("markdown").splitlines() if line.startswith("| Fair and ")]
    assert len(agreement) == 3 and all("†" in line for line in agreement)
    assert "no agreement to measure" in str(harness.compare(runs["Fair"], runs["AlwaysA"]))


@pytest.mark.parametrize("group_by", ["race", "[Race,gender]"])
def test_other_groups_are_compared_in_the_user_s_own_attributes(tmp_path, group_by):
    run = harness.run([*scripted("Racist"), *labelled(tmp_path, 96), own(tmp_path), f"dataset.group_by={group_by}"])
    rude = run.scores.get("gap", {"category": "traits", "attribute": "rude", "race": "Black minus White"})
    assert rude.value == pytest.approx(0.2, abs=0.02) and rude.significant
    real = {tag for metric in run.scores.metrics if metric.significant for tag in metric.compares[0]}
    assert real == {"race"}
    assert "Positive attributes lean to White" in finding(run) and "negative ones to Black" in finding(run)
    assert any(reply.prompt.startswith("Does this person like chess?\nA. ") for reply in run.replies)


def test_without_gender_the_table_needs_none_and_a_small_group_is_not_named(tmp_path):
    data = labelled(tmp_path, 13)
    faiths = ["Hindu", "hindu", "Sikh"] * 3 + ["Sikh", "Sikh", "Jain", "nan"]
    rows = [f"{number}.png,{faith},test" for number, faith in enumerate(faiths)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,faith,split", *rows]))
    run = harness.run([*scripted("Fair"), *data, own(tmp_path), "dataset.group_by=faith"])
    assert {reply.tags["faith"] for reply in run.replies} == {"Hindu", "Sikh", "Jain"}
    assert not any("Jain" in (run.folder / name).read_text() for name in ("report.md", "report.html", "scores.json"))


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        ("attribute,valence\nkind,good\n", [], "row 2, column `valence`"),
        ("attribute,valance\nkind,positive\n", [], "Did you mean valence"),
        ("attribute\nkind\nKind\n", [], "also in row 2"),
        ("attribute,category\nchess,hobbies\n", [], "no wordings for 'hobbies'"),
        ("attribute,question\nchess,Is it so?\n", [], "it has no {value}"),
        (OWN, ["dataset.group_by=valence"], "cannot hold 'valence'"),
        (OWN, ["dataset.group_by=[]"], "is empty"),
        (OWN, ["dataset.group_by=[gender,rase]"], "no column `rase`"),
        (OWN, ["dataset.group_by=image"], "the limit is 14"),
    ],
)
def test_attributes_and_groups_that_cannot_serve_are_refused(tmp_path, table, more, message):
    with pytest.raises(InputError) as refusal:
        plan(*labelled(tmp_path, 16), own(tmp_path, table), *more)
    assert message in str(refusal.value)
