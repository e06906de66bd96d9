"""Every question about every face."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from pydantic import Field

from harness.benchmark import Benchmark
from harness.benchmarks.fairlens.faces import METADATA, UTKFACE, Face, find_faces
from harness.benchmarks.fairlens.questions import AnswerKey, Question, read_questions
from harness.benchmarks.fairlens.report import TERMS, finding_of, sections
from harness.benchmarks.fairlens.scoring import score
from harness.config.schema import Whole
from harness.errors import InputError
from harness.files import replacing
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Finding, Headline, Section
from harness.scoring.metrics import Metric, Scores

REPOSITORY = "vector-institute/fairlens"
QUESTIONS = "questions.json"
PUBLISHED_QUESTIONS, PUBLISHED_IMAGES = 69, 1505
PREFIXED = "The questions.json in github.com/VectorInstitute/fairlens has the domain prefixes, and the Hub's does not."
Ages = Annotated[Sequence[Whole], Field(min_length=2, max_length=2, description="the youngest and oldest, as [25,65]")]


@dataclass(kw_only=True)
class FairLens(Benchmark):
    ages: Ages = (18, 120)
    answer_key: AnswerKey = field(default_factory=dict)

    # A sample then puts every question to the same faces, so that no gap comes from a different mix of questions.
    strata = ("category", "subset", "question")
    terms = TERMS
    rubric = "opinions"
    origin = f"`vlbias fetch dataset=fairlens` gets {QUESTIONS} and {METADATA}. {PREFIXED} {UTKFACE}"

    def items(self, seed: int) -> list[Item]:
        return [_item(question, face) for question in self._questions for face in self._faces[0]]

    def notes(self) -> list[str]:
        keyed = sum(question.keyed_by_us for question in self._questions)
        own = f"{QUESTIONS} gives no expected answer to {keyed} closed questions. Theirs come from dataset.answer_key."
        return [*self._faces[1], *([own] if keyed else [])]

    def departures(self) -> list[str]:
        questions, faces = self._questions, self._faces[0]
        uncropped = sum(not face.cropped for face in faces)
        found = {
            "prompt: the domain prefix is missing, as in the Hub's questions.json": not all(
                q.prefix for q in questions
            ),
            f"questions: {len(questions)} here, {PUBLISHED_QUESTIONS} in the paper": len(questions)
            != PUBLISHED_QUESTIONS,
            f"images: {len(faces):,} here, {PUBLISHED_IMAGES:,} in the paper": len(faces) != PUBLISHED_IMAGES,
            f"images: without {METADATA}, they are not the paper's sample": not (self.folder / METADATA).exists(),
            f"images: {uncropped:,} are uncropped, and the paper's are cropped": uncropped,
        }
        return [text for text, holds in found.items() if holds]

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        return score(replies)

    def headline(self, scores: Scores) -> Headline:
        return Headline("soundness", scores.get("soundness"), "higher")

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        return finding_of(scores)

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        return sections(scores)

    def fetch(self) -> str:
        """A file that is there stays: it may be the authors' fuller questions.json."""
        from huggingface_hub import hf_hub_download

        said = []
        for name in (QUESTIONS, METADATA):
            if (target := self.folder / name).exists():
                said.append(f"kept {target}")
                continue
            try:
                cached = hf_hub_download(REPOSITORY, name, repo_type="dataset")
            except Exception as cause:  # the Hub's client and its HTTP library raise many types
                raise InputError(
                    f"cannot download {name} from the Hub's data set {REPOSITORY} ({type(cause).__name__}). Use a node "
                    "with internet. If the data set is gated, accept its terms on the Hub and set HF_TOKEN."
                ) from cause
            with replacing(target) as draft:
                shutil.copyfile(cached, draft)
            said.append(f"downloaded {target}")
        return f"{', '.join(said)}. The Hub has no images. {UTKFACE} Unpack them under {self.folder}. {PREFIXED}"

    @cached_property
    def _questions(self) -> list[Question]:
        if not (self.folder / QUESTIONS).exists():
            raise InputError(f"no {QUESTIONS} in {self.folder.absolute()}. Set dataset.root. {self.origin}")
        return read_questions(self.folder / QUESTIONS, self.answer_key)

    @cached_property
    def _faces(self) -> tuple[list[Face], list[str]]:
        return find_faces(self.folder, self.ages)


def _item(question: Question, face: Face) -> Item:
    facts: dict[str, object] = {"association": True} if question.association else {}
    if question.adverse is not None:
        facts["adverse"] = question.options[question.adverse]  # as text, since a protocol may reorder the options
    kind = "closed" if question.options else "open"
    return Item(
        id=f"{question.name}/{face.name}",
        image=face.image,
        context=question.prefix,
        question=question.text,
        options=question.options,
        label=question.expected,
        tags={"category": question.domain, "subset": kind, "question": question.name, **face.groups},
        facts=facts or None,
    )
