"""From a part of a config to the object that it describes."""

import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from harness.config.packages import is_registered
from harness.config.schema import check, is_checked
from harness.errors import InputError

T = TypeVar("T")

# Keys of a model's or a data set's config that the core reads itself, and does not pass to the constructor.
CORE_KEYS = frozenset({"_target_", "name", "published_as", "paper"})
GROUPS = {"BaseModel": "model", "Benchmark": "dataset", "Method": "method"}  # by the contract that a class fulfils


def construct(settings: Mapping[str, Any], base: Callable[..., T], *, trusted: bool = True) -> T:
    """The object that a `_target_` and its keys describe.

    A stored config may be someone else's, so unless it is trusted it can name only a class that is ours, registered
    or already imported. Unlike Hydra's `instantiate`, this calls nothing but the constructor of a subclass of `base`,
    a class that is typed as a callable because it may be abstract.
    """
    target = str(settings.get("_target_"))
    module, _, name = target.rpartition(".")
    ours = module.startswith(("harness.benchmarks.", "harness.judging.", "harness.models."))
    if not (trusted or ours or module in sys.modules or is_registered(target)):
        raise InputError(f"this run names {target}, which is not part of vlbias. If you trust it, add --trust-code.")
    try:
        kind = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as cause:
        raise InputError(f"cannot load _target_ {target}: {cause}. Install it, or put it on PYTHONPATH.") from cause
    if not (isinstance(kind, type) and issubclass(kind, cast(type, base))):
        raise InputError(f"_target_ {target} is not a subclass of harness.{base.__name__}. Derive it from that.")
    arguments = {key: value for key, value in settings.items() if key not in CORE_KEYS}
    try:
        signature = inspect.signature(kind)
        signature.bind(**arguments)
    except TypeError as cause:
        raise InputError(f"the config's keys do not fit {target}: {cause}. Make the two agree.") from cause
    group = next(GROUPS[parent.__name__] for parent in reversed(kind.__mro__) if parent.__name__ in GROUPS)
    for key, parameter in signature.parameters.items():
        if key in arguments and is_checked(parameter.annotation):
            check(f"{group}.{key}", arguments[key], parameter.annotation)
    return cast(T, kind(**arguments))
