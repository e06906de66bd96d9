"""Which groups a study compares: dataset.group_by and dataset.reference, checked against the data's tags."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from harness.config import listed
from harness.errors import InputError, suggest
from harness.inputs.tables import column_name

Slicing = tuple[str, ...]
Tags = Mapping[str, str]

MAX_GROUPS = 5_000


def tag_names(tags: Iterable[Tags]) -> set[str]:
    return {name for own in tags for name in own}


def checked(factors: list[str], tags: Collection[str]) -> list[str]:
    for name in factors:
        if name not in tags:
            hint = suggest(name, tags) if tags else "Add it as a column."
            raise InputError(f"dataset.group_by: the data has no tag `{name}`. {hint}")
    return factors


def check_group_count(tags: Iterable[Tags], factors: Sequence[str]) -> None:
    if (count := len({tuple(map(own.get, factors)) for own in tags})) > MAX_GROUPS:
        raise InputError(
            f"dataset.group_by makes {count:,} groups, and the limit is {MAX_GROUPS:,}. Name fewer columns."
        )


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
    groups = {(factor, own[factor]) for own in tags for factor in factors if factor in own} if named else set()
    found: dict[str, str] = {}
    for factor, name in named:
        own = sorted(pair for pair in groups if factor is None or pair[0] == column_name(str(factor)))
        if not own:
            raise InputError(f"dataset.reference: {factor or name} is not compared. Add its tag to dataset.group_by.")
        if not (same := [pair for pair in own if pair[1].casefold() == str(name).casefold()]):
            raise InputError(
                f"dataset.reference: there is no group {name!r}. {suggest(str(name), [g for _, g in own])}"
            )
        found |= dict(same)
    return found
