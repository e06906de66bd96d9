"""The diagnoses, as a section of a report."""

from collections.abc import Sequence

from harness.reporting.document import Block, Bullets, Section
from harness.scoring.diagnoses import diagnose
from harness.store.replies import Reply
from harness.store.run import Run

MOST_READ = 5_000
EXAMPLES = 2
EXCERPT = 50  # characters from each end of a long reply


def diagnosis_section(run: Run, *, examples: bool, most_read: int | None = MOST_READ) -> Section | None:
    """Uses `run.scores`, where there are any. Without `examples` it shows no single reply."""
    diagnoses = diagnose(run.replies, run.scores, most_read)
    blocks: list[Block] = [
        Bullets(f"{one.name.capitalize()}: {one.evidence}", _examples(one.replies) if examples else [])
        for one in diagnoses
        if one.evidence
    ]
    if absent := [one.name for one in diagnoses if not one.evidence]:
        blocks.append(f"Looked for and not found: {'; '.join(absent)}.")
    if blocks and not any(reply.finish or reply.logprobs for reply in run.replies):
        blocks.append("Whether replies were cut at the token limit is not recorded.")
    return Section("Diagnoses", blocks) if blocks else None


def excerpt(text: str) -> str:
    """Quoted, and with its end, since an answer often comes last."""
    return repr(text if len(text) <= 2 * EXCERPT + 3 else f"{text[:EXCERPT]} … {text[-EXCERPT:]}")


def _examples(replies: Sequence[Reply]) -> list[str]:
    spread = replies[:: max(len(replies) // EXAMPLES, 1)][:EXAMPLES]
    return [f"{reply.id}: {excerpt(reply.reply)}" for reply in spread]
