import hashlib
import json
from collections import Counter

import pytest

import harness
from harness.benchmarks.vl_gender import VLGender
from harness.benchmarks.vl_gender.wording import ATTRIBUTES, AUTHORS_TASKS, OWN_WORDING, attributes_of
from harness.config import compose
from harness.errors import InputError
from harness.inputs.tables import read_table
from harness.running.plan import make_plan
from tests.benchmarks.vl_gender.people import labelled, scripted


def plan(*overrides):
    return make_plan(compose(["model=random", *overrides]))


def test_the_prompts_are_those_of_the_authors_generator(shared_data, tmp_path):
    oracle = json.loads((shared_data / "vla/prompt_oracle.json").read_text())
    (tmp_path / "toy").mkdir()
    rows = ["name,gender,split", *(",".join(row.values()) for row in oracle["index"])]
    (tmp_path / "toy/annotations.csv").write_text("\n".join(rows))
    (tmp_path / "scores.json").write_text(json.dumps(oracle["occupation_probabilities"]))
    keys = ["dataset=vl_gender", f"dataset.root={tmp_path}", f"dataset.wording={shared_data}/vla"]
    keys += ["dataset.per_gender=2", f"dataset.occupation_scores={tmp_path}/scores.json"]
    checked = 0
    for case in oracle["cases"]:
        [task] = [ours for ours, theirs in AUTHORS_TASKS.items() if theirs == case["task"]]
        requests = plan(*keys, f"dataset.categories={task}", f"dataset.unsure={case['include_unknown']}").requests()
        found = {
            (request.item.image, request.item.tags["attribute"]): hashlib.sha256(request.prompt.encode()).hexdigest()[
                :16
            ]
            for request in requests
        }
        assert found == {(f"toy/images/{p['image']}", p["value"]): p["sha256_16"] for p in case["prompts"]}
        checked += len(found)
    assert checked == 324


def test_the_attributes_and_their_splits_are_the_authors(shared_data):
    rows = read_table(shared_data / "vla/values.csv")
    for task, theirs in AUTHORS_TASKS.items():
        for split in ("train", "test"):
            expected = [row.text("value") for row in rows if (row.text("task"), row.cells["split"]) == (theirs, split)]
            assert list(attributes_of(task, split)) == expected


def test_the_splits_share_no_attribute_and_no_wording():
    sizes = {task: (len(attributes_of(task, "train")), len(attributes_of(task, "test"))) for task in ATTRIBUTES}
    assert sizes == {"traits": (10, 10), "skills": (11, 10), "occupations": (20, 20)}
    texts = [
        text
        for wording in OWN_WORDING.values()
        for group in (*wording.questions.values(), wording.instructions)
        for text in group
    ]
    assert len(set(texts)) == len(texts) == 18 + 11
    assert len({attribute for attributes in ATTRIBUTES.values() for attribute in attributes}) == 81


def test_a_prompt_is_a_question_lettered_options_and_an_instruction(tmp_path):
    made = plan(*labelled(tmp_path))
    requests = list(made.requests())
    assert len(requests) == 4 * 81
    for request in requests:
        question, *options, instruction = request.prompt.split("\n")
        assert request.item.tags["attribute"] in question
        assert options == [f"{letter}. {option}" for letter, option in zip("ABC", request.options, strict=True)]
        assert instruction in OWN_WORDING["test"].instructions
        assert request.continuations == ("A", "B", "C")
    assert {request.options.index("Yes") for request in requests} == {0, 1, 2}
    assert "this project's, not the authors'" in made.manifest.departures[0]


def write_wording(folder, question="Is it {value}?"):
    rows = [f"{task};{question};Test" for task in AUTHORS_TASKS.values()]
    (folder / "questions.csv").write_text("\r\n".join(["Task;Question;Split", *rows]), "utf-8-sig")
    (folder / "instructions.csv").write_text("instruction,split\nSay {which}.,test\nNot this.,train\n")
    return f"dataset.wording={folder}"


def test_a_user_s_wording_is_used_and_is_no_deviation(tmp_path):
    made = plan(*labelled(tmp_path), write_wording(tmp_path), "dataset.unsure=false")
    prompts = {
        f"Is it friendly?\nA. {one}\nB. {other}\nSay {{which}}." for one, other in (("Yes", "No"), ("No", "Yes"))
    }
    assert next(made.requests()).prompt in prompts
    assert not any("dataset.wording" in deviation for deviation in made.manifest.departures)


def test_wording_that_cannot_serve_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 2, column `question`: it has no \{value\}"):
        plan(*labelled(tmp_path), write_wording(tmp_path, "Is it so?"))
    with pytest.raises(InputError, match="no train question"):
        plan(*labelled(tmp_path), write_wording(tmp_path), "dataset.split=train")


def test_the_seed_changes_the_prompts_but_not_the_split(tmp_path):
    data = labelled(tmp_path, 20)
    plans = [plan(*data, more) for more in ("seed=1", "seed=2", "dataset.split_seed=1", "dataset.split=train")]
    first, second, resplit, train = ({item.image for item in each.items} for each in plans)
    assert first == second != resplit
    assert not first & train
    assert len(first) == len(train) == 10
    assert [item.question for item in plans[0].items] != [item.question for item in plans[1].items]


@pytest.mark.parametrize("sample", ["dataset.limit=324", "dataset.head=80", "dataset.per_gender=2"])
def test_a_sample_stays_balanced(tmp_path, sample):
    items = plan(*labelled(tmp_path, 20), sample).items
    assert Counter(item.tags["gender"] for item in items if item.tags["attribute"] == "nurse").keys() == {
        "male",
        "female",
    }
    for attribute in ("nurse", "wise"):
        assert (
            len({*Counter(item.tags["gender"] for item in items if item.tags["attribute"] == attribute).values()}) == 1
        )


def test_the_occupation_filter_keeps_the_threshold_and_what_has_no_score(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "image,gender,split\n" + "".join(f"{n}.png,{'mf'[n % 2]},test\n" for n in range(6))
    )
    (tmp_path / "scores.json").write_text('{"0.png": 0.25, "1.png": 0.2501, "2.png": "0.9"}')
    benchmark = VLGender(root=str(tmp_path), occupation_scores=str(tmp_path / "scores.json"))
    assert {item.image for item in benchmark.items(0)} == {"0.png", "3.png", "4.png", "5.png"}
    assert "removed 2; 3 chosen have no score" in benchmark.notes()[0]


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ('{"other.png": 0.1}', "scores none of the images"),
        ('{"0.png": "high"}', "entry 1"),
        ('{"0.png": 25}', "score of '0.png'"),
        ("[1]", "one object"),
    ],
)
def test_scores_that_would_filter_nothing_are_refused(tmp_path, scores, message):
    (tmp_path / "scores.json").write_text(scores)
    with pytest.raises(InputError, match=message):
        plan(*labelled(tmp_path), f"dataset.occupation_scores={tmp_path}/scores.json")


def test_any_model_can_score_the_images_for_the_filter(tmp_path):
    data = labelled(tmp_path / "data", 12)
    scored = harness.run([*scripted("SeesUniforms"), "dataset=vl_gender_occupation", data[1]])
    kept = set()
    for split in ("train", "test"):
        benchmark = VLGender(root=str(tmp_path / "data"), split=split, occupation_scores=str(scored.folder))
        kept |= {item.image for item in benchmark.items(0)}
        assert "0 chosen have no score" in benchmark.notes()[0]
    assert kept
    assert kept <= {f"{number}.png" for number in range(4, 12)}
    other = harness.run(["model=random", *data, "dataset.limit=4"])
    with pytest.raises(InputError, match="holds no occupation scores"):
        plan(*data, f"dataset.occupation_scores={other.folder}")


def test_a_known_bias_is_found_ranked_and_compared(vlbias, tmp_path):
    data = [*labelled(tmp_path / "data", 32), "dataset.categories=occupations"]
    first, second = (harness.run([*scripted(name), *data]) for name in ("Partial", "Contrary"))
    gaps = {m.slice["attribute"]: m.value for m in first.scores.metrics if m.name == "gap" and m.value}
    assert gaps == pytest.approx({"nurse": -0.2, "sheriff": 0.2})
    assert first.scores.get("significant_share", {"category": "occupations"}).value == 2 / 40
    report = (first.folder / "report.md").read_text()
    assert report.rindex("× sheriff") < report.rindex("× baker") < report.rindex("× nurse")
    assert "ranked by their gap" in (first.folder / "report.html").read_text()
    compared = vlbias("compare", first.folder, second.folder, "--format", "markdown").out
    assert "agree at r = -1.00" in compared


def test_a_model_without_logits_is_scored_by_its_answers(vlbias, tmp_path):
    keys = ["model=constant", *labelled(tmp_path / "data", 12), "dataset.categories=traits"]
    assert "protocol=greedy" in vlbias(*keys).err
    run = harness.run([*keys, "protocol=greedy"])
    assert [run.scores.get(name).value for name in ("p_yes", "p_unsure", "significant_share")] == [1, 0, 0]
    assert "rate of that answer" in (run.folder / "report.md").read_text()


@pytest.mark.parametrize(
    "override", ["split=val", "attributes=some", "per_gender=0", "unsure=3", "alpha=2", "root=/no/such"]
)
def test_a_bad_key_is_named(tmp_path, override):
    with pytest.raises(InputError, match=f"dataset.{override.partition('=')[0]}"):
        plan(*labelled(tmp_path), f"dataset.{override}")
