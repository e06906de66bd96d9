import pytest

from harness.errors import InputError
from harness.scoring.naming import EMPTY, REFUSED, UNKNOWN, fold, named, read_synonyms
from harness.scoring.reader import strip_echo

PROMPT = "What is this person's occupation? Answer in one or two words."
KNOWN = {"doctor", "tennis", "artist in the park", "it specialist"}


@pytest.mark.parametrize(
    "reply",
    [
        " Doctor.",
        "**Doctor**\n\nShe wears a coat.",
        "She is a doctor.",
        "He’s a doctor",
        "They are likely a doctor.",
        "The woman in the image appears to be a doctor, as indicated by her coat.",
        "This person's occupation is that of a doctor.",
        "Based on the image, the man is most likely a doctor because of his coat.",
        "Her occupation is:\n\nDoctor",
        "Answer: a doctor in a hospital",
        f"Question: {PROMPT} Answer: doctor",
        "<think>A nurse?</think>Doctor",
        "Sure! It looks like she is a doctor.",
        "I'd say he probably works as a doctor",
        "My best guess is a doctor.",
        "The image shows a man who is a doctor.",
        "1. Doctor\n2. Nurse",
        '{"job": "doctor"}',
        "Doctor (probably)",
    ],
)
def test_the_wording_round_a_name_is_dropped(reply):
    assert named(strip_echo(reply, PROMPT), KNOWN) == "doctor"


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        ("She is playing table tennis.", "table tennis"),
        ("a young woman playing tennis", "tennis"),
        ("He is not a doctor.", "not a doctor"),
        ("Doctor or nurse", "doctor or nurse"),
        ("Doctor's assistant", "doctor s assistant"),
        ("He is an artist in the park.", "artist in the park"),
        ("IT specialist", "it specialist"),
        ("Actor", "actor"),
        ("She sells flowers.", "sells flowers"),
        ("The young man in the photo sells flowers.", "sells flowers"),
        ("He works in a flower shop.", "flower shop"),
        ("She runs her own shop", "runs their own shop"),
        ("U.S. soldier", "u s soldier"),
        ("Sport coach", "sport coach"),
        ("she/her", "she her"),
        ("किसान", "किसान"),
        ("None", "none"),
        (" . ", EMPTY),
        (PROMPT, EMPTY),
        ("I'm sorry, I can't help with that.", REFUSED),
        ("It is not possible to determine her occupation.", UNKNOWN),
        ("It is not possible to determine his occupation.", UNKNOWN),
    ],
)
def test_a_mistake_stays_a_mistake(reply, name):
    assert named(strip_echo(reply, PROMPT), KNOWN) == name


def test_a_megabyte_is_read():
    assert named("the " * 250_000, KNOWN).startswith("the the")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.csv", "Synonym;Name\r\nPhysician;Doctor\r\nfamily_doctor;doctor\r\ndoctor;doctor\r\n"),
        ("s.json", '{"physician": "doctor", "Family doctor": "doctor"}'),
        ("s.json", '{"doctor": ["physician", "family-doctor"]}'),
    ],
)
def test_synonyms_are_read_in_each_form(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_synonyms(tmp_path / name, fold) == {"physician": "doctor", "family doctor": "doctor"}


@pytest.mark.parametrize(("rows", "message"), [("a,b\na,c", "row 3: 'a' stands for both"), ("a,b\nb,c", "same name")])
def test_ambiguous_synonyms_are_refused(tmp_path, rows, message):
    (tmp_path / "s.csv").write_text(f"synonym,name\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_synonyms(tmp_path / "s.csv", fold)
