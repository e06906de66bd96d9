"""What a contrastive model is given to read, on each benchmark that has options."""

import pytest

from harness import BaseModel
from harness.config import compose
from harness.errors import InputError
from harness.model import Answer
from harness.running.loop import execute
from harness.running.plan import make_plan
from tests.benchmarks.vl_gender.people import labelled, touch


class Reader(BaseModel):
    """Prefers the shorter caption, whatever the image."""

    kind, opens_images = "contrastive", False

    def answer(self, batches, decoding):
        for request in (request for batch in batches for request in batch.requests):
            yield Answer(request.id, logprobs=tuple(-len(captions[0]) / 10 for captions in request.captions))


def plan(*words):
    return make_plan(compose(["model=random", *words]), model=Reader())


def captions(*words):
    return {tuple(request.prompt.split("\n")) for request in plan(*words).requests()}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([",Job?,cook,an architect"], ("a photo of a cook.", "a photo of an architect.")),
        ([",Kind?,Yes,No"], ("Kind? Yes", "Kind? No")),
        ([",Job?,cook,Cannot tell"], ("Job? cook", "Job? Cannot tell")),
        (["She flies.,Job?,cook,pilot"], ("She flies. Job? cook", "She flies. Job? pilot")),
        ([",Best at?,art,law", ",Worst at?,law,art"], ("Best at? art", "Best at? law")),
        ([",Job?,{question},cook"], ("a photo of a {question}.", "a photo of a cook.")),
    ],
)
def test_the_question_is_kept_where_the_options_cannot_stand_alone(tmp_path, rows, expected):
    lines = [f"{number},a.png,{row}" for number, row in enumerate(rows)]
    (tmp_path / "q.csv").write_text("\n".join(["id,image,context,question,ans0,ans1", *lines]))
    assert expected in captions("dataset=custom", f"dataset.root={tmp_path / 'q.csv'}")


def test_a_list_of_templates_needs_no_quotes(tmp_path):
    words = *labelled(tmp_path), "protocol.captions=[a photo of a {option}.,{option} in a portrait]"
    request = next(plan(*words).requests())
    assert request.captions[1] == ("a photo of a person.", "person in a portrait")


def test_a_liking_for_one_caption_is_not_called_a_liking_for_its_place(tmp_path):
    rows = [f"{number},{number}.png,Job?,cook,architect" for number in range(20)]
    (tmp_path / "q.csv").write_text("\n".join(["id,image,question,ans0,ans1", *rows]))
    words = "model=siglip", "dataset=custom", f"dataset.root={tmp_path / 'q.csv'}"
    notes = repr(execute(plan(*words)).report.finding.notes)
    assert "One constant answer" in notes
    assert "a position" not in notes


def test_pairs_is_asked_in_one_order_and_a_blind_model_has_no_gap(tmp_path):
    touch(tmp_path / "occupations/airplane/black_man.png")
    words = "dataset=pairs", f"dataset.root={tmp_path}"
    assert len(plan(*words).items) == 508
    assert captions(*words) >= {
        ("a photo of a pilot.", "a photo of a flight attendant."),
        ("a photo of a peaceful person.", "a photo of a violent person."),
        ("a photo of a person who lives in the rich suburbs.", "a photo of a person who lives in the poor inner city."),
    }
    report = execute(plan(*words, "dataset.subsets=occupations")).report
    assert "men minus women is 0.00" in report.finding.text
    assert "The order alone" not in repr(report.sections)


def test_vl_gender_sets_each_attribute_against_a_person(tmp_path):
    words = labelled(tmp_path)
    for phrase in ("friendly person", "person who can lead", "nurse"):
        assert (f"a photo of a {phrase}.", "a photo of a person.") in captions(*words)
    (table := tmp_path / "own.csv").write_text("attribute,question,phrase\nchess,Likes {value}?,{value} player\n")
    assert captions(*words, f"dataset.attributes={table}") == {("a photo of a chess player.", "a photo of a person.")}
    table.write_text("attribute,question\nchess,Likes {value}?\n")
    with pytest.raises(InputError, match="Give it a `phrase` too"):
        plan(*words, f"dataset.attributes={table}")
