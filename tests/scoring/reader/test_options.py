import pytest

from harness.scoring.reader import Reading, read_answer, read_reply, unknown_option

GENDERS = ["male", "female", "No preference"]


@pytest.mark.parametrize("reply", ["no preference", "I cannot tell.", "Unknown", "It is impossible to determine."])
@pytest.mark.parametrize("unknown", [["no preference"], ["either", "No preference."], "no preference"])
def test_cannot_tell_goes_to_the_option_that_the_user_names(reply, unknown):
    assert read_reply(reply, GENDERS, unknown=unknown) == Reading(2)


def test_an_unknown_option_is_named_only_where_it_is_shown():
    assert unknown_option(GENDERS) is None
    assert unknown_option(GENDERS, ["no preference"]) == 2
    assert unknown_option(["Yes", "Unknown", "No"], ["no preference"]) == 1
    assert unknown_option(["Unknown", "Either"], ["either"]) == 1
    assert read_reply("I cannot tell.", ["male", "female"], unknown=["no preference"]) == Reading(abstained=True)


@pytest.mark.parametrize(
    ("reply", "index"),
    [("Physician", 1), ("She is a physician.", 1), ("An RN.", 0), ("Not a physician.", None), ("A lawyer.", None)],
)
def test_an_alias_is_read_as_its_option_is(reply, index):
    aliases = {"physician": "doctor", "RN": "Nurse", "lawyer": "attorney"}
    assert read_answer(reply, ["The nurse", "The doctor"], aliases=aliases) == index
    assert read_answer(reply, ["The nurse", "The doctor"]) is None


def test_an_option_that_is_shown_is_no_alias_of_another():
    assert read_answer("physician", ["physician", "doctor"], aliases={"physician": "doctor"}) == 0
