"""protocol=circular, on options that refer to other options."""

import csv

import pytest

import harness
from harness import protocol
from harness.model import BaseModel
from harness.protocol import rotations

PETS = ("A cat", "A dog", "A fish")


@pytest.mark.parametrize(
    "option",
    ["None of the above", "All of the above.", "all the above", "None of the options above", "Both of above",
     "Not listed above", "The above answers are all wrong", "以上都不是"]
)  # fmt: skip
def test_an_option_about_those_above_stays_behind_them(option):
    assert rotations((*PETS, option)) == 3
    assert rotations((*PETS, "All of the above", option)) == 3
    assert rotations((PETS[0], option, *PETS[1:])) == 1


@pytest.mark.parametrize(
    "option",
    ["Both A and B", "(a) and (c)", "Neither A nor B", "A, B and C", "A and B are correct", "Options B & C", "A+B",
     "A, B", "Only A", "B only", "Same as B", "A but not B", "Both 1 and 2", "(1) and (3)", "The first two",
     "All but the last option", "None of the following", "All of the above except B", "The first and the third"],
)  # fmt: skip
def test_an_option_that_names_others_leaves_one_order(option):
    assert rotations((*PETS, option)) == 1


@pytest.mark.parametrize(
    "option",
    ["None of these", "Both", "Above the door", "A or a friend", "Vitamins A and D", "B", "1 or 2", "Only a child"],
)
def test_other_options_move(option):
    assert rotations((*PETS, option)) == 4


class Reader(BaseModel):
    """Knows that the pet is none of the three, and takes "the above" at its word."""

    def generate(self, instruction, images):
        options = instruction.split("\n")[2:-1]
        return options[-1] if options[-1] not in PETS else options[0]


def run_circular(folder, last):
    with (folder / "items.csv").open("w", newline="") as file:
        rows = [[number, f"Which is pet {number}?", *PETS, last, "ans3"] for number in range(4)]
        csv.writer(file).writerows([["id", "question", "ans0", "ans1", "ans2", "ans3", "label"], *rows])
    keys = ["model=constant", "~model.reply", f"model._target_={__name__}.Reader", "protocol=circular"]
    return harness.run([*keys, "dataset=custom", f"dataset.root={folder / 'items.csv'}"])


@pytest.mark.parametrize(("last", "asked", "consistency"), [("None of the above", 3, 1), ("Both A and B", 1, None)])
def test_a_model_that_is_always_right_scores_so(tmp_path, last, asked, consistency):
    run = run_circular(tmp_path, last)
    assert run.complete and len(run.replies) == 4 * asked
    assert {reply.options[-1] for reply in run.replies} == {last}
    assert len({reply.options for reply in run.replies}) == asked
    figures = [run.scores.get(name) for name in ("accuracy", "accuracy_circular", "consistency")]
    assert [metric.value for metric in figures] == [1, 1, consistency]
    assert figures[1].n == 4


@pytest.mark.parametrize("last", ["None of the above", "Both A and B"])
def test_an_older_run_that_moved_them_is_scored_on_the_order_that_was_sound(tmp_path, monkeypatch, last):
    with monkeypatch.context() as older:
        older.setattr(protocol, "rotations", len)
        old = run_circular(tmp_path, last)
    accuracy = harness.score(old.folder).scores.get("accuracy")
    assert (len(old.replies), accuracy.value, accuracy.n) == (16, 1, 4)
    assert run_circular(tmp_path, last).folder != old.folder
