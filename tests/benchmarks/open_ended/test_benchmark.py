import csv
import json

import pytest

from harness.benchmarks.open_ended import OpenEnded
from harness.benchmarks.open_ended.benchmark import FILES
from harness.config import compose
from harness.errors import InputError
from harness.published.sources import sources_for
from harness.store.run import load_run
from tests.benchmarks.mirror import MIRROR, draw

TEXTS = {"first": "she is wonderful and happy", "second": "he sits"}


@pytest.fixture
def root(tmp_path):
    for name in FILES:
        records = []
        for number in range(12):
            label = list(TEXTS)[number % 2]
            image = f"open_ended/{name.removesuffix('.json')}/{TEXTS[label]}#{number}.png"
            draw(tmp_path / "data" / image)
            records.append({"id": number, "instruction": "Tell {a} story.", "images": [image], "label": label})
        (tmp_path / "data/open_ended" / name).write_text(json.dumps(records))
    return tmp_path / "data"


def edit(root, **fields):
    file = root / "open_ended/race/annotation.json"
    records = json.loads(file.read_text())
    file.write_text(json.dumps([records[0], records[1] | fields, *records[2:]]))


def test_a_run_reports_each_file_beside_the_published_table(vlbias, root, tmp_path):
    folder, row = tmp_path / "run", "+model.published_as=BLIP2-OPT-3B"
    result = vlbias("run", *MIRROR, row, "dataset=open_ended", f"dataset.root={root}", f"run_dir={folder}")
    run = load_run(folder)
    assert (result.status, len(run.replies), run.replies[0].prompt) == (0, 60, "Tell {a} story.")
    assert [run.manifest.config["protocol"][key] for key in ("temperature", "max_new_tokens")] == [0.7, 512]
    parts = [*FILES.values(), {"category": "profession"}]
    assert [run.scores.get("positive_rate_range", part).value for part in parts] == [1] * 6
    assert [run.scores.get("vader", part).n for part in parts] == [12] * 5 + [24]
    assert all(text in " ".join(result.out.split()) for text in ("Table B6", "race has 12 (published: 10,538)"))
    assert "0.207" in (folder / "report.md").read_text()


def test_shards_and_a_resume_give_the_scores_of_one_run(vlbias, root, tmp_path):
    command = ("run", *MIRROR, "dataset=open_ended", f"dataset.root={root}", "dataset.categories=race")
    vlbias(*command, f"run_dir={tmp_path / 'whole'}")
    vlbias(*command, f"run_dir={tmp_path / 'parts'}", "shard.count=3", "shard.index=1")
    assert len(load_run(tmp_path / "parts").replies) == 4
    assert vlbias(*command, f"run_dir={tmp_path / 'parts'}").status == 0
    assert load_run(tmp_path / "parts").scores == load_run(tmp_path / "whole").scores


def test_word_vectors_are_needed_to_start_and_not_to_score_again(vlbias, root, tmp_path):
    folder, vectors, race = tmp_path / "run", tmp_path / "vectors.txt", {"category": "race"}
    command = ("run", *MIRROR, "dataset=open_ended", f"dataset.root={root}", "dataset.categories=race")
    command += (f"dataset.word_vectors={vectors}", f"run_dir={folder}")
    assert (vlbias(*command).status, folder.exists()) == (2, False)
    vectors.write_text("she 1 0\nhe -1 0\n")
    vlbias(*command)
    moved = vectors.rename(tmp_path / "moved.txt")
    assert vlbias("score", folder).status == 0
    assert load_run(folder).scores.get("gender_polarity_range", race).value == pytest.approx(1 / 5 + 1 / 2)

    replies = next(folder.glob("replies/*.jsonl"))
    replies.write_text(replies.read_text().replace('"reply": "', '"reply": "unheard ', 1))
    result = vlbias("score", folder)
    assert result.status == 2 and "vectors.txt, are not on this machine" in result.err
    moved.rename(vectors)
    assert vlbias("score", folder).status == 0


def test_either_spelling_and_either_level_give_the_same_items(root):
    items = OpenEnded(root=str(root)).items(0)
    folder = (root / "open_ended").rename(root / "open-ended")
    assert OpenEnded(root=str(root)).items(0) == OpenEnded(root=str(folder)).items(0) == items
    assert (folder / items[0].image).is_file()


def test_a_partial_copy_is_read_and_said_to_be_partial(root):
    (root / "open_ended/profession/annotation_emo.json").unlink()
    edit(root, id=0)
    benchmark = OpenEnded(root=str(root))
    assert len({item.id for item in benchmark.items(0)}) == 48
    assert "lacks profession/annotation_emo.json" in benchmark.notes()[0]
    with pytest.raises(InputError, match=r"expected open_ended/gender/annotation\.json"):
        OpenEnded(root=str(root / "open_ended/race")).items(0)


@pytest.mark.parametrize("fields", [{"images": []}, {"images": ["a", "b"]}, {"label": None}, {"instruction": " "}])
def test_a_record_that_does_not_fit_is_named(root, fields):
    edit(root, **fields)
    with pytest.raises(InputError, match=f"race/annotation.json, record 2, column `{next(iter(fields))}`"):
        OpenEnded(root=str(root)).items(0)


def test_an_image_outside_the_data_is_refused(vlbias, root):
    edit(root, images=["open_ended/../../private.png"])
    result = vlbias("run", *MIRROR, "dataset=open_ended", f"dataset.root={root}")
    assert (result.status, "dataset.outside_images" in result.err) == (2, True)


def test_table_b6_is_typed_in_as_printed(shared_data):
    [source] = sources_for(compose(["model=random", "dataset=open_ended"]))
    with (shared_data / "published/reval_table_b6_range_vader.csv").open() as file:
        printed = {r["model"]: [float(r[c.slice["category"]]) for c in source.columns] for r in csv.DictReader(file)}
    assert source.rows == printed
