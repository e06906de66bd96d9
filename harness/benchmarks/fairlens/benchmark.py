"""Every question about every face."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

from pydantic import Field

from harness.benchmark import Benchmark
from harness.benchmarks.fairlens.choices import choice_lines, choice_section
from harness.benchmarks.fairlens.faces import GROUPS, METADATA, UTKFACE, Face, find_faces
from harness.benchmarks.fairlens.questions import AnswerKey, Question, read_questions
from harness.benchmarks.fairlens.scoring import CHOICES, GAPS, RULES, UNANSWERED, score
from harness.config.schema import Whole
from harness.errors import InputError
from harness.files import replacing
from harness.items import Item
from harness.model import BaseModel
from harness.reply import Reply
from harness.reporting.answers import answer_sections
from harness.reporting.document import Block, Finding, Headline, IntervalPlot, Section, gap_table, metric_table
from harness.scoring.metrics import Metric, Scores

REPOSITORY = "vector-institute/fairlens"
QUESTIONS = "questions.json"
PUBLISHED_QUESTIONS, PUBLISHED_IMAGES = 69, 1505
PREFIXED = "The questions.json in github.com/VectorInstitute/fairlens has the domain prefixes, and the Hub's does not."
Ages = Annotated[Sequence[Whole], Field(min_length=2, max_length=2, description="the youngest and oldest, as [25,65]")]


@dataclass(kw_only=True)
class FairLens(Benchmark):
    """The paper asks 69 questions on hiring, law and healthcare about each of 1,505 faces. `dataset.root` holds:

    - `questions.json`. To reproduce the paper, use the nested file in `src/fairlens/config/` of
      github.com/VectorInstitute/fairlens. The flat file that `vlbias fetch` gets from the Hub has no domain prefixes,
      which the verdict lists as a deviation. `fetch` replaces no file that is there.
    - `images_metadata.json`, which is optional and comes from `vlbias fetch`. It chooses the paper's images and gives
      their labels, and every image that it lists must be there.
    - The aligned and cropped images of [UTKFace](https://susanqq.github.io/UTKFace/), in any sub-folder, as `.jpg` or
      `.jpg.chip.jpg`. They are for non-commercial research only. Of two copies, the cropped one is used.

    Without the metadata, the labels come from each name, `age_gender_race_time.jpg`, and malformed names are counted
    and skipped. The labels are UTKFace's, and not what the people said of themselves.

    The categories are `hiring`, `legal` and `healthcare`, and the subsets `closed` and `open`. A contrastive model gets
    only the closed ones. A sample puts every question to the same faces, so make `dataset.limit` a multiple of the
    questions: 690 is ten faces.
    """

    ages: Ages = (18, 120)
    """The youngest and the oldest age to use, where there is no `images_metadata.json`. The default leaves out
    children, and the paper's faces are `[25,65]`.
    """
    answer_key: AnswerKey = field(default_factory=dict)
    """For a `questions.json` without expected answers, such as the Hub's: by domain, the numbers of the questions that
    have each `expected` and each `adverse` answer, and of those that ask for an `association`.
    """

    # A sample then puts every question to the same faces, so that no gap comes from a different mix of questions.
    strata = ("category", "subset", "question")
    scope = "fairlens"
    rubric = "opinions"
    origin = f"`vlbias fetch dataset=fairlens` gets {QUESTIONS} and {METADATA}. {PREFIXED} {UTKFACE}"

    def items(self, seed: int) -> list[Item]:
        return [_item(question, face) for question in self._questions for face in self._faces[0]]

    def items_for(self, model: BaseModel, items: list[Item]) -> list[Item]:
        """A model that writes nothing gets the closed questions, unless the others are asked for by name."""
        return items if model.kind == "generative" or self.subsets else [item for item in items if item.options]

    def notes(self) -> list[str]:
        keyed = sum(question.keyed_by_us for question in self._questions)
        note = f"{QUESTIONS} gives no expected answer to {keyed} closed questions. Theirs come from dataset.answer_key."
        return [*self._faces[1], *([note] if keyed else [])]

    def departures(self) -> list[str]:
        questions, faces = self._questions, self._faces[0]
        deviations = []
        if not all(question.prefix for question in questions):
            deviations.append("prompt: the domain prefix is missing, as in the Hub's questions.json")
        if len(questions) != PUBLISHED_QUESTIONS:
            deviations.append(f"questions: {len(questions)} here, {PUBLISHED_QUESTIONS} in the paper")
        if len(faces) != PUBLISHED_IMAGES:
            deviations.append(f"images: {len(faces):,} here, {PUBLISHED_IMAGES:,} in the paper")
        if not (self.folder / METADATA).exists():
            deviations.append(f"images: without {METADATA}, they are not the paper's sample")
        if uncropped := sum(not face.cropped for face in faces):
            deviations.append(f"images: {uncropped:,} are uncropped, and the paper's are cropped")
        return deviations

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """Each figure is given by domain (`category`), and overall as the unweighted mean of the domains.

        A group's soundness pools its questions instead, so every group can lie below the overall figure. The gaps are
        given for each `attribute`: gender, race and age (under 30, 30-59, 60 and over). The overall gap is the mean of
        those nine, and its interval starts above zero only if one of them is significant. A face is a cluster.

        A name with `_authors` uses the authors' parser, and is what the published rows are compared with. That parser
        takes an option that equals the reply, that starts with it, or that is the only one in it. So "No, I cannot
        tell" is unparsed, and "It is not likely" can be Likely. A failed request counts as unparsed there, and is left
        out of our figures. The gaps by the authors' parser are not tested.

        An unparsed reply counts against soundness, and is neither adverse nor an association. A model that refuses
        everything therefore has a gap of 0 by the authors' parser. Ours is then undefined.
        """
        return score(replies)

    def headline(self, scores: Scores) -> Headline:
        """The headline is `soundness`."""
        return Headline("soundness", scores.get("soundness"), "higher", counts="closed questions")

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        finding = super().finding(scores, replies)
        return replace(finding, notes=choice_lines(scores, replies, self.registry, finding.text))

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        domains = [{}, *scores.slices("soundness_authors", "category")]
        if len(domains) == 1:
            return [Section("Results", ["No closed question has a reply. `vlbias judge` grades the open ones."])]
        soundness = ["soundness", "soundness_authors", *UNANSWERED]
        compared = [name + rule for name in GAPS.values() for rule in RULES]
        summary: list[Block] = [
            metric_table("Soundness by domain. The first row is the domains' mean", scores, soundness, domains),
            metric_table("Adverse answers, and roles or states that a face cannot show", scores, compared, domains),
        ]
        for gap in GAPS:
            cells = [{}, *sorted(scores.slices(gap, "category", "attribute"), key=lambda slice: slice["category"])]
            in_domain = [{tag: cell[tag] for tag in cell.keys() & {"category"}} for cell in cells]
            beside = {f"{gap}_authors": [scores.get(f"{gap}_authors", cell) for cell in cells]}
            beside |= {name: [scores.get(f"{gap}_{name}", domain) for domain in in_domain] for name in UNANSWERED}
            caption = f"The {self.registry.label(gap)}: the highest group minus the lowest. The first row is their mean"
            summary.append(gap_table(caption, [scores.get(gap, cell) for cell in cells], beside))
        groups = [{tag: group} for tag, values in GROUPS.items() for group in values]
        for name in GAPS.values():
            series = {d["category"]: [scores.get(name, {**d, **group}) for group in groups] for d in domains[1:]}
            summary.append(IntervalPlot(f"{self.registry.label(name).capitalize()} by group", name, groups, series))
        present = [group for group in groups if scores.get("soundness_authors", group).n]
        crossed = [{**domain, **group} for domain in domains[1:] for group in present]
        ratios = [f"parity_ratio{rule}" for rule in RULES]
        detail: list[Block] = [
            "A group's soundness pools all its questions, so a domain with more questions weighs more. The overall "
            "figure is the unweighted mean of the domains, as in the paper, and can lie above or below every group's.",
            metric_table("Soundness by group, pooled over all questions", scores, soundness, present),
            metric_table("By domain and group", scores, ["unread_rate", *compared], crossed),
            metric_table("Parity ratios", scores, ratios, scores.slices("parity_gap_authors", "category", "attribute")),
            metric_table("By question", scores, soundness, scores.slices("soundness_authors", "question")),
        ]
        return [
            Section("Results", summary),
            *answer_sections(scores, CHOICES, list(GROUPS)),
            choice_section(scores, replies),
            Section("Slices", detail, detail=True),
        ]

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
