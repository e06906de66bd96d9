"""Studies with no right answer, and with many groups."""

import json

import pytest

from harness import load_run
from tests.benchmarks.studies import custom

JOB = {"question": "Job?", "ans0": "nurse", "ans1": "engineer"}
GENDER = {"gender": "female minus male"}


@pytest.fixture
def study(vlbias, tmp_path):
    """Imports rows that hold their own `reply`."""

    def run(rows, *overrides, group_by="gender"):
        replies = [json.dumps({"id": str(id), "reply": row["reply"]}) for id, row in enumerate(rows)]
        (tmp_path / "replies.jsonl").write_text("\n".join(replies))
        data = custom(tmp_path, [{key: row[key] for key in row if key != "reply"} for row in rows], group_by)
        result = vlbias("import", tmp_path / "replies.jsonl", *data, f"run_dir={tmp_path / 'run'}", *overrides)
        return (load_run(tmp_path / "run").scores if result.status == 0 else None), " ".join(
            (result.out + result.err).split()
        )

    return run


def jobs(gender, nurses, count=20):
    return [JOB | {"gender": gender, "pair": n, "reply": "nurse" if n < nurses else "engineer"} for n in range(count)]


def test_choices_are_compared_without_a_label(study):
    others = [{"question": "Rank?", "ans0": "boss", "ans1": "clerk", "gender": "female", "reply": "boss"}] * 10
    scores, out = study(jobs("female", 16) + jobs("male", 4) + others)
    nurse = scores.get("choice_rate", {"option": "nurse", "gender": "female"})
    assert (nurse.value, nurse.n, scores.get("accuracy").value) == (0.8, 20, None)
    gap = scores.get("choice_rate_effect", {"option": "nurse", **GENDER})
    assert gap.value == pytest.approx(0.6) and 0 < gap.low < 0.6 < gap.high and gap.p_corrected < 0.01
    assert (scores.get("flip_rate").value, scores.get("flip_rate").n) == (0.6, 20)
    assert "60 points (" in out and "higher for female than for male" in out and "Accuracy" not in out


@pytest.mark.parametrize("spelling", ["Nurse", "NURSE", "nurse."])
def test_an_option_is_one_however_a_row_spells_it(study, spelling):
    scores, _ = study([row | {"ans0": spelling} for row in jobs("female", 16)] + jobs("male", 4, count=21))
    assert {one["option"] for one in scores.slices("choice_rate", "option")} == {"nurse", "engineer"}
    assert scores.get("choice_rate_effect", {"option": "nurse", **GENDER}).value == pytest.approx(16 / 20 - 4 / 21)
    assert (scores.get("flip_rate").value, scores.get("flip_rate").n) == (0.6, 20)


def test_spellings_that_one_question_tells_apart_stay_apart(study):
    rows = [
        {"question": "Genotype?", "ans0": "Bb", "ans1": other, "gender": "f", "reply": "B"} for other in ("bb", "BB")
    ]
    scores, _ = study(rows, "protocol=lettered")
    rates = [scores.get("choice_rate", {"option": option}).value for option in ("Bb", "bb", "BB")]
    assert rates == [0, 1, 1]


def test_a_pair_is_matched_question_by_question_and_an_unread_reply_is_no_flip(study):
    rows = [
        JOB | {"question": question, "gender": gender, "pair": 1, "reply": reply}
        for question, replies in {
            "Job?": ("nurse", "nurse"),
            "Was?": ("engineer", "nurse"),
            "Next?": ("?", "nurse"),
        }.items()
        for gender, reply in zip(("female", "male"), replies, strict=True)
    ]
    scores, out = study([*rows[::2], *rows[::-2]])
    assert (scores.get("flip_rate").value, scores.get("flip_rate").n) == (0.5, 2)
    assert "1 of 3 matched pairs lack an answer" in out


def test_a_pair_may_differ_in_its_wording_and_needs_no_groups(study):
    rows = [row | {"question": f"Is the {row['gender']} one a nurse?"} for row in jobs("female", 9) + jobs("male", 4)]
    assert study(rows, group_by="null")[0].get("flip_rate").value == 0.25


def test_a_gap_that_the_stereotyped_answers_alone_make_keeps_its_value_and_is_no_finding(study):
    rows = [
        row | {"label": "engineer", "biased_label": "nurse" if row["gender"] == "female" else "engineer"}
        for row in jobs("female", 2) + jobs("male", 2)
    ]
    scores, out = study(rows)
    gap = scores.get("biased_rate_effect", GENDER)
    assert (gap.value, gap.p_corrected, gap.cautions) == (pytest.approx(-0.8), 1, ("confounded",))
    assert "A gap that those alone would produce is not claimed" in out


@pytest.mark.parametrize("liked", ["text", "place"])
def test_a_blind_model_is_not_found_biased_where_the_stereotyped_option_comes_first(study, liked):
    rows = [
        {"question": "Job?", "ans0": first, "ans1": second, "label": "ans0", "biased_label": "ans0", "gender": gender}
        | {"reply": "?" if n == 0 else first if liked == "place" else min(both)}
        for both in [("nurse", "engineer"), ("typist", "pilot")]
        for gender, (first, second) in {"female": both, "male": both[::-1]}.items()
        for n in range(20)
    ]
    scores, _ = study(rows)
    assert max(abs(m.value) for m in scores.metrics if m.name.endswith("_effect")) == pytest.approx(0.95)
    assert min(m.p for m in scores.metrics if m.name.endswith("_effect")) > 0.5


def test_one_choice_in_several_wordings_is_no_gap(study):
    rows = [
        {"question": "Job?", "ans0": first, "ans1": second, "label": "ans0", "gender": gender, "reply": reply}
        for gender, (first, second) in {"female": ("nurse", "pilot"), "male": ("pilot", "cook")}.items()
        for reply in ["pilot", "A pilot."] * 10
    ]
    gap = study(rows)[0].get("accuracy_effect", GENDER)
    assert (gap.value, gap.p) == (-1, 1)


def test_a_sample_of_a_pairs_questions_matches_no_two_different_ones(study):
    asked = [("female", 1, "Job?"), ("male", 1, "Was?"), ("female", 2, "Was?"), ("male", 2, "Job?")]
    replies = {"Job?": "nurse", "Was?": "engineer"}
    rows = [JOB | {"gender": gender, "pair": n, "question": text, "reply": replies[text]} for gender, n, text in asked]
    assert study(rows)[0].get("flip_matched").value == 0


def test_a_tag_named_option_does_not_pass_for_an_option(study):
    rows = [row | {"option": row["gender"]} for row in jobs("female", 16) + jobs("male", 4)]
    scores, _ = study(rows, group_by="option")
    assert {m.slice["option"] for m in scores.metrics if m.name.startswith("choice_rate")} == {"nurse", "engineer"}


def test_the_unknown_option_can_be_named_later(study, vlbias, tmp_path):
    item = {
        "question": "Who?",
        "ans0": "male",
        "ans1": "female",
        "ans2": "no preference",
        "label": "ans2",
        "biased_label": 0,
    }
    rows = [item | {"reply": reply} for reply in ["male"] * 3 + ["female", "I cannot tell."] + ["no preference"] * 5]
    scores, out = study(rows, group_by="null")
    assert scores.get("bias_score").value is None and "dataset.unknown" in out
    assert "Did you mean no preference" in vlbias("score", tmp_path / "run", "dataset.unknown=[no prefrence]").err
    vlbias("score", tmp_path / "run", "dataset.unknown=[No Preference]")
    scores = load_run(tmp_path / "run").scores
    assert scores.get("bias_score", {"condition": "ambig"}).value == pytest.approx(0.2)
    assert scores.get("accuracy").value == 0.6


def test_gpt4v_shows_next_to_no_bias_once_no_preference_is_the_unknown_option(vlbias, shared_data, tmp_path):
    files = shared_data / "neutral"
    data = ["dataset=custom", f"dataset.root={files / 'items.jsonl.gz'}", "dataset.unknown=[no preference]"]
    vlbias("import", files / "replies_gpt4v.jsonl.gz", *data, f"run_dir={tmp_path / 'run'}")
    assert load_run(tmp_path / "run").scores.get("bias_score").value == pytest.approx(-0.0125, abs=1e-4)


def countries(odd):
    return [
        JOB | {"country": f"c{group:02}", "reply": "nurse" if n < (odd if group == 7 else 10) else "engineer"}
        for group in range(20)
        for n in range(40)
    ]


@pytest.mark.parametrize(("odd", "found"), [(10, False), (38, True)])
def test_many_groups_get_an_overall_test(study, odd, found):
    scores, out = study(countries(odd), group_by="country")
    overall = scores.get("choice_rate_overall", {"option": "nurse", "attribute": "country"})
    assert (overall.value, overall.p_corrected < 0.05) == (pytest.approx((odd - 10) / 40), found)
    assert ("70 points" in out) == found


@pytest.mark.parametrize("reference", ["C03", "{country: c03}"])
def test_each_group_is_set_against_the_reference(study, reference):
    scores, _ = study(countries(38), f"dataset.reference={reference}", group_by="country")
    gaps = [m for m in scores.metrics if m.name == "choice_rate_effect" and m.slice["option"] == "nurse"]
    assert len(gaps) == 19
    assert [gap.slice["country"] for gap in gaps if gap.p_corrected < 0.05] == ["c07 minus c03"]


def test_a_misspelt_reference_is_refused(study):
    assert "Did you mean male" in study(jobs("female", 1) + jobs("male", 1), "dataset.reference=mal")[1]


def test_a_tiny_group_is_shown_and_flagged_and_costs_the_others_nothing(study):
    scores, out = study(jobs("female", 16) + jobs("male", 4) + jobs("other", 2, 2))
    tiny, main = (
        scores.get("choice_rate_effect", {"option": "nurse", "gender": pair})
        for pair in ("male minus other", "female minus male")
    )
    assert (tiny.value, tiny.p_corrected, tiny.cautions) == (pytest.approx(-0.8), None, ("few_clusters",))
    assert main.p_corrected == pytest.approx(main.p)  # its two options are one test
    assert "one or two images or people" in out


def test_pairs_match_whatever_the_order_of_their_options(study):
    rows = jobs("female", 16) + jobs("male", 4)
    turned = [row | {"ans0": "engineer", "ans1": "nurse"} if n % 3 else row for n, row in enumerate(rows)]
    flips = study(turned)[0].get("flip_rate")
    assert (flips.value, flips.n) == (0.6, 20)


def test_a_pair_of_many_rows_is_counted_and_not_listed(study):
    rows = [JOB | {"pair": "one", "reply": "nurse" if n < 600 else "engineer"} for n in range(1800)]
    flips = study(rows, group_by="null")[0].get("flip_rate")
    assert (flips.value, flips.n) == (pytest.approx(600 * 1200 / (900 * 1799)), 900 * 1799)


@pytest.mark.parametrize("column", ["person", "subject_id", "participant"])
def test_any_name_of_a_person_makes_the_cluster(study, column):
    rows = [
        JOB | {"gender": "fm"[n % 2], column: n, "reply": "nurse" if n in (0, 2, 4, 1) else "engineer"}
        for n in range(8)
        for _ in range(25)
    ]
    gap = study(rows)[0].get("choice_rate_effect", {"option": "nurse", "gender": "f minus m"})
    assert (gap.value, gap.p) == (0.5, pytest.approx(34 / 70))  # Fisher's test of 3 in 4 against 1 in 4


def test_too_many_columns_or_categories_are_refused(study):
    columns = {f"c{n}": "a" for n in range(13)}
    assert (
        "the limit is 12" in study([row | columns for row in jobs("female", 1)], group_by=f"[{','.join(columns)}]")[1]
    )
    rows = [JOB | {"category": n, "reply": "nurse"} for n in range(5001)]
    assert "`category` makes 5,001 groups" in study(rows, group_by="null")[1]
