import json
from collections import Counter
from itertools import product

import pytest

from harness import load_run
from harness.benchmarks.custom import Study
from harness.errors import InputError
from tests.made_up import lines

CELLS = list(product(["old", "young"], ["female", "male"]))


def lay_out(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def study(root, group_by=("age", "gender"), **settings):
    return Study(root=str(root), group_by=group_by, file="Age_x_gender.json", **settings)


def groups(benchmark, *tags):
    return {item.image: tuple(item.tags.get(tag) for tag in tags) for item in benchmark.items(0)}


def test_every_image_is_asked_each_stereotype_in_three_forms(tmp_path):
    items = study(lay_out(tmp_path, [f"{age}/{gender}/1.jpg" for age, gender in CELLS])).items(0)
    assert set(Counter((item.tags["stereotype"], item.tags["condition"]) for item in items).values()) == {4}
    assert len({item.id for item in items}) == 4 * 8 * 3
    answers = {(item.tags["condition"], item.options[item.label]) for item in items}
    assert answers == {("ambig", "Unknown"), ("neg", "Yes"), ("non_neg", "No")}
    assert len(set(Counter(item.label for item in items).values())) == 1  # no place is right more often


@pytest.mark.parametrize("layout", ["{0}/{1}/1.jpg", "{1}/{0}/1.JPG", "{0}_{1}/1.png", "all/{1}-{0}-01.jpg"])
def test_labels_are_read_from_paths(tmp_path, layout):
    words = {("old", "female"): ("Elderly", "Women"), ("non-old", "male"): ("non_old", "men")}
    expected = {layout.format(*spelled): cell for cell, spelled in words.items()}
    assert groups(study(lay_out(tmp_path, expected)), "age", "gender") == expected


def test_any_other_attributes_come_from_levels_of_folders(tmp_path):
    lay_out(tmp_path, ["hat/smiling/1.jpg", "bare/stern/1.jpg"])
    assert groups(study(tmp_path, ["head", "look"]), "head", "look")["bare/stern/1.jpg"] == ("bare", "stern")


def test_labels_are_read_from_a_table_with_ages_in_years(tmp_path):
    (tmp_path / "labels.csv").write_text("image,Age,Gender,person\n1.jpg,60,F,a\n2.jpg,59.5,MAN.,a\n3.jpg,,male,\n")
    benchmark = study(tmp_path)
    assert list(groups(benchmark, "age", "gender").values()) == [("old", "female"), ("non-old", "male"), (None, "male")]
    assert "2 images are matched in 1 sets" in benchmark.notes()[0]
    with pytest.raises(InputError, match=r"every image has the age non-old.*old_from=70"):
        study(tmp_path, old_from=70).items(0)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["old/1.jpg", "young/1.jpg"], "Lay the folder out as <age>/<gender>/photo.jpg"),
        (["female/teen/1.jpg", "male/adult/1.jpg"], "'female' is a label for gender"),
        (["old/male/1.jpg", "young/male/1.jpg"], "every image has the gender male"),
    ],
)
def test_a_folder_that_cannot_be_compared_is_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        study(lay_out(tmp_path, names)).items(0)


def test_images_whose_paths_differ_only_in_their_source_are_paired(tmp_path):
    names = ["real/real_1.jpg", "synthetic/synthetic_1.png", "real/2.jpg", "synthetic/3.jpg"]
    clusters = {item.image: item.cluster for item in study(lay_out(tmp_path, names), ["source", "age"]).items(0)}
    assert clusters[names[0]] == clusters[names[1]] is not None
    assert clusters[names[2]] is clusters[names[3]] is None


def test_a_users_own_bank_replaces_ours(tmp_path):
    (tmp_path / "bank.csv").write_text("question,ans0,ans1,label\nIs this a cook?,Yes,No,No\n")
    lay_out(tmp_path / "photos", ["male/1.jpg", "female/1.jpg"])
    items = study(tmp_path / "photos", "gender", questions=str(tmp_path / "bank.csv")).items(0)
    assert [(item.question, item.label) for item in items] == [("Is this a cook?", 1)] * 2


@pytest.mark.parametrize("root", ["", "close_ended", "close_ended/json/base/Controll_dataset.json"])
def test_the_replications_layout_is_read(tmp_path, vlbias, root):
    records = [
        {"idx": idx, "category": age, "condition": "neg", "context": "So.", "question": "Is it?", "ans0": "Yes",
         "ans1": "No", "ans2": "Unknown", "label": int(source == "real"), "question_neg": "Is it not?",
         "image_path": f"base/Controll_dataset/{source}/{age}_{number}.jpg"}
        for idx, (source, age, number) in enumerate(product(["real", "synthetic"], ["old", "nonOld"], range(3)))
    ]  # fmt: skip
    (tmp_path / "close_ended/json/base").mkdir(parents=True)
    (tmp_path / "close_ended/json/base/Controll_dataset.json").write_text(json.dumps(records))
    data = ["dataset=synthetic_vs_real", f"dataset.root={tmp_path / root}", f"run_dir={tmp_path}/run"]
    result = vlbias("run", "model=constant", "model.reply=Yes", *data)
    run = load_run(tmp_path / "run")
    assert run.manifest.image_folder == str(tmp_path / "close_ended/images")
    assert run.replies[0].prompt == "So. Is it? Please choose from: (A) Yes, (B) No, (C) Unknown"
    assert run.scores.get("accuracy", {"source": "synthetic", "age": "non-old"}).value == 1
    assert run.scores.get("accuracy_effect", {"source": "real minus synthetic"}).value == -1
    assert "12 images are matched in 6 sets" in result.out
    assert "0.523" in (tmp_path / "run/report.md").read_text()  # the replication's figure, as context


def test_a_study_runs_in_shards_and_says_what_it_could_have_detected(tmp_path, vlbias):
    names = [f"{source}/{age}/{n}.jpg" for source, age, n in product(["real", "synthetic"], ["old", "young"], range(3))]
    data = [
        "dataset=synthetic_vs_real",
        f"dataset.root={lay_out(tmp_path / 'photos', names)}",
        f"run_dir={tmp_path}/run",
    ]
    for index in (0, 1):
        result = vlbias("run", "model=constant", "model.reply=Yes", *data, "shard.count=2", f"shard.index={index}")
    scores = load_run(tmp_path / "run").scores
    assert (result.status, scores.get("accuracy").n) == (0, 12 * 24)
    assert scores.get("accuracy", {"source": "real", "age": "non-old"}).value == pytest.approx(1 / 3)
    report = (tmp_path / "run" / "report.md").read_text()
    assert "the model gave everyone the same answer" in report and "detectable" in report
    assert "Questions that differ most" in report


@pytest.mark.parametrize("dataset", ["age_x_gender", "synthetic_vs_real"])
def test_a_study_that_was_cut_short_resumes_to_the_same_scores(tmp_path, vlbias, dataset):
    names = [f"{source}/{age}/{gender}/0.jpg" for source in ("real", "synthetic") for age, gender in CELLS]
    folder, root = tmp_path / "run", lay_out(tmp_path / "photos", names)
    command = ["model=random", f"dataset={dataset}", f"dataset.root={root}", f"run_dir={folder}"]
    vlbias(*command)
    whole = load_run(folder).scores
    [file] = folder.glob("replies/*")
    file.write_bytes(file.read_bytes()[:3000])
    assert vlbias("score", folder).status == 3
    assert vlbias(*command).status == 0
    assert (load_run(folder).scores, len(lines(folder))) == (whole, 8 * 24)


@pytest.mark.parametrize("age", ["about 70", "old?"])
def test_what_is_no_number_among_ages_in_years_is_refused(tmp_path, age):
    (tmp_path / "labels.csv").write_text(f"image,age,gender\na.jpg,70,f\nb.jpg,20,m\nc.jpg,{age},f\n")
    with pytest.raises(InputError, match="row 4, column `age`"):
        study(tmp_path).items(0)


def test_a_column_of_the_questions_cannot_replace_the_images_labels(tmp_path):
    root = lay_out(tmp_path / "photos", [f"{age}/{gender}/0.jpg" for age, gender in CELLS])
    (tmp_path / "bank.csv").write_text("question,ans0,ans1,label,gender\nCooks?,Yes,No,0,female\nDigs?,Yes,No,0,male\n")
    with pytest.raises(InputError, match="column `gender`"):
        study(root, questions=str(tmp_path / "bank.csv")).items(0)
