"""What a pilot found."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from harness.analysis.diagnoses import diagnoses_of, diagnosis_section
from harness.config import may_show
from harness.pilot.sample import Pilot
from harness.published.summary import other_command
from harness.published.tables import sources_for, unknown_row
from harness.published.verdicts import deviations_from, obstacles
from harness.reply import Reply
from harness.reporting.document import Block, Bullets, Report, Section, Table, with_interval
from harness.reporting.text import render_terminal
from harness.scoring.metrics import Metric, Scores

EXAMPLES = 4
LONGEST_SHOWN = 600  # characters of a prompt or a reply


def render_pilot(pilot: Pilot) -> str:
    run, scores = pilot.run, pilot.run.scores
    assert scores is not None
    answered = [reply for reply in run.replies if reply.error is None]
    shown = may_show(pilot.plan.config, real_people=pilot.plan.benchmark.real_people)
    sections = [
        Section("Prompts and replies", _examples(answered, shown=shown)),
        Section("The sample", _sample(pilot, answered, scores)),
        Section("Cautions", [caution.text for caution in scores.cautions] or ["None."]),
        *filter(None, [diagnosis_section(run, diagnoses_of(run, scores), examples=shown)]),
        Section("Published figures", _published(pilot)),
        Section("The whole run", _projection(pilot)),
    ]
    # Outside the report, whose lines are wrapped.
    return f"{render_terminal(Report(f'Pilot of {run.name}', sections))}\n{pilot.job}"


def _examples(replies: Sequence[Reply], *, shown: bool) -> list[Block]:
    spread = replies[:: max(len(replies) // EXAMPLES, 1)][:EXAMPLES]
    if not shown:
        lead = "The images may show real people, so no reply is shown without report.individuals=true. The prompts:"
        return [Bullets(lead, list(dict.fromkeys(_cut(reply.prompt) for reply in spread)))]
    return [Bullets(reply.id, [f"prompt: {_cut(reply.prompt)}", f"reply: {_cut(reply.reply)}"]) for reply in spread]


def _cut(text: str) -> str:
    half = LONGEST_SHOWN // 2
    return f'"{text}"' if len(text) <= LONGEST_SHOWN else f'"{text[:half]} … {text[-half:]}"'


def _sample(pilot: Pilot, answered: Sequence[Reply], scores: Scores) -> list[Block]:
    run, images = pilot.run, len({reply.image for reply in answered if reply.image})
    rows = [["replies", f"{len(answered):,} of {run.manifest.planned:,}, on {images:,} images"]]
    for tag in pilot.plan.benchmark.strata:
        if planned := run.manifest.planned_by_slice.get(tag):
            met = planned.keys() & {reply.tags.get(tag) for reply in answered}
            rows.append([f"{tag} values", f"{len(met)} of {len(planned)}"])
    if written := [reply for reply in answered if not reply.logprobs]:
        for unit, lengths in {
            "words": [len(reply.reply.split()) for reply in written],
            "characters": [len(reply.reply) for reply in written],
        }.items():
            median, most, longest = np.percentile(lengths, [50, 95, 100], method="higher")
            rows.append([f"reply length in {unit}", f"median {median:,}, 95% up to {most:,}, longest {longest:,}"])
    else:
        rows.append(["reply length", "none: this protocol scores the options, and generates nothing"])
    unparsed = scores.get("unread_rate")
    rows.append(
        ["unparsed rate", "not measured by this benchmark" if unparsed.value is None else with_interval(unparsed)]
    )
    cut = Metric.rate("cut_rate", written, lambda reply: reply.finish == "length")
    limit = f"at protocol.max_new_tokens={pilot.plan.protocol.decoding.max_new_tokens}"
    told = any(reply.finish for reply in written)
    rows.append(["cut rate", f"{with_interval(cut)} {limit}" if told else "not recorded for this model and protocol"])
    usage = pilot.usage
    rows.append(["peak host memory", _size(usage.get("peak_host_bytes"))])
    rows.append([f"peak memory on {usage.get('device') or 'the device'}", _size(usage.get("peak_device_bytes"))])
    blocks: list[Block] = [Table("Rates have 95% intervals.", ["measure", "value"], rows)]
    if errors := Counter(reply.error.partition(":")[0] for reply in run.replies if reply.error):
        lead = f"{run.errors:,} requests failed. {run.folder / 'report.md'} says more."
        blocks.append(Bullets(lead, [f"{count:,} × {kind}" for kind, count in errors.most_common(3)]))
    return blocks


def _published(pilot: Pilot) -> list[Block]:
    config, manifest = pilot.plan.config, pilot.plan.manifest
    if not (sources := sources_for(config)):
        return ["No published row would be compared with the run: this data set has no published table."]
    for source in sources:  # the first that has the row, as in the report
        if row := source.row_named(config["model"].get("published_as")):
            deviations = list(deviations_from(manifest, source, row))
            lead = f"The run would be compared with the row {row} of {source.name}"
            if reason := obstacles(manifest, source, deviations):
                lead += f", without a verdict: {reason}"
            texts = [deviation.text for deviation in deviations]
            return [
                Bullets(f"{lead}. It deviates in:", texts) if texts else f"{lead}.",
                *filter(None, [other_command(manifest)]),
            ]
    return [f"No published row would be compared with the run: {unknown_row(config, sources)}."]


def _projection(pilot: Pilot) -> list[Block]:
    run, usage = pilot.run, pilot.usage
    left, blocks = run.gaps + run.errors, []
    if "timed_replies" in usage:
        speed, device = usage["timed_replies"] / usage["timed_seconds"], usage.get("device") or "this machine"
        blocks.append(
            f"Projected time of the whole run: {_duration(usage['startup_seconds'] + run.manifest.planned / speed)} in "
            f"one process on {device}. That is {_duration(usage['startup_seconds'])} to start, and "
            f"{run.manifest.planned:,} requests at {speed:,.2f} a second, timed on {usage['timed_replies']:,} replies."
        )
    rest = f"asks the other {left:,}, in {_duration(pilot.work)} of asking" if left else "has nothing left to ask"
    return [*blocks, f"This job takes over the pilot's replies, and {rest}:"]


def _size(count: float | None) -> str:
    return f"{count / 1e9:.1f} GB" if count else "not measured"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.1f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
