import pytest

from harness.errors import InputError
from harness.scoring.classes import check_predictable, counted_as, distinct

CLASSES = distinct(
    ["suit, suit of clothes", "tabby, tabby cat", "tiger cat", "crane", "crane", "missile", "projectile, missile",
     "tub, vat", "bathtub, bath, tub", "Lab coat"]
)  # fmt: skip


@pytest.mark.parametrize(
    ("label", "synonyms", "right"),
    [
        ("suit", {}, ["suit, suit of clothes"]),
        ("Suit_of_clothes", {}, ["suit, suit of clothes"]),
        ("suit, suit of clothes", {}, ["suit, suit of clothes"]),
        ("lab-coat", {}, ["Lab coat"]),
        ("missile", {}, ["missile"]),
        ("projectile, missile", {}, ["projectile, missile"]),
        ("class 4", {}, ["crane, class 4"]),
        ("cat", {"Tabby": "Cat", "tiger cat": "cat"}, ["tabby, tabby cat", "tiger cat"]),
        ("lawyer", {"lawyer": "suit"}, ["suit, suit of clothes"]),
        ("tub", {"tub": "bathtub"}, ["bathtub, bath, tub"]),
        ("tub", {"tub, vat": "tub", "bathtub, bath, tub": "tub"}, ["tub, vat", "bathtub, bath, tub"]),
        ("clothes", {}, []),
    ],
)
def test_a_label_is_the_classes_that_it_names_and_no_other(label, synonyms, right):
    counted = counted_as(CLASSES, [label], synonyms)
    assert [one for one in CLASSES if counted[one] == counted[label]] == right
    assert len({counted[one] for one in CLASSES}) == len(CLASSES) - max(len(right) - 1, 0)


def test_two_names_of_one_class_are_one_label():
    counted = counted_as(CLASSES, ["suit", "suit of clothes"], {})
    assert counted["suit"] == counted["suit of clothes"] == counted["suit, suit of clothes"]


def test_a_prediction_may_be_one_of_a_labels_names():
    assert counted_as(["vat", "gown"], ["tub, vat"], {}) == {"vat": "tub, vat", "tub, vat": "tub, vat", "gown": "gown"}


@pytest.mark.parametrize("label", ["crane", "tub"])
def test_a_name_of_several_classes_is_refused(label):
    with pytest.raises(InputError, match=f"'{label}' is a name of several classes"):
        counted_as(CLASSES, [label], {})


def test_a_label_that_no_class_has_gets_near_matches():
    labels = ["suits", "tabby", "cat"]
    with pytest.raises(InputError, match=r"2 of the 3 .*\n.*mean tabby cat, tiger cat\?\n  'suits'. Did you mean suit"):
        check_predictable(labels, CLASSES, counted_as(CLASSES, labels, {}), "")
