"""What all typed settings share: YAML reading, strictness and readable errors."""

import json
from collections.abc import Mapping
from contextlib import suppress
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from lotcast.core.errors import UserError, suggestion

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 16

CONF = resources.files("lotcast.conf")


class Settings(BaseModel):
    """Frozen, validated settings. An unknown key is an error with a suggestion."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        # A key left blank in YAML means "not set".
        return {
            key: value
            for key, value in given.items()
            if not (isinstance(value, str) and value in ("", "~", "null"))
        }


def _as_json_value(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _label_text(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


#: A learner's parameter. YAML is read as text, so that `01` and `No` stay as they were written.
Value = Annotated[bool | int | float | str, BeforeValidator(_as_json_value)]
Label = Annotated[str, BeforeValidator(_label_text)]
CommaList = Annotated[list[Label], BeforeValidator(_split_commas)]

Checked = TypeVar("Checked", bound=BaseModel)


def check(kind: type[Checked], values: Mapping[str, Any], origin: str) -> Checked:
    """Validate settings, and report the first fault as a UserError that names `origin`."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        if fault["type"] == "value_error":
            why = str(fault["ctx"]["error"])
        else:
            why = f"{fault['msg']}, not {fault['input']!r:.80}."
        raise UserError(f"In {origin}: {where + ': ' if where else ''}{why}") from error


def read_yaml(path: Traversable) -> dict[str, Any]:
    """Read a YAML mapping with every value as text, within limits on size and depth."""
    with path.open("rb") as stream:
        raw = stream.read(MAX_YAML_BYTES + 1)
    if len(raw) > MAX_YAML_BYTES:
        raise UserError(f"{path} is over {MAX_YAML_BYTES:,} bytes, the limit for a recipe.")
    try:
        _check_shape(raw, path)
        values = yaml.load(raw, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML in UTF-8: {error}") from error
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold `key: value` lines. `lotcast init` writes an example.")
    return values


def _check_shape(raw: bytes, path: Traversable) -> None:
    depth = 0
    for event in yaml.parse(raw, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise UserError(f"{path} nests deeper than {MAX_YAML_DEPTH} levels, the limit.")
        if isinstance(event, yaml.AliasEvent):
            raise UserError(
                f"{path} uses the YAML alias *{event.anchor}. Write the value out, "
                "or put it in quotes if it is a column pattern."
            )
