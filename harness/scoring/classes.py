"""A classifier's classes, each known by any of its names: "suit" is ImageNet's "suit, suit of clothes"."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from harness.errors import InputError, some, suggest
from harness.scoring.naming import tidy

CLASSIFIED = "class"  # the `finish` of a reply that is a class's name, and no free text
MOST_SUGGESTED = 5  # names that get their near matches in one error

_BETWEEN_WORDS = re.compile(r"(?<=\w)[\s_-]+(?=\w)")


def names_of(name: str) -> list[str]:
    return name.split(", ")


def distinct(classes: Sequence[str]) -> list[str]:
    """ImageNet has two classes called "crane". Such classes get their numbers as a further name."""
    counts = Counter(classes)
    return [name if counts[name] == 1 else f"{name}, class {place}" for place, name in enumerate(classes)]


def shadowed(classes: Collection[str]) -> list[str]:
    """Those whose whole name is also one of another's, as ImageNet's "missile" is of its "projectile, missile"."""
    parts = {_spelling(part) for one in classes for part in names_of(one) if part != one}
    return sorted(one for one in classes if _spelling(one) in parts)


def counted_as(classes: Collection[str], labels: Collection[str], synonyms: Mapping[str, str]) -> dict[str, str]:
    """The name under which each class and each label is counted. A class that a label names counts as that label.

    A whole name goes before one of several, and a synonym before a label. Raises InputError for a name that could mean
    several classes.
    """
    as_label, as_synonym = _finder(labels), _finder(synonyms)
    synonyms = {synonym: as_label(name) or name for synonym, name in synonyms.items()}
    counted = {label: synonyms.get(as_synonym(label) or "", label) for label in labels}
    wanted = {*counted.values(), *(synonym for synonym in synonyms if not as_label(synonym))}
    known = _known_by(classes, {*wanted, *synonyms}, wanted)
    shortened = _first_names(classes, {*labels, *wanted, *synonyms.values()})
    if not any(len(names_of(one)) > 1 for one in classes):  # it may be the labels that have several names
        shortened |= _labels_of_parts(classes, set(counted.values()))
    merged: dict[str, str] = {}
    for one, names in known.items():
        if mapped := [synonyms[name] for name in names if name in synonyms]:
            counted[one] = mapped[0]
        else:
            counted[one] = names[0] if names else shortened[one]
            merged |= dict.fromkeys(names, counted[one])
    return {name: merged.get(meaning, meaning) for name, meaning in counted.items()}


def check_predictable(
    names: Collection[str], classes: Collection[str], counted: Mapping[str, str], remedy: str
) -> None:
    """Refuse the names that no class is counted as: they could only ever be wrong."""
    predictable = {counted[one] for one in classes}
    if absent := sorted(name for name in names if counted[name] not in predictable):
        known = [part for one in classes for part in names_of(one)]
        lines = [f"{name!r:.80}. {_near(name, known)}" for name in absent[:MOST_SUGGESTED]]
        more = [f"and {len(absent) - len(lines):,} more."] if len(absent) > len(lines) else []
        lead = f"the model can never predict {len(absent):,} of the {len(names):,} classes that it is asked for:"
        raise InputError("\n  ".join([lead, *lines, *more]) + f"\n{remedy}")


def _near(name: str, known: Collection[str]) -> str:
    """For "guitar", "acoustic guitar" is nearer than "jaguar"."""
    longer = [one for one in known if f" {_spelling(name)} " in f" {_spelling(one)} "]
    return f"Did you mean {some(longer)}?" if longer else suggest(name, known)


def _spelling(name: str) -> str:
    """`Lab_coat` is "lab coat", but "-1" is not "1"."""
    return _BETWEEN_WORDS.sub(" ", tidy(name).casefold())


def _finder(names: Collection[str]) -> Callable[[str], str | None]:
    """Case counts only where it tells two names apart, as with handwritten letters."""
    spelled = defaultdict(list)
    for name in names:
        spelled[_spelling(name)].append(name)

    def find(name: str) -> str | None:
        alike = spelled.get(_spelling(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    return find


def _known_by(classes: Collection[str], names: Collection[str], needed: Collection[str]) -> dict[str, list[str]]:
    """For each class, the names that mean it and no other. Those that are `needed` must not be in doubt."""
    find, wholes = _finder(names), set(map(_spelling, classes))
    known: dict[str, list[str]] = {}
    owners: dict[str, dict[str, str]] = defaultdict(dict)
    for one in sorted(classes):
        parts = [one] if find(one) else [part for part in names_of(one) if _spelling(part) not in wholes]
        known[one] = [name for name in map(find, parts) if name is not None]
        for name in known[one]:
            owners[name][_spelling(one)] = one
    shared = {name for name, own in owners.items() if len(own) > 1}
    if ambiguous := shared.intersection(needed):
        name = min(ambiguous)
        raise InputError(
            f"{name!r} is a name of several classes: {some([*map(repr, owners[name].values())])}. Use a name that only "
            "one has, or say what each counts as in a table of `synonym` and `name`, given as dataset.synonyms."
        )
    return {one: [name for name in own if name not in shared] for one, own in known.items()}


def _first_names(classes: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Each class under its first name, unless that is another's too."""
    wholes, reserved = set(map(_spelling, classes)), set(map(_spelling, taken))
    firsts = Counter(names_of(whole)[0] for whole in wholes)

    def short(one: str) -> str:
        if _spelling(one) in reserved:
            return one
        first = _spelling(names_of(one)[0])
        return (names_of(one)[0] if firsts[first] == 1 and first not in reserved else one).casefold()

    return {one: short(one) for one in classes}


def _labels_of_parts(classes: Collection[str], labels: Collection[str]) -> dict[str, str]:
    owners = defaultdict(set)
    for label in labels:
        for part in names_of(label):
            owners[_spelling(part)].add(label)
    return {one: min(own) for one in classes if len(own := owners[_spelling(one)]) == 1}
