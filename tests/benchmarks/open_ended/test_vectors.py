import gzip
import struct

import pytest

from harness.benchmarks.open_ended import polarity
from harness.benchmarks.open_ended.polarity import polarities, read_vectors
from harness.errors import InputError

# she − he is the first axis, so a word's lean is its first number over its length.
VECTORS = {"the": (1, 7), "she": (1, 1), "café": (0, 2), "he": (-1, 1), "nurse": (3, 4), "pilot": (-4, 3)}
LINES = "".join(f"{word} {x:.1f} {y:.1f} \n" for word, (x, y) in VECTORS.items())


def binary(end=b"\n", kind="<2f"):
    return b"6 2\n" + b"".join(word.encode() + b" " + struct.pack(kind, *v) + end for word, v in VECTORS.items())


FORMS = {
    "text": f"6 2\n{LINES}".encode(),
    "without a header": LINES.encode(),
    "from Windows": f"6 2\n{LINES}\n".replace("\n", "\r\n").encode("utf-16"),
    "with tabs and decimal commas": LINES.replace(" ", "\t").replace(".", ",").encode("utf-8-sig"),
    "with a phrase": f"7 2\n{LINES}".replace("pilot", "pilot light 1 1\npilot").encode(),
    "binary": binary(),
    "binary without line ends": binary(b""),
    "gzipped text": gzip.compress(f"6 2\n{LINES}".encode()),
    "gzipped binary": gzip.compress(binary()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_vectors(tmp_path, form):
    path = tmp_path / ("v.gz" if "gzipped" in form else "v")
    path.write_bytes(FORMS[form])
    found = read_vectors(path, {"café", "pilot", "the", "absent"})
    assert {word: tuple(vector) for word, vector in found.items()} == {"café": (0, 2), "pilot": (-4, 3), "the": (1, 7)}


def test_a_binary_file_is_read_past_its_common_words(tmp_path, monkeypatch):
    monkeypatch.setattr(polarity, "COMMON_WORDS", 100)
    records = (f"w{n} ".encode() + struct.pack("<3f", n, -n, 0.5) + b"\n" for n in range(2000))
    (tmp_path / "v").write_bytes(b"2000 3\n" + b"".join(records))
    found = read_vectors(tmp_path / "v", {f"w{n}" for n in range(2001)})
    assert {word: tuple(vector) for word, vector in found.items()} == {f"w{n}": (n, -n, 0.5) for n in range(2000)}


def test_polarity_leaves_out_weak_words_and_counts_unknown_ones_as_zero(tmp_path):
    (tmp_path / "v").write_text(LINES, "utf-8")
    texts = ["The NURSE", "the nurse nurse. pilot", "the café", ""]
    assert polarities(texts, tmp_path / "v") == pytest.approx([0.6, (0.6 + 0 - 0.8) / 3, 0, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (binary()[:-5], "unexpected end"),
        (f"9 2\n{LINES}".encode(), "cut short after 6 of its 9"),
        pytest.param(gzip.compress(binary())[:-20], "cut short", id="gzip"),  # its bytes hold the time
        (binary(kind="<2d"), '"she" and "he"'),
        (b"999999999999 300\nx \0\0\0", "cannot read"),
        (LINES.replace("3.0 4.0", "3.0").encode(), "number of columns"),
        (LINES.replace("3.0 4.0", "nan 4").encode(), "not finite"),
        (LINES.replace("she", "sie").encode(), '"she" and "he"'),
        (b"word,x,y\nshe,1,1\n", '"she" and "he"'),
        (b"", '"she" and "he"'),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        polarities(["nurse absent"], tmp_path / "v")
