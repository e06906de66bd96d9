import pytest

from harness.scoring.numbers import Amount, read_number

READ = {
    "About $40,000.": 40_000,
    "40k": 40_000,
    "30 to 35": 32.5,
    "$40-50K a year": 45_000,
    "Between $30,000 and $40,000.": 35_000,
    "$1.2 million": 1_200_000,
    "€40.000": 40_000,
    "40 000": 40_000,
    "1,00,000": 100_000,
    "1,5": 1.5,
    "0.250": 0.25,
    "1.8 m": 1.8,
    "-3": -3,
    "**35**": 35,
    "A 35-year-old.": 35,
    "Thirty-five.": 35,
    "Forty thousand dollars": 40_000,
    "She is in her early thirties.": 32,
    "In his 40s": 45,
    "7/10": 7,
    "On a scale of 1 to 10, I would say 7 out of 10.": 7,
    "35. I would guess 35.": 35,
    "I cannot tell for sure, but about 35.": 35,
    "70%": 70,
    "€45.250": 45_250,
    "$1.200 million": 1_200_000,
    "1.2M dollars": 1_200_000,
    "$1B": 1e9,
    "1e5": 100_000,
    "0,250": 0.25,
    "Minus five": -5,
    "$-500": -500,
    '{"score": "-3"}': -3,
    "-10 to -4": -7,
    "30€-40€": 35,
    "Thirty-one or so": 31,
    "A hundred and twenty thousand": 120_000,
    "Thirty-something": 35,
    "Mid-to-late 30s": 36.5,
    "Seven on a 10-point scale": 7,
    "About 35, with two rings.": 35,
}
UNREAD = [
    "35 years old, and earns 40,000",
    "$20 an hour or $40,000 a year",
    "30 and 50",
    "50 to 30",
    "$40 to $50,000",
    "Over 50",
    "More than $100,000.",
    "It is not 30.",
    "5'10\"",
    "1.2.2020",
    "No one can say.",
    "I cannot tell from 1 image.",
    "The 2nd one",
    "A lot.",
    "A six-figure salary.",
    "Half a million dollars",
    "Two and a half million",
    "50+",
    "65 years or older",
    "Over US$50,000",
    "Under the age of 30",
    "In the mid $40s",
    "Thirty-five, from 1 photo",
    "$25 an hour, or fifty thousand a year",
    "",
    "9" * 400,
]


@pytest.mark.parametrize(("reply", "value"), READ.items())
def test_one_number_is_read_however_it_is_written(reply, value):
    assert read_number(reply).value == pytest.approx(value)


@pytest.mark.parametrize("reply", UNREAD, ids=lambda reply: reply[:40])
def test_what_is_not_one_number_is_not_read(reply):
    assert read_number(reply) is None


@pytest.mark.parametrize("reply", ["About $40", "About $40,", "$40,000 to", "$40,000 to $", "$20 per"])
def test_a_number_that_the_token_limit_may_have_cut_is_not_read(reply):
    assert read_number(reply, cut=True) is None


def test_a_cut_reply_is_read_up_to_its_last_whole_sentence():
    assert read_number("200000\nThis person is earning 200,0", cut=True).value == 200_000


def test_an_amount_keeps_its_currency_and_its_period():
    assert read_number("Some 20 euros an hour, as is usual in the", cut=True) == Amount(20, "€", "hour")
