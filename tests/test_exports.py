"""A user can name every class that the public signatures do."""

import inspect
from typing import get_args, get_type_hints

import harness


def classes_in(hint):
    own = {hint} if isinstance(hint, type) and hint.__module__.startswith("harness.") else set()
    return own.union(*map(classes_in, hint if isinstance(hint, list) else get_args(hint)))


def test_every_class_in_a_public_signature_is_exported():
    public = [getattr(harness, name) for name in harness.__all__]
    members = [
        getattr(member, "fget", member)
        for owner in filter(inspect.isclass, public)
        for name, member in inspect.getmembers(owner, lambda m: inspect.isroutine(m) or isinstance(m, property))
        if not name.startswith("_")
    ]
    named = classes_in([hint for each in public + members for hint in get_type_hints(each).values()])
    assert {harness.Request, harness.Picture, harness.Scores, harness.Section} < named <= set(public)
