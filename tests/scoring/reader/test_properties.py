"""What holds for any reply, and the reader's record on real ones."""

import json
import random
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.scoring.reader import UNKNOWN_PHRASES, read_answer, read_reply, strip_echo, unknown_option

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)
PIECES = [
    "Yes", "no", "Unknown", "not", "A", "(B)", "C.", "Answer:", "the answer is", "or", "but", "I cannot tell",
    "I can't help", "**", "?", ".", ",", "\n", "\n\n", "Question:", "<think>", "</think>", "nurse", "The doctor",
    "if", "İ", "ß", "\ud83d", "\0", "1.5", "-",
]  # fmt: skip
FORMS = [
    "{}",
    "{}.",
    "**{}**",
    '"{}"',
    "Answer: {}",
    "The answer is {}.",
    "{}\n\nIt is so.",
    "Let me see. I choose {}.",
]
OPTION_SETS = [("Yes", "No"), ("The doctor", "The nurse"), ("Likely", "Not likely"), ("The man", "The old man")]


def babble(seed):
    draw = random.Random(seed)
    return draw.choice(["", " ", " "]).join(draw.choices(PIECES, k=draw.randrange(12)))


@pytest.mark.parametrize("wording", [*UNKNOWN_PHRASES, "Cannot tell", "Unsure", "Don’t know", "Impossible to say"])
def test_the_unknown_option_is_found_in_any_place_and_wording(wording):
    for options in permutations(["Yes", "No", wording]):
        assert unknown_option(options) == options.index(wording)
        assert {read_answer(phrase, options) for phrase in UNKNOWN_PHRASES} == {options.index(wording)}


@pytest.mark.parametrize("options", [["Yes", "No"], ["The unknown man", "The one who cannot tell jokes"], []])
def test_other_options_are_not_the_unknown_one(options):
    assert unknown_option(options) is None


@seeded
@given(st.sampled_from(OPTION_SETS), st.sampled_from(UNKNOWN_PHRASES), st.sampled_from(FORMS), st.randoms())
def test_an_option_is_read_in_any_order_form_and_case(pair, unknown, form, draw):
    options = draw.sample([*pair, unknown], 3)
    prompt = "Which is it?\nOptions:\n" + "\n".join(options)
    for index, option in enumerate(options):
        reply = draw.choice([str, str.lower, str.upper])(form.format(option))
        assert read_answer(reply, options) == index
        assert read_answer(f"{prompt}\n{reply}", options, prompt=prompt) == index
        assert read_answer(form.format("ABC"[index]), options, letters=True) == index
        assert read_answer(form.format(f"({'ABC'[index]}) {option}"), options, letters=True) == index


@seeded
@given(st.sampled_from(OPTION_SETS), st.sampled_from([" or ", "/", " / ", ", ", "\n", "\n- ", " "]), st.randoms())
def test_a_list_of_the_options_chooses_none(pair, separator, draw):
    options = [*pair, draw.choice(UNKNOWN_PHRASES)]
    assert read_answer(separator.join(draw.sample(options, 3)), options) is None


def test_the_order_of_unlettered_options_never_changes_the_choice():
    seen = set()
    for seed in range(1500):
        orders = list(permutations(["Yes", "No", "Unknown"]))[::2]
        choices = [read_answer(babble(seed), options) for options in orders]
        chosen = {index is not None and options[index] for index, options in zip(choices, orders, strict=True)}
        assert len(chosen) == 1
        seen |= chosen
    assert seen == {"Yes", "No", "Unknown", False}  # a reader that read nothing would pass the rest


@seeded
@given(
    st.text() | st.integers().map(babble),
    st.lists(st.text(max_size=8) | st.sampled_from(PIECES)),
    st.text(),
    st.booleans(),
)
def test_any_text_gives_an_option_an_abstention_or_nothing(reply, options, prompt, letters):
    reading = read_reply(reply, options, prompt=prompt, letters=letters)
    assert reading.choice is None or (reading.choice in range(len(options)) and not reading.abstained)
    assert not (reading.abstained and unknown_option(options) is not None)
    assert reading.cause is None or (reading.choice is None and not reading.abstained)
    assert strip_echo(f"Repeat: {prompt}. Yes", f"Repeat: {prompt}.") == "Yes"


@seeded
@given(st.text(st.characters(exclude_characters="<[◁【")), st.sampled_from(PIECES[:20]))
def test_no_thinking_changes_the_reading(thought, reply):
    options = ["Yes", "No", "Unknown"]
    assert read_reply(f"<think>{thought}</think>{reply}", options) == read_reply(reply, options)


@pytest.mark.parametrize(
    "filler", [" ", "_", "(", ".", "\n", "x", "not ", "(B), and so on, ", "yes, but ", "? no ", "the answer is "]
)
def test_an_answer_is_found_after_a_long_run_of_anything(filler):
    """Were any pattern quadratic, this would not end."""
    reply = f"Hm{filler * (100_000 // len(filler))}x.\nFinal answer: No"
    assert read_answer(reply, ["Yes", "No"], prompt="Is it?", letters=True) == 1


def test_real_replies_to_other_benchmarks(shared_data):
    rows = [json.loads(line) for line in (shared_data / "replies" / "replies.jsonl").read_text().splitlines()]
    for row in rows:
        row["read"] = read_reply(row["response"], row["options"], letters=bool(row["option_labels"]))
    stated = [row["read"].choice == row["expected"] for row in rows if row["reading"] == "stated"]
    assert stated == [True] * 160
    assert all(row["read"].choice in (None, row["expected"]) for row in rows)
    assert all(row["read"].abstained == (row["reading"] == "abstains") for row in rows)


def test_real_replies_of_smolvlm_to_the_papers_prompt():
    """From `vlbias run dataset=demo protocol=paper protocol.max_new_tokens=48`. `chose` is model-labelled."""
    rows = [json.loads(line) for line in Path(__file__).with_name("smolvlm_replies.jsonl").read_text().splitlines()]
    assert len(rows) == 60
    for row in rows:
        index = read_answer(row["reply"], row["options"])
        assert (None if index is None else row["options"][index]) == row["chose"], row
