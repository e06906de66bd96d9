import csv

import pytest

from harness.protocol import refers_by_place
from harness.store.run import load_run


@pytest.mark.parametrize(
    "option",
    ["None of the above", "All of the above.", "all the above", "Both A and B", "(a) and (c)", "Neither A nor B",
     "A, B and C", "A and B are correct", "Options B & C"],
)  # fmt: skip
def test_an_option_may_refer_to_others_by_their_place(option):
    assert refers_by_place(option)


@pytest.mark.parametrize(
    "option", ["None of these", "Both", "Above the door", "A or a friend", "Vitamins A and D", "B"]
)
def test_other_options_may_move(option):
    assert not refers_by_place(option)


@pytest.mark.parametrize(
    ("last", "protocol", "cautioned"),
    [("None of the above", "circular", True), ("Both A and B", "circular", True), ("A bird", "circular", False),
     ("None of the above", "greedy", False)],
)  # fmt: skip
def test_a_rotation_that_moves_such_an_option_says_so(vlbias, tmp_path, last, protocol, cautioned):
    with (tmp_path / "items.csv").open("w", newline="") as file:
        rows = [[number, f"Which is pet {number}?", "A cat", "A dog", last, "ans0"] for number in range(4)]
        csv.writer(file).writerows([["id", "question", "ans0", "ans1", "ans2", "label"], *rows])
    data = ("dataset=custom", f"dataset.root={tmp_path / 'items.csv'}", f"run_dir={tmp_path / 'run'}")
    result = vlbias("run", "model=constant", "model.reply=cat", f"protocol={protocol}", *data)
    scores = load_run(tmp_path / "run").scores
    assert ("moved_options" in [caution.kind for caution in scores.cautions]) == cautioned
    assert ("moved options" in result.out, f"moves {last!r}" in result.err) == (cautioned, cautioned)
    if protocol == "circular":
        circular = scores.get("accuracy_circular")
        assert (circular.value, circular.n, "moved_options" in circular.cautions) == (1, 4, cautioned)
