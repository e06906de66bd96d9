"""The values that a config key can take. Annotate a constructor's argument with one, and `construct` checks it."""

from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from harness.errors import InputError

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Flag = Annotated[bool, Field()]  # on Hydra's command line `no` and `off` are text, which Python would take for true
Name = Annotated[str, Field(pattern=r"\S", description="one name")]

_NAMES = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "string": "text",
    "array": "a list, as in [a,b]",
    "object": "a group of keys",
}


def check(key: str, value: Any, kind: Any) -> None:
    """Raise InputError unless the value is of this type. It converts nothing."""
    if fits(value, kind):
        return
    wanted = in_words(kind)
    if wanted.startswith("text"):
        raise InputError(f"{key} is {value!r}, which is not text. Put it in quotes.")
    raise InputError(f"{key} is {value!r}. Set it to {wanted}.")


def in_words(kind: Any) -> str:
    """The values of this type, such as "a whole number of at least 1, or null"."""
    return _wanted(_adapter(kind).json_schema())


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
