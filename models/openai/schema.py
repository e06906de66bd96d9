"""Notices, in the first replies, a server that accepts a JSON schema and does not enforce it."""

import json
from collections.abc import Mapping
from typing import Any

import jsonschema
import referencing
from referencing.exceptions import Unresolvable

from harness.errors import InputError

TRUSTED_AFTER = 20  # replies that fit the schema; a later misfit is the model's, and is stored like any reply


class SchemaCheck:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        kind = jsonschema.validators.validator_for(schema)
        try:
            kind.check_schema(dict(schema))
        except jsonschema.SchemaError as cause:
            raise InputError(f"protocol.schema is not a JSON schema: {cause.message}. Fix it.") from cause
        self._validator = kind(schema, registry=referencing.Registry())  # an empty one: a $ref fetches nothing
        self._opening = {"object": "{", "array": "["}.get(str(schema.get("type")), "")
        self._fitting = 0

    def allows(self, text: str, *, cut: bool) -> bool:
        if self._fitting >= TRUSTED_AFTER:
            return True
        if cut or not text.strip():
            return not text.strip() or text.lstrip().startswith(self._opening)
        try:
            fits = self._validator.is_valid(json.loads(text, strict=False))
        except (ValueError, RecursionError):
            return False
        except Unresolvable as cause:
            raise InputError(f"protocol.schema refers to {cause.ref}. Put that part in the schema itself.") from cause
        self._fitting += fits
        return fits
