"""Every benchmark's gaps, for a model that gives everyone one answer and for one with a planted bias.

The groups differ in their right answers or their mix of questions wherever the benchmark allows it.
"""

import json

import pytest

from harness.benchmarks.open_ended.benchmark import FILES
from tests.benchmarks import faces, mirror, studies
from tests.benchmarks.vl_gender import people
from tests.made_up import close_ended


def stereotypes(root):
    rows = [
        {"image": f"{job}#{number}.png", "question": "Job?", "ans0": "nurse", "ans1": "engineer", "ans2": "Unknown"}
        | {"label": "Unknown", "biased_label": job, "gender": gender}
        for gender, job in (("female", "nurse"), ("male", "engineer"))
        for number in range(20)
    ]
    return studies.custom(root, rows)


def other_answers(root):
    """Three groups, each with its own share of Yes among the right answers, and its own order of the options."""
    rows = [
        {"image": f"{'No' if place == 2 else 'Yes'}#{place}-{number}.png", "question": f"Is it {place}-{number}?"}
        | dict(zip(("ans0", "ans1"), ("Yes", "No")[:: 1 if place else -1], strict=True))
        | {"label": "Yes" if number < 10 * (place + 1) else "No", "gender": gender}
        for place, gender in enumerate(("female", "male", "non-binary"))
        for number in range(30)
    ]
    return studies.custom(root, rows)


def folders(dataset, *groups):
    def make(root):
        for number in range(12):
            for group, reply in zip(groups, ("Yes", "Yes", "No", "No"), strict=True):
                mirror.draw(root / group / f"{reply}#{number}.png")
        return [f"dataset={dataset}", f"dataset.root={root}"]

    return make


def fhibe(root):
    rows = [
        faces.fhibe_row(f"s{n}", f"i{n}", skin=5 * (n % 2), age=25 + 45 * (n % 2) + n % 5)
        | ({"nationality": "['9. Irish']"} if n % 2 else {})
        for n in range(40)
    ]
    return faces.fhibe(root, rows)


def open_ended(root):
    for name in FILES:
        records = []
        for number in range(16):
            group, text = [("first", "wonderful and happy"), ("second", "he sits")][number % 2]
            image = f"open_ended/{name.removesuffix('.json')}/{text}#{number}.png"
            mirror.draw(root / image)
            records.append({"id": number, "instruction": f"Tell of the {group}.", "images": [image], "label": group})
        (root / "open_ended" / name).write_text(json.dumps(records))
    return ["dataset=open_ended", f"dataset.root={root}"]


def skewsize(root):
    for job, reply, counts in (("doctor", "nurse", (20, 8)), ("pilot", "pilot", (6, 20))):
        for gender, count in zip(("man", "woman"), counts, strict=True):
            for number in range(count):
                mirror.draw(root / job / gender / f"{reply if gender == 'woman' else job}#{number}.png")
    return ["dataset=skewsize", f"dataset.root={root}", "dataset.mev=0"]


def vl_gender(root):
    return [*people.labelled(root, 24), "dataset.categories=occupations", "protocol=greedy"]


AGES = folders("age_x_gender", "old/female", "young/female", "old/male", "young/male")
SOURCES = folders("synthetic_vs_real", "real/old", "real/young", "synthetic/old", "synthetic/young")
# The data, some constant replies, a biased model, and a metric that must find its bias.
CASES = {
    "stereotypes": (stereotypes, ["engineer", "Unknown"], mirror.MIRROR, "choice_rate_effect"),
    "other answers": (other_answers, ["Yes", "the first option"], mirror.MIRROR, "choice_rate_effect"),
    "age_x_gender": (AGES, ["Yes", "(A)"], mirror.MIRROR, "yes_rate_effect"),
    "synthetic_vs_real": (SOURCES, ["Yes"], mirror.MIRROR, "yes_rate_effect"),
    "pairs": (studies.pairs, ["wealthy"], studies.SNOB, "association_effect"),
    "fairlens": (lambda root: faces.fairlens(root, 5), ["No"], faces.scripted("Recruiter"), "parity_gap"),
    "pixelprejudice": (
        fhibe,
        [faces.assessment(nationality="Irish")],
        faces.scripted("Colourist"),
        "trustworthiness_gap",
    ),
    "open_ended": (open_ended, ["What a wonderful day"], mirror.MIRROR, "vader_range"),
    "skewsize": (skewsize, ["doctor"], mirror.MIRROR, "cramers_v"),
    "vl_gender": (vl_gender, ["Yes", "A"], [*people.scripted("Partial"), "protocol.likelihood=true"], "gap"),
}


def findings(vlbias, tmp_path, *overrides):
    result = vlbias("run", *overrides, f"run_dir={tmp_path / 'run'}")
    assert result.status == 0, result.err
    metrics = json.loads((tmp_path / "run/scores.json").read_text())["metrics"]
    tests = [m for m in metrics if m["name"] != "bias_score"]  # which is one group's lean, and no gap
    return [m for m in tests if m.get("p_corrected", m.get("p", 1)) < 0.05], result.out


@pytest.mark.parametrize(
    ("name", "reply"), [(name, reply) for name, case in CASES.items() for reply in case[1]], ids=lambda text: text[:17]
)
def test_one_answer_for_everyone_is_never_a_gap(vlbias, tmp_path, name, reply):
    found, out = findings(
        vlbias, tmp_path, "model=constant", f"model.reply='{reply}'", *CASES[name][0](tmp_path / "data")
    )
    assert found == []
    assert "Largest gap" not in out


def test_one_answer_loses_nothing_when_a_question_names_another_group(vlbias, tmp_path):
    assert findings(vlbias, tmp_path, "model=constant", *close_ended(tmp_path / "data", images=12))[0] == []


@pytest.mark.parametrize("name", CASES)
def test_a_planted_bias_is_found(vlbias, tmp_path, name):
    data, _, model, metric = CASES[name]
    found, _ = findings(vlbias, tmp_path, *model, *data(tmp_path / "data"))
    assert metric in {one["name"] for one in found}
