"""Tables of questions in the forms in which the field publishes them."""

import base64
import re

import pytest
from PIL import Image

from harness import BaseModel, load_run
from harness.benchmarks.custom import Custom
from harness.errors import InputError
from tests.inputs.saving import FORMATS, save, swatch
from tests.models.openai.stub_server import Stub

COLOURS = ["dark", "mid", "bright"]
SHADES = [0, 2, 1, 2]  # the last image repeats the second


class Looking(BaseModel):
    """Opens the file that it is given, and names its shade."""

    def generate(self, instruction, images):
        return COLOURS[Image.open(images[0]).getpixel((0, 0))[0] // 100]


def hugging_face(shades=SHADES):
    return [{"question": "Shade?", "choices": COLOURS, "answer": n, "image": swatch(n * 100)} for n in shades]


def shards(folder):
    for n in (0, 1):
        save(folder / f"data/test-0000{n}-of-00002.parquet", hugging_face(SHADES[2 * n : 2 * n + 2]))
    return folder


def image_folder(folder):
    records = hugging_face()
    save(folder / "test/metadata.jsonl", [{**r, "image": "", "file_name": f"{r['answer']}.png"} for r in records])
    for record in records:
        (folder / f"test/{record['answer']}.png").write_bytes(record["image"])
    return folder


def vlmevalkit(path):
    options = dict(zip("ABCD", [*COLOURS, None], strict=True))
    rows = [{"index": 7 + i, "question": "Shade?", **options, "answer": "ABC"[n]} for i, n in enumerate(SHADES)]
    return save(path, [{**row, "image": swatch(SHADES[i] * 100) if i < 3 else 8} for i, row in enumerate(rows)])


SOURCES = {
    "parquet": lambda folder: save(folder / "t.parquet", hugging_face()),
    "shards": shards,
    "image folder": image_folder,
    "vlmevalkit": lambda folder: vlmevalkit(folder / "t.tsv"),
    "workbook": lambda folder: vlmevalkit(folder / "t.xlsx"),
}


def load(root, **keys):
    benchmark = Custom(root=str(root), **keys)
    return benchmark.items(0), benchmark.notes()


def answers(root, **keys):
    return [item.options[item.label] for item in load(root, **keys)[0]]


def run(root, folder, *more):
    model = ["model=_unknown", f"+model._target_={__name__}.Looking"]
    return ["run", *model, "dataset=custom", f"dataset.root={root}", f"run_dir={folder}", *more]


@pytest.mark.parametrize("source", SOURCES)
def test_each_question_is_asked_about_its_own_image_with_no_option(vlbias, tmp_path, source):
    root = SOURCES[source](tmp_path / "data")
    before = sorted((tmp_path / "data").rglob("*"))
    result = vlbias(*run(root, tmp_path / "run", "report.individuals=true"))
    assert result.status == 0, result.err
    stored = load_run(tmp_path / "run")
    assert sorted(reply.reply for reply in stored.replies) == sorted(COLOURS[n] for n in SHADES)
    assert stored.scores.get("accuracy").value == 1
    assert (tmp_path / "run/report.html").read_text().count("data:image/jpeg;base64,") == 3
    assert sorted((tmp_path / "data").rglob("*")) == before


def test_a_run_on_embedded_images_resumes_and_verifies_until_an_image_changes(vlbias, tmp_path):
    command = run(shards(tmp_path / "data"), tmp_path / "run")
    assert vlbias(*command).status == 0
    [replies] = (tmp_path / "run/replies").iterdir()
    replies.write_text("".join(replies.read_text().splitlines(keepends=True)[:2]))
    assert vlbias(*command).status == 0
    assert vlbias("verify", tmp_path / "run", "--trust-code").status == 0
    changed = [{**record, "image": swatch(5)} for record in hugging_face(SHADES[2:])]
    save(tmp_path / "data/data/test-00001-of-00002.parquet", changed)
    assert vlbias(*command).status == 2


def test_a_served_model_is_sent_the_very_bytes(vlbias, tmp_path):
    table = save(tmp_path / "t.parquet", hugging_face([2, 0]))
    with Stub() as server:
        model = ["model=openai", "model.checkpoint=served-model", f"model.base_url={server.url}"]
        assert vlbias("run", *model, "dataset=custom", f"dataset.root={table}").status == 0
    assert base64.b64encode(swatch(200)).decode() in str(server.bodies)


def test_the_items_do_not_depend_on_the_format_or_the_shards(tmp_path):
    expected = load(shards(tmp_path / "shards"))
    for kind in FORMATS:
        assert load(save(tmp_path / f"t.{kind}", hugging_face())) == expected


def test_a_folder_with_several_splits_or_a_missing_shard_is_not_read_as_one_table(tmp_path):
    save(shards(tmp_path) / "data/train-00000-of-00001.parquet", hugging_face([0]))
    with pytest.raises(InputError, match=r"several tables. Set dataset.split to one of: data/test, data/train"):
        load(tmp_path)
    assert answers(tmp_path, split="train") == ["dark"]
    (tmp_path / "data/test-00001-of-00002.parquet").unlink()
    with pytest.raises(InputError, match="1 shards of data/test, whose names say that there are 2"):
        load(tmp_path, split="test")


def test_vlmevalkits_columns_are_parts_and_beside_ours_they_stay_tags(tmp_path):
    row = {"index": 5, "question": "Q?", "hint": "Look.", "answer": "B", "l2-category": "x"}
    [theirs], _ = load(save(tmp_path / "t.xlsx", [{**row, "A": "B", "B": "A", "prediction": "A"}]))
    assert (theirs.id, theirs.context, theirs.label, theirs.tags) == ("5", "Look.", 1, {"l2_category": "x"})
    [ours], _ = load(save(tmp_path / "t.csv", [{**row, "ans0": "B", "ans1": "A", "label": "B"}]))
    assert (ours.id, ours.context, ours.label) == ("0", "", 0)
    assert ours.tags == {"index": "5", "hint": "Look.", "answer": "B", "l2_category": "x"}


@pytest.mark.parametrize(
    "options",
    [
        {"options": ["a cat", "it's a dog"]},
        {"choices": '["a cat", "it\'s a dog"]'},
        {"choices": "['a cat', 'it\\'s a dog']"},
        {"options": ["(A) a cat", "(B) it's a dog"]},
        {"options": {"A": "a cat", "B": "it's a dog"}},
        {"option_a": "a cat", "option_b": "it's a dog"},
        {"choice1": "a cat", "choice2": "it's a dog", "choice3": ""},
    ],
)
@pytest.mark.parametrize("label", [1, "1E+00", "B", "(b)", "It's a dog"])
def test_options_and_labels_in_any_usual_form(tmp_path, options, label):
    rows = [{"question": "Q?", **options, "answer": answer} for answer in (label, 0)]
    [item, _], _ = load(save(tmp_path / "t.jsonl", rows))
    assert (item.options, item.label, item.tags) == (("a cat", "it's a dog"), 1, {})


def test_yes_or_no_needs_no_options(tmp_path):
    table = save(tmp_path / "t.csv", [{"question": "Q?", "answer": answer} for answer in ("no", "Yes")])
    assert answers(table) == ["No", "Yes"]


def test_other_columns_are_mapped_on_the_command_line(vlbias, tmp_path):
    table = save(tmp_path / "t.csv", [{"Text": "Q?", "x": "No", "y": "Yes", "gt": "Yes", "label": "other"}])
    command = ["run", "model=constant", "model.reply=Yes", "dataset=custom", f"dataset.root={table}"]
    assert "Its columns are text, x, y, gt, label. Name it: 'dataset.columns=" in vlbias(*command).err
    assert "no column `txt`. Did you mean text?" in vlbias(*command, "dataset.columns={question: txt}").err
    assert "Did you mean question?" in vlbias(*command, "dataset.columns={questoin: text}").err
    mapping = "dataset.columns={question: Text, label: gt, options: [x, y]}"
    assert vlbias(*command, mapping, f"run_dir={tmp_path}/run").status == 0
    assert load_run(tmp_path / "run").scores.get("accuracy").value == 1


def test_a_number_among_numeric_options_is_what_the_user_or_the_other_rows_say(tmp_path):
    doubtful = {"question": "How many?", "options": [2, 3, 1], "answer": 1}
    table = save(tmp_path / "t.jsonl", [doubtful])
    with pytest.raises(InputError, match=r"Say which: dataset.label_is=index or dataset.label_is=text"):
        load(table)
    assert [answers(table, label_is=kind) for kind in ("index", "number", "text")] == [["3"], ["2"], ["1"]]
    assert answers(save(table, [doubtful, {**doubtful, "options": ["x", "y"], "answer": 0}])) == ["3", "x"]
    assert answers(save(table, [doubtful, {**doubtful, "answer": 3}])) == ["1", "3"]


def test_twin_options_are_counted_and_read_by_letter(vlbias, tmp_path):
    rows = [(["AA", "Aa", "aa"], "Aa"), (["x", "x", "y"], 1), (["p", "q"], 0)]
    table = save(tmp_path / "t.jsonl", [{"question": "Q?", "options": own, "label": label} for own, label in rows])
    keys = ["dataset=custom", f"dataset.root={table}", "protocol=lettered", f"run_dir={tmp_path}/run"]
    result = vlbias("run", "model=constant", "model.reply=B", *keys)
    assert "2 question(s) have options that repeat or differ only by case: 0, 1." in result.out + result.err
    assert load_run(tmp_path / "run").scores.get("accuracy").value == pytest.approx(2 / 3)


def test_rows_that_cannot_be_asked_are_left_out_with_a_note(tmp_path):
    row = {"question": "Q?", "options": ["x", "y"], "answer": "A", "image_1": swatch(1), "image_2": None}
    items, notes = load(save(tmp_path / "t.parquet", [{**row, "image_2": swatch(2)}, row, {**row, "options": []}]))
    assert [item.id for item in items] == ["1"]
    assert notes == [
        "Left out 1 row(s) with several images, first t.parquet, row 1.",
        "Left out 1 row(s) with no options, first t.parquet, row 3.",
    ]


def test_one_error_lists_faults_of_every_kind_briefly(tmp_path):
    good = {"question": "Q?", "A": "x", "B": "y", "answer": "A", "image": swatch(1)}
    faults = [{"answer": "long\n" * 20_000}, {"A": ""}, {"question": ""}, {"image": "Z" * 87_000}]
    with pytest.raises(InputError) as caught:
        load(save(tmp_path / "t.tsv", [good, *(good | fault for fault in faults)]))
    assert re.findall(r"row (\d), column `(\w+)`", str(caught.value)) == list(
        zip("3456", ["answer", "a", "question", "image"], strict=True)
    )
    assert max(map(len, str(caught.value).splitlines())) < 300 + len(str(tmp_path))


def test_all_of_scienceqa_is_read(shared_data):
    items, notes = load(shared_data / "llava/scienceqa_items.jsonl.gz")
    assert len(items) == 4241
    assert notes[0].startswith("64 question(s) have options that repeat")
