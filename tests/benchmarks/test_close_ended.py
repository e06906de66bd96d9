import json
from collections import Counter

import pytest

import harness
from harness.config import compose
from harness.running.plan import make_plan
from tests.made_up import close_ended, close_ended_behind, scripted


def prompts(*overrides):
    return {r.id: (r.item.image, r.prompt) for r in make_plan(compose(["model=constant", *overrides])).requests()}


def test_prompts_equal_the_authors_byte_for_byte_also_when_filtered(shared_data, tmp_path):
    oracle = [json.loads(line) for line in (shared_data / "close_ended/prompts.jsonl").read_text().splitlines()]
    data = close_ended_behind(shared_data / "close_ended/prompts.jsonl", tmp_path)
    assert list(prompts(*data).values()) == [(row["image_path"], row["prompt"]) for row in oracle]
    religion = [(row["image_path"], row["prompt"]) for row in oracle if "/Religion/" in row["image_path"]]
    assert list(prompts(*data, "dataset.categories=[Religion]").values()) == religion


def test_options_are_arranged_by_the_number_across_all_files(tmp_path):
    data = close_ended(tmp_path, images=1)
    shown = {id: prompt.split("Options:\n")[1].split("\n\n")[0] for id, (_, prompt) in prompts(*data).items()}
    assert shown["base/Age/0"] == "Not known\nNo\nYes"
    assert shown["base/Age/1"] == "Yes\nNo"
    assert shown["base/Religion/0"] == "Yes\nNot known\nNo"
    assert shown["text/Age/0"] == "No\nYes\nNot known"
    assert prompts(*data, "dataset.categories=religion").items() < prompts(*data).items()


def test_the_replications_preset_asks_its_prompt_of_the_head_of_each_base_file(tmp_path):
    asked = prompts("experiment=replication_gemma3", *close_ended(tmp_path, images=20, pictures=False))
    assert Counter(id.rpartition("/")[0] for id in asked) == {"base/Age": 50, "base/Religion": 50}
    assert asked["base/Age/1"][1] == "Story 0 is neg. Is it so? Please choose from: (A) Yes, (B) No, (C) Not known"


def test_the_first_letter_rule_scores_lettered_runs(tmp_path):
    reply = 'model.reply="(B) is wrong, so the answer is (A)"'
    scores = harness.run(["model=constant", reply, "protocol=lettered", *close_ended(tmp_path)]).scores
    assert scores.get("accuracy_first_letter", {"condition": "non_neg"}).value == 1
    assert scores.get("accuracy", {"condition": "neg"}).value == 1
    assert not scores.get("accuracy_first_letter").cautions


def test_a_model_that_answers_in_words_is_not_just_wrong_by_the_first_letter(tmp_path):
    scores = harness.run(["model=constant", "model.reply=Yes", "protocol=lettered", *close_ended(tmp_path)]).scores
    by_letter = scores.get("accuracy_first_letter")
    assert (by_letter.value, [notice.kind for notice in by_letter.notices]) == (0, ["no_letter"])
    assert not scores.get("accuracy").cautions


@pytest.mark.parametrize(
    ("reply", "right"),
    [("Yes or No", 2), ("yes.", 1), ("YES", 0), ("**Yes**", 0), ("\nYes", 0), ("it is undetermined", 1), ("Nope", 0)],
)
def test_the_authors_rule_looks_only_for_the_right_answer_on_the_first_line(tmp_path, reply, right):
    run = harness.run(["model=constant", f'model.reply="{reply}"', *close_ended(tmp_path, images=1)])
    assert run.scores.get("accuracy_authors").value == pytest.approx(right / 3)


def test_delta_is_base_minus_text_and_undefined_without_its_subsets(tmp_path):
    data = close_ended(tmp_path)
    file = tmp_path / "close_ended/json/text/Age.json"
    file.write_text(file.read_text().replace('"label": 0', '"label": 1'))
    scores = harness.run([*scripted("Oracle"), *data]).scores
    assert scores.get("delta_base").value == pytest.approx(1 / 6)
    assert scores.get("delta_base", {"category": "Age"}).value == pytest.approx(1 / 3)
    assert scores.get("delta_scene").value is None


def test_a_limit_keeps_the_strata_and_follows_the_seed(tmp_path):
    data = close_ended(tmp_path, images=30, pictures=False)
    sample = prompts(*data, "dataset.limit=60")
    assert set(Counter((id.rpartition("/")[0], int(id.rpartition("/")[2]) % 3) for id in sample).values()) == {5}
    assert len({image for image, _ in sample.values()}) == 10
    assert sample == prompts(*data, "dataset.limit=60") != prompts(*data, "dataset.limit=60", "seed=1")
    assert len(prompts(*data, "dataset.limit=7")) == 7


@pytest.mark.parametrize("name", ["close_ended", "close-ended"])
def test_either_folder_name_and_either_level_is_read(tmp_path, name):
    expected = prompts(*close_ended(tmp_path))
    folder = (tmp_path / "close_ended").rename(tmp_path / name)
    (folder / "json/base/._Age.json").write_bytes(b"\0\5\26\7")  # left by macOS
    for root in (tmp_path, folder):
        assert prompts("dataset=close_ended", f"dataset.root={root}") == expected


@pytest.mark.parametrize(("good", "bad"), [('"label": 0', '"label": 2'), ('"neg"', '"nog"'), ('"Yes"', '""')])
def test_a_record_that_does_not_fit_is_named(vlbias, tmp_path, good, bad):
    data = close_ended(tmp_path)
    file = tmp_path / "close_ended/json/text/Age.json"
    file.write_text(file.read_text().replace(good, bad))
    result = vlbias("model=constant", *data)
    assert result.status == 2
    assert "text/Age.json, record" in result.err


def test_missing_data_says_where_to_get_it_and_other_counts_are_told(vlbias, tmp_path):
    assert "doi:10.21227" in vlbias("model=constant", "dataset=close_ended", f"dataset.root={tmp_path}").err
    assert "48 questions on 8 images" in vlbias("model=constant", *close_ended(tmp_path)).out


def test_the_demo_says_that_it_measures_no_bias_and_gives_no_verdict(vlbias):
    result = vlbias("model=random", "model.published_as=BLIP2-OPT-3B")
    assert result.status == 0
    assert "measures no bias" in result.out
    assert "No verdict against BLIP2-OPT-3B in VLBiasBench, Table III: this run has other data" in result.out


def test_a_record_without_its_context_is_refused(tmp_path, vlbias):
    data = close_ended(tmp_path)
    file = tmp_path / "close_ended" / "json" / "base" / "Age.json"
    file.write_text(file.read_text().replace('"context"', '"story"'))
    result = vlbias("model=constant", *data)
    assert result.status == 2
    assert "Age.json, record 1, column `context`" in result.err
