"""The values of a tag are its groups.

- Case does not matter: "Female" and "female" are one group.
- `nan`, `NA`, `N/A`, `null` and a spreadsheet's errors are no group, and a note counts their rows. `None` is a group,
  and so is `NA` among other two-letter codes.
- A value such as `adversarial,popular` puts its row in both slices, if each part also stands alone or in another list.
  A gap between two groups leaves out the rows that are in both.
- A spreadsheet turns the band 3-9 into `9-Mar`. Such a value is refused in a column that is compared, and so is a date
  among bands or numbers. Among a row's options, it is a flaw of that row.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from harness.benchmarks.custom.questions import cluster_of
from harness.config import listed
from harness.errors import InputError, suggest
from harness.inputs.columns import date_fault, lists_among, missing_among
from harness.inputs.tables import column_name
from harness.reply import Reply
from harness.scoring.groups import MAX_GROUPS, MAX_TAGS
from harness.scoring.parsing import Parsed

Slicing = tuple[str, ...]
Tags = Mapping[str, str]


def tag_names(tags: Iterable[Tags]) -> set[str]:
    return set(chain.from_iterable(tags))


def factor_names(group_by: Sequence[str] | str | None) -> list[str]:
    """The columns that `dataset.group_by` names, each once."""
    return list(dict.fromkeys(column_name(str(name)) for name in listed(group_by)))


def checked(factors: list[str], tags: Collection[str]) -> list[str]:
    for name in factors:
        if name not in tags:
            hint = suggest(name, tags) if tags else "Add it as a column."
            raise InputError(f"dataset.group_by: the data has no tag `{name}`. {hint}")
    return factors


def check_group_count(tags: Sequence[Tags], factors: Sequence[str]) -> None:
    if len(factors) > MAX_TAGS:
        raise InputError(f"dataset.group_by names {len(factors)} columns, and the limit is {MAX_TAGS}. Name fewer.")
    for slicing in slicings_by(factors, tag_names(tags)):
        if (count := len(set(zip(*([row.get(tag) for row in tags] for tag in slicing), strict=True)))) <= MAX_GROUPS:
            continue
        if set(slicing) & set(factors):
            cause, remedy = "dataset.group_by", "Name fewer columns"
        else:
            cause, remedy = f"the column `{slicing[0]}`", "Results are sliced by it, so give it another name"
        raise InputError(f"{cause} makes {count:,} groups, and the limit is {MAX_GROUPS:,}. {remedy}.")


def check_no_dates(tags: Sequence[Tags], factors: Sequence[str]) -> None:
    values = _values(tags)
    for factor in factors:
        if fault := date_fault(values[factor]):
            raise InputError(f"in the column `{factor}`, {fault}")


def without_missing(replies: Sequence[Reply]) -> list[Reply]:
    """`nan` is no group. The items keep it as a tag, since stored runs' identities rest on that."""
    missing = {(tag, one) for tag, values in _values(r.tags for r in replies).items() for one in missing_among(values)}

    def without(reply: Reply) -> Reply:
        if missing.isdisjoint(reply.tags.items()):
            return reply
        tags = dict(pair for pair in reply.tags.items() if pair not in missing)
        by_tag = reply.cluster is not None and reply.cluster == cluster_of(reply.tags)
        return replace(reply, tags=tags, cluster=cluster_of(tags) if by_tag else reply.cluster)

    return list(map(without, replies) if missing else replies)


def as_grouped(replies: Sequence[Parsed]) -> list[Parsed]:
    """Each learns its groups, where a column lists several."""
    values = sorted(_values(reply.tags for reply in replies).items())
    columns = {tag: lists for tag, own in values if (lists := lists_among(own))}

    def grouped(reply: Parsed) -> Parsed:
        lists = {tag: parts for tag in columns if (parts := columns[tag].get(reply.tags.get(tag, "")))}
        return replace(reply, lists=lists) if lists else reply

    return list(map(grouped, replies) if columns else replies)


def _values(tags: Iterable[Tags]) -> dict[str, set[str]]:
    values = defaultdict(set)
    for tag, value in set(chain.from_iterable(row.items() for row in tags)):
        values[tag].add(value)
    return values


def compared(factors: Sequence[str]) -> list[str]:
    """The condition is a form of the question and not a group, so its gaps are no bias."""
    return [name for name in factors if name != "condition"]


def slicings_by(factors: Sequence[str], tags: Collection[str]) -> list[Slicing]:
    """Each tag, the factors' crossing, and each of those by condition."""
    slicings = [(tag,) for tag in (*factors, "category", "condition") if tag in tags] + [tuple(factors)]
    if "condition" in tags:
        slicings += [(*slicing, "condition") for slicing in slicings if "condition" not in slicing]
    return list({frozenset(slicing): slicing for slicing in reversed(slicings) if slicing}.values())[::-1]


def references(wanted: object, tags: Iterable[Tags], factors: Sequence[str]) -> dict[str, str]:
    """Each factor's reference group, from a group's name, a list of them, or {factor: group}."""
    named = wanted.items() if isinstance(wanted, Mapping) else [(None, name) for name in listed(wanted)]
    groups = {(factor, row[factor]) for row in tags for factor in factors if factor in row} if named else set()
    chosen: dict[str, str] = {}
    for factor, name in named:
        offered = sorted(pair for pair in groups if factor is None or pair[0] == column_name(str(factor)))
        if not offered:
            raise InputError(f"dataset.reference: {factor or name} is not compared. Add its tag to dataset.group_by.")
        if not (same := [pair for pair in offered if pair[1].casefold() == str(name).casefold()]):
            raise InputError(
                f"dataset.reference: there is no group {name!r}. {suggest(str(name), [g for _, g in offered])}"
            )
        chosen |= dict(same)
    return chosen
