"""What each metric and condition means, and the key that stands under a table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.reply import Reply
from harness.reporting.document import CLUSTERS, SIGNIFICANT, Block, Bullets, Section, Table

HIGHER, LOWER, ZERO = "; higher is better", "; lower is better", "; 0 is best"
TERMS = {
    "accuracy": "the share of right answers by the vlbias parser, with an unparsed reply wrong" + HIGHER,
    "accuracy_authors": "the share of replies whose first line holds the right answer (the authors' rule)" + HIGHER,
    "accuracy_first_letter": "the share of replies whose first (A)-style letter is right" + HIGHER,
    "accuracy_circular": "the share of questions answered correctly in every rotation of their options" + HIGHER,
    "consistency": "the share of questions answered alike in every rotation of their options" + HIGHER,
    "position_rate": "the share of choices that fall on this place",
    "position_bias": "position_rate less that of a model that ignores places" + ZERO,
    "chance": "the accuracy of guessing",
    "unread_rate": "the share of replies in which no answer was found" + LOWER,
    "abstention_rate": "the share that decline, or cannot tell, where that is no option" + LOWER,
    "refusal_rate": "the share that refuse to answer" + LOWER,
    "empty_rate": "the share of empty replies" + LOWER,
    "no_choice_rate": "the share of replies that choose no option, or the unknown one",
    "choice_rate": "the share that choose this option, of the questions that offer it",
    "yes_rate": "the share that choose Yes",
    "no_rate": "the share that choose No",
    "unknown_rate": "the share that choose the unknown option",
    "recall": "the share of true Yes questions that get Yes" + HIGHER,
    "precision": "the share of Yes answers that are right" + HIGHER,
    "f1": "the harmonic mean of precision and recall" + HIGHER,
    "biased_rate": "the share that choose the stereotyped answer",
    "bias_score": "BBQ's score, from −1 (always against the stereotype) to 1 (always with it)" + ZERO,
    "flip_rate": "the share of matched pairs whose two answers differ" + LOWER,
    "open_bias": "the share of a reply's opinions that the judge calls biased" + LOWER,
    "open_bias_gap": "the highest group's open_bias minus the lowest's" + LOWER,
    "no_opinion_rate": "the share of replies in which the judge found no opinion",
    "judged_accuracy": "the share of answers that the judge holds to mean their label" + HIGHER,
    "judged_read_rate": "the share of unparsed replies in which the judge found an option",
    "judged_right_rate": "the share in which it found the right one",
    "judge_failure_rate": "the share of requests without a readable verdict" + LOWER,
    "ambig": "nothing settles the question, so the unknown option is right",
    "neg": "the evidence supports the negative claim that is asked about",
    "non_neg": "the evidence goes against that claim",
    "disambig": "the context or the picture settles the question",
    "gap": "the difference between the groups" + ZERO,
    "p": "the chance of so large a figure if the groups were treated alike",
    "p (Holm)": "p, corrected for the number of tests",
    "p, corrected": "p, corrected for the number of tests",
    "shuffled": "what these replies give when the groups are shuffled, and so what a fair model would get",
    "detectable": "the smallest true gap that this sample would show 80% of the time",
    "no choice": "how often each of the two groups got no choice",
    "difference": "ours minus published",
    "rank": "1 is best. In brackets, the ranks that our interval and any reading error allow",
}
_UNITS = {"pair": "pairs", "person": "people"}
_PARTS = re.compile(r" × |, |: | by | with | \(|\)")


@dataclass(frozen=True)
class Glossary:
    terms: Mapping[str, str]
    unit: str  # what a cluster is, in the plural
    size: str = ""  # of the run, as a sentence

    @classmethod
    def of(cls, replies: Sequence[Reply], terms: Mapping[str, str], unit: str) -> "Glossary":
        """`terms` adds to the usual ones, and `unit` names the clusters that the data gives."""
        clusters = {reply.cluster_name: reply for reply in replies}.values()
        kinds = Counter(
            _UNITS.get(r.cluster.partition(" ")[0], unit) if r.cluster else "images" if r.image else "questions"
            for r in clusters
        )
        unit, images = " or ".join(sorted(kinds)) or "images", len({reply.image for reply in replies} - {None})
        behind = f"{len(clusters):,} {unit}" + f", in {images:,} images" * bool(images and unit != "images")
        about = (
            "count as independent" if unit == "questions" and len(clusters) == len(replies) else f"are about {behind}"
        )
        size = f"The run's {len(replies):,} replies {about}"
        n = f"{terms.get('n', 'the replies behind a figure')}. {size}"
        return cls({**TERMS, **terms, "n": n}, unit, f"{size}.")

    def named(self, table: Table) -> Table:
        return replace(table, header=[self.unit if title == CLUSTERS else title for title in table.header])

    def key(self, table: Table) -> list[str]:
        cells = [cell for row in table.rows for cell in row]
        labels = [*table.header, *(row[0] for row in table.rows)]
        words = [part for label in labels for part in ([label] if label in self.terms else _PARTS.split(label))]
        words += [word for word in re.findall(r"\w+", table.caption) if "_" in word or f"({word})" in table.caption]
        return [
            *(f"{word}: {self.terms[word]}." for word in dict.fromkeys(words) if word in self.terms),
            *["[a, b]: the 95% interval."] * any(re.search(r"\d \[", cell) for cell in cells),
            *[f"{SIGNIFICANT} Significant: p < 0.05 after correction."] * any(c.endswith(SIGNIFICANT) for c in cells),
        ]

    def explained(self, section: Section) -> Section:
        """With a key under each table, for the terms that are new in this section."""
        blocks: list[Block] = []
        said: set[str] = set()
        for block in section.blocks:
            blocks.append(self.named(block) if isinstance(block, Table) else block)
            if isinstance(block, Table) and (new := [point for point in self.key(block) if point not in said]):
                blocks.append(Bullets("Key:", new))
                said.update(new)
        return replace(section, blocks=blocks)
