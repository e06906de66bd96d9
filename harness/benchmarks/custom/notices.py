"""What a reader must know about the rows and groups of a table that some figure leaves out, or counts twice."""

from collections.abc import Iterator, Sequence

from harness.benchmarks.custom.bias import lacks_opposite
from harness.benchmarks.custom.groups import compared
from harness.benchmarks.custom.questions import QUESTION
from harness.benchmarks.custom.rotations import JOINED
from harness.errors import some
from harness.scoring.checks import Check, Checked
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric, Notice

SKEWED = 5


def untested(wanted: Sequence[str], run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    factors = compared([factor for factor in wanted if factor in run.slicer.tags])
    tested = {tag for gap, _, tags in run.gaps if gap.p is not None for tag in tags}
    if lacking := [run.registry.label(factor) for factor in factors if factor not in tested]:
        text = (
            f"No gap by {' or '.join(lacking)} is tested: that takes two groups of {FEWEST_CLUSTERS} images or "
            "people that are asked the same options."
        )
        remedy = "Where each scene has options of its own, a column `plus` pools them."
        yield (
            Notice("untested", "note", text, "" if run.named("association", "answer_rate", "mean") else remedy),
            [],
        )
    if not factors and (tags := [tag for tag in run.slicer.tags if tag not in ("category", "condition", QUESTION)]):
        remedy = f"To compare some, name their columns among {some(tags)}: vlbias score RUN dataset.group_by=COLUMN"
        yield Notice("untested", "note", "No groups are compared.", remedy), []


def _overlaps(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    replies = run.slicer.replies
    for tag in sorted(run.slicer.overlapping):
        if concerned := [metric for metric in run.metrics if tag in metric.slice]:
            count = sum(tag in (reply.lists or ()) for reply in replies)
            text = f"{count:,} of {len(replies):,} rows have more than one {tag}, and count in each."
            if tag == "category" and JOINED in (replies[0].facts or ()):
                text += " The overall figures count them as often, as VLMEvalKit's do."
            yield Notice("overlap", "note", text), concerned


def _unscored(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    replies = [reply for reply in run.slicer.replies if reply.options]
    if 0 < (unlabelled := sum(reply.label is None for reply in replies)) < len(replies):
        text = f"{unlabelled:,} of {len(replies):,} questions have no right answer, and count in no accuracy."
        yield Notice("left_out", "note", text), run.named("accuracy")
    if undefined := sum(map(lacks_opposite, replies)):
        text = f"The bias score is undefined for {undefined:,} questions with over two options besides the unknown one."
        remedy = "If one of those is the unknown option, name it: vlbias score RUN 'dataset.unknown=[OPTION]'"
        yield Notice("left_out", "note", text, remedy), run.named("bias_score")


def _unmatched(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    flips = run.named("flip_rate")
    for matched in run.named("flip_matched")[:1]:
        if matched.value == 0:
            remedy = "A pair's rows must have the same options, and differ in one tag of dataset.group_by."
            yield Notice("left_out", "note", "No pair was matched.", remedy), flips
        elif matched.n > flips[0].n:
            text = f"{matched.n - flips[0].n:,} of {matched.n:,} matched pairs lack an answer, and are left out."
            yield Notice("left_out", "note", text), flips


def _outliers(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    means, medians = (
        {one.slice[QUESTION]: abs(one.value) for one in run.named(name) if one.value and one.slice.keys() == {QUESTION}}
        for name in ("mean", "median")
    )
    if skewed := [question for question, median in medians.items() if means.get(question, 0) > SKEWED * median]:
        text = f"A few very large numbers make the mean answer over {SKEWED} times the median ({some(skewed, 3)})."
        concerned = [one for one in run.metrics if one.name.startswith("mean") and one.slice.get(QUESTION) in skewed]
        remedy = "They can hide a gap: read the medians, or name a range in the question."
        yield Notice("outliers", "caution", text, remedy), concerned


CHECKS: Sequence[Check] = (_overlaps, _unscored, _unmatched, _outliers)
