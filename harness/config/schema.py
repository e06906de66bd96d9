"""The values that a config key can take. Annotate a constructor's argument with one, and `construct` checks it."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from harness.errors import InputError

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Flag = Annotated[bool, Field()]  # on Hydra's command line `no` and `off` are text, which Python would take for true
Name = Annotated[str, Field(pattern=r"\S", description="one name")]

# What the core reads of every config, whether it was just composed or comes from a manifest.
SCHEMA = {
    "seed": Whole,
    "published": Any,
    "model": {"name": Any},
    "dataset": {"name": Any},
    "protocol": {"name": Any},
    "shard": {"index": Whole | None, "count": Count | None, "initial_count": Count | None},
    "verdict": {"tolerance": Share, "count_tolerance": Annotated[float, Field(ge=0)]},
    "report": {"individuals": Flag},
    "wandb": {"mode": Any, "project": Any, "entity": Any, "replies_about_real_people": Flag},
}

_NAMES = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "string": "text",
    "array": "a list, as in [a,b]",
    "object": "a group of keys",
}


def check(key: str, value: Any, kind: Any) -> None:
    """Raise InputError unless the value is of this type, or has these keys with their types. It converts nothing."""
    if not isinstance(kind, dict):
        if not fits(value, kind):
            wanted = _wanted(_adapter(kind).json_schema())
            remedy = ", which is not text. Put it in quotes" if wanted.startswith("text") else f". Set it to {wanted}"
            raise InputError(f"{key} is {value!r}{remedy}.")
        return
    if not isinstance(value, Mapping):
        raise InputError(f"{key} is {value!r}, but it is a group of keys. Set one: {key}.KEY=VALUE.")
    for name, own in kind.items():
        dotted = f"{key}.{name}".lstrip(".")
        if name not in value:
            raise InputError(f"the config has no {dotted}. That key cannot be removed.")
        check(dotted, value[name], own)


def fits(value: Any, kind: Any) -> bool:
    try:
        _adapter(kind).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True


def is_checked(annotation: Any) -> bool:
    """A plain `str` or `int` is not: a class may well take a number for a name."""
    kinds = get_args(annotation) if get_origin(annotation) is Union else [annotation]
    return any(get_origin(kind) in (Annotated, Literal) for kind in kinds)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _wanted(schema: dict[str, Any]) -> str:
    if "description" in schema:
        return str(schema["description"])
    if "anyOf" in schema:
        return ", or ".join(map(_wanted, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(map(str, schema["enum"]))
    name = _NAMES.get(schema.get("type", ""), "null")
    if "maximum" in schema:
        return f"{name} from {schema['minimum']} to {schema['maximum']}"
    return f"{name} of at least {schema['minimum']}" if "minimum" in schema else name
