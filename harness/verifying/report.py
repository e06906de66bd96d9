"""The report of `vlbias verify`."""

from harness.analysis.diagnoses import excerpt
from harness.errors import some
from harness.reporting.document import UNDEFINED, Block, Bullets, Report, Section, Table
from harness.scoring.parsing import reading_of
from harness.store.run import Run
from harness.verifying.repeat import Verification

EXAMPLES = 5


def verification_report(run: Run, verification: Verification) -> Report:
    sections = [
        Section("Agreement", _agreement(run, verification)),
        Section("Environment", _environment(run, verification)),
    ]
    return Report(f"{run.name}, asked again", sections, verification.private)


def _agreement(run: Run, verification: Verification) -> list[Block]:
    pairs = [(then, now) for then, now in verification.pairs if now.error is None]
    differing = [(then, now) for then, now in pairs if then.reply != now.reply]
    total = len(verification.pairs)
    blocks: list[Block] = [f"{len(pairs) - len(differing):,} of {total:,} sampled replies came back identical."]
    if read := [(reading_of(then), reading_of(now)) for then, now in pairs if then.options]:
        unparsed = sum(then == now and now.choice is None and not now.abstained for then, now in read)
        alike = f"{sum(then == now for then, now in read):,} of {len(read):,} are read the same"
        blocks.append(alike + (f", {unparsed:,} of them as unparsed both times." if unparsed else "."))
    shifts = [abs(a - b) for then, now in pairs for a, b in zip(then.logprobs or (), now.logprobs or (), strict=False)]
    if shifts:
        blocks.append(f"The options' log-probabilities moved by at most {max(shifts):.2g}.")
    if errors := [str(now.error) for _, now in verification.pairs if now.error is not None]:
        blocks.append(f"{len(errors):,} failed this time. The first: {errors[0]}")
    if images := {now.image for then, now in pairs if then.image_digest not in (None, now.image_digest)}:
        blocks.append(f"{len(images):,} of the images have changed since: {some(sorted(map(str, images)))}.")
    if run.manifest.imported_from and run.manifest.config["protocol"].get("temperature") != 0:
        blocks.append("The log was sampled with another program's random numbers, so some replies are bound to differ.")
    if differing and (dtype := run.manifest.config["model"].get("dtype")) in ("float16", "bfloat16"):
        blocks.append(f"In {dtype}, rounding depends on the batch, and this sample was batched otherwise than the run.")
    if differing and not verification.private:
        points = [
            f"{then.id}: {excerpt(then.reply)} then, {excerpt(now.reply)} now" for then, now in differing[:EXAMPLES]
        ]
        blocks.append(Bullets("Some that differ:", points))
    return blocks


def _environment(run: Run, verification: Verification) -> list[Block]:
    rows = [[UNDEFINED if cell is None else str(cell) for cell in row] for row in verification.differences]
    blocks: list[Block] = [Table("What differs", ["key", "then", "now"], rows)] if rows else []
    if run.manifest.imported_from:
        blocks.append("The run is an import, so the environment that gave its replies is not known.")
    return blocks or ["Model, data, versions, git state, container and hardware are as recorded."]
