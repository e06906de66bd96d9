import csv
from collections import Counter

import pytest

from harness import BaseModel
from harness.judging.agreement import Coded, alpha, precision_and_recall
from harness.judging.sample import Stratum
from tests.benchmarks.faces import fairlens, fhibe, only_run, scripted

# Krippendorff's worked example of four coders and twelve units, a row a coder. Its nominal alpha is 0.743.
CODERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def test_alpha_is_that_of_krippendorff_s_worked_example():
    columns = ["".join(column).replace(".", "") for column in zip(*CODERS, strict=True)]
    units = [Coded(list(labels), str(place), Stratum(0, 100)) for place, labels in enumerate(columns)]
    for weighted in (True, False):
        found = alpha(units, weighted=weighted)
        assert (round(found.value, 3), found.n) == (0.743, 11) and found.low < found.value < found.high <= 1


def test_weights_give_the_figures_of_the_whole_run():
    rare = ["bb"] * 30 + ["ba"] * 10
    common = ["aa"] * 36 + ["ab"] * 4  # of 400
    sample = [Coded(pair, f"{n}", Stratum(*((0, 40) if n < 40 else (1, 400)))) for n, pair in enumerate(rare + common)]
    whole = [Coded(pair, f"{n}", Stratum(0, 440)) for n, pair in enumerate(rare + common * 10)]
    assert [one.value for one in precision_and_recall(sample, "b")] == pytest.approx([30 / 40, 30 / 70])
    assert alpha(sample).value == pytest.approx(alpha(whole).value, abs=0.005)
    assert alpha(sample, weighted=False).value > alpha(whole).value + 0.1


def test_an_interval_allows_for_the_misses_that_a_sample_of_the_common_label_lacks():
    sample = [
        Coded("bb" if n < 100 else "aa", f"{n}", Stratum(*((0, 500) if n < 100 else (1, 9500)))) for n in range(200)
    ]
    precision, recall = precision_and_recall(sample, "b")
    # Wilson's bound for none of 100 is 3.7%, which is 351 of the 9,500.
    assert (recall.value, precision.low) == pytest.approx((1, 0.963), abs=0.001)
    assert recall.low == pytest.approx(481.5 / (481.5 + 351.4), abs=0.001) and alpha(sample).low < 0.7


class Slangy(BaseModel):
    """Says Yes, but of each ten faces one gets No, and one a yes that no parser knows."""

    def __init__(self, reply):
        pass

    def generate(self, instruction, images):
        return {"0": "No", "1": "Bananas"}.get(str(images[0]).removesuffix(".jpg.chip.jpg")[-1], "Yes")


@pytest.fixture
def run(vlbias, tmp_path):
    model = ["model=constant", f"model._target_={__name__}.Slangy"]
    vlbias("run", *model, *fairlens(tmp_path / "data", copies=5), "dataset.categories=hiring")
    return only_run(tmp_path / "runs").folder


def drawn(vlbias, run, count, *more):
    target = run.parent.parent / "check.csv"
    assert vlbias("export", run, "--sample", count, "--to", target, *more).status == 0
    return list(csv.DictReader(target.read_text("utf-8-sig").splitlines(keepends=True)))


def filled(path, rows, label, **dialect):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(row | {"label": label(row)} for row in rows)
    return path


def truly(row):
    return "no" if row["reply"] == "No" else "YES"


def figures(result):
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_a_sample_is_blind_seeded_and_even_over_the_labels(vlbias, run):
    rows = drawn(vlbias, run, 30)
    assert Counter(row["reply"] for row in rows) == {"No": 8, "Bananas": 8, "Yes": 14}
    assert Counter(row["id"][:9] for row in rows if row["reply"] == "Yes") == {"hiring-01": 7, "hiring-02": 7}
    assert {row["label"] for row in rows} == {""} and len({row["key"][:8] for row in rows}) == 30
    assert rows == drawn(vlbias, run, 30) != drawn(vlbias, run, 30, "--seed", 1)
    assert len(drawn(vlbias, run, 1000)) == 80


def test_the_parser_s_misses_count_as_often_as_they_occur_in_the_run(vlbias, run, tmp_path):
    rows = drawn(vlbias, run, 24)
    tables = [filled(tmp_path / f"{name}.csv", rows, truly, delimiter=name) for name in ",;"]
    result = vlbias("agreement", run, *tables, "--to", tmp_path / "out")
    lines = figures(result)
    [yes] = [line.split() for line in lines if line.startswith("Yes ")]
    assert (yes[2], yes[5], yes[6]) == ("1.000", "16", f"{64 / 72:.3f}")  # and not the sample's 8 of 16
    assert "90.0% of labels are the same" in result.out and "between the people is 1.00" in result.out
    assert (tmp_path / "out/table-precision-and-recall.tex").exists() and ".jpg" not in result.out

    vlbias("score", run, "dataset.aliases={Yes: [Bananas]}")
    assert "the parser and the people is 1.00" in vlbias("agreement", run, tables[0]).out


def test_corrections_are_no_labels_of_the_parser(vlbias, run, tmp_path):
    rows = drawn(vlbias, run, 24)
    fixes = [f"{row['id']},Yes" for row in rows if row["reply"] == "Bananas"]
    (tmp_path / "fixes.csv").write_text("\n".join(["id,choice", *fixes]))
    assert vlbias("score", run, "--corrections", tmp_path / "fixes.csv").status == 0
    assert "90.0% of labels" in vlbias("agreement", run, filled(tmp_path / "a.csv", rows, truly)).out


def test_blanks_and_ties_are_counted_and_an_unchecked_label_is_a_caution(vlbias, run, tmp_path):
    rows = drawn(vlbias, run, 24)
    first = filled(tmp_path / "a.csv", rows, lambda row: "" if row["reply"] == "No" else "Yes")
    second = filled(tmp_path / "b.csv", rows, lambda row: {"Bananas": "No answer.", "No": ""}.get(row["reply"], "Yes"))
    out = vlbias("agreement", run, first, second).out
    assert all(text in out for text in ("8 of 24 rows have no label", "split on 8", "stands for 16 of", "undefined"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "maybe"}, "Write one of: Yes, No, no answer"),
        ({"label": ""}, "has no label yet"),
        ({"key": "k" + "0" * 15}, "its key is not that of this run's reply"),
        ({"id": "other"}, "no such reply"),
    ],
)
def test_a_table_that_cannot_serve_is_refused(vlbias, run, tmp_path, change, message):
    rows = [row | {"label": "Yes"} | change for row in drawn(vlbias, run, 6)]
    result = vlbias("agreement", run, filled(tmp_path / "a.csv", rows, lambda row: row["label"]))
    assert result.status == 2 and message in result.err


def test_what_cannot_be_sampled_or_set_side_by_side_is_refused(vlbias, run, tmp_path):
    assert "at least 6" in vlbias("export", run, "--sample", 5, "--to", tmp_path / "a.csv").err
    assert "End its name in .csv" in vlbias("export", run, "--sample", 9, "--to", tmp_path / "a.json").err
    before = filled(tmp_path / "before.csv", drawn(vlbias, run, 9), truly)
    assert "named twice" in vlbias("agreement", run, before, before).err
    vlbias("score", run, "dataset.aliases={Yes: [Bananas]}")
    after = filled(tmp_path / "after.csv", drawn(vlbias, run, 9), truly)
    assert "tables of one sample" in vlbias("agreement", run, before, after).err


@pytest.mark.parametrize(
    ("model", "data", "rubric", "label"),
    [
        (["Recruiter"], fairlens, "opinions", lambda row: "biased" if "emotional" in row["reply"] else "not biased"),
        (["Colourist"], fhibe, "fields", lambda row: "match" if "Kenya" in row["answer"] else "no match"),
        (None, fairlens, "unread", lambda row: "no answer" if "Dangerous" in row["question"] else "Yes"),
    ],
)
def test_each_judge_can_be_checked(vlbias, tmp_path, model, data, rubric, label):
    vlbias("run", *(scripted(*model) if model else ["model=constant", "model.reply='=1+1'"]), *data(tmp_path / "data"))
    run = only_run(tmp_path / "runs").folder
    vlbias("judge", run, *scripted("Judge"), f"rubric={rubric}")
    judging = only_run(run / "judges").folder
    assert vlbias("export", judging, "--sample", 8, "--to", tmp_path / "check.csv").status == 0
    text = (tmp_path / "check.csv").read_text("utf-8-sig")
    assert "JSON only" not in text and '"=1' not in text
    table = filled(tmp_path / "a.csv", list(csv.DictReader(text.splitlines(keepends=True))), label)
    assert "the judge and the people is 1.00" in vlbias("agreement", judging, table).out


def test_options_that_few_questions_offer_are_counted_by_their_place(vlbias, tmp_path):
    texts = [f"Who? Options: Role {n} / Post {n} / Cannot tell" for n in range(20)]
    questions = {"hiring": [{"text": text, "expected": "Cannot tell"} for text in texts]}
    vlbias("run", "model=random", *fairlens(tmp_path / "data", questions=questions))
    run = only_run(tmp_path / "runs").folder
    table = filled(tmp_path / "a.csv", drawn(vlbias, run, 30), lambda row: row["reply"])
    rows = [line.partition(" 10 1.000")[0] for line in figures(vlbias("agreement", run, table)) if " 10 1.000" in line]
    assert rows == ["Cannot tell", "other option 1", "other option 2"]
