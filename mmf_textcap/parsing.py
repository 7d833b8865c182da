"""From plain values to typed settings, with one message for a wrong one."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from mmf_textcap.errors import InputError
from mmf_textcap.files import read_text

Settings = TypeVar("Settings")
Whole = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1, lt=2**32)]
Factor = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Text = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int else v)]  # as in 2024/
Texts = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or [])]
_REMEDIES = {
    "bool_type": "Give true or false",
    "int_type": "Give a whole number",
    "float_type": "Give a number",
    "string_type": "Give a text, in quotes if YAML would read it otherwise",
    "list_type": "Give a list",
    "dict_type": "Give settings, as in {{key: value}}",
    "dataclass_type": "Give settings, as in {{key: value}}",
    "literal_error": "Give {expected}",
    "greater_than": "Give a number above {gt:g}",
    "greater_than_equal": "Give {ge:g} or more",
    "less_than": "Give less than {lt:,.0f}",
    "less_than_equal": "Give at most {le:,.0f}",
}
_OPEN_SECTIONS = ("params", "downloads", "processors", "pretrained_state_mapping")  # take any key
_adapter: Any = cache(TypeAdapter)


def parse(
    kind: type[Settings],
    values: Any,
    where: str = "",
    others: Literal["forbid", "ignore"] = "forbid",
) -> Settings:
    """The dataclass `kind`. Nothing is converted: "5" is no number, and 1 is not true."""
    try:
        text = json.dumps(values, default=str)
        return _adapter(kind).validate_json(text, strict=True, extra=others)
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda e: e["type"] == "missing")  # perhaps misspelt
    key = ".".join(filter(None, [where, *(part for part in error["loc"] if isinstance(part, str))]))
    details = error.get("ctx", {})
    if error["type"] == "missing":
        raise InputError(f"{key} is missing. Give it.")
    if error["type"] == "value_error":  # from the dataclass's own checks
        raise InputError(f"{key}: {details['error']}".removeprefix(": "))
    if error["type"] == "unexpected_keyword_argument":
        raise InputError(f"{key} is not a setting. Correct or remove it.")
    remedy = _REMEDIES.get(error["type"], "").format(**details) or error["msg"]
    raise InputError(f"{key}={error['input']}: {remedy}.")


def plain(settings: Any) -> dict[str, Any]:
    """The inverse of `parse`."""
    return _adapter(type(settings)).dump_python(settings, mode="json")


def merged(*parts: Mapping[str, Any]) -> dict[str, Any]:
    """Later ones win, key by key and at any depth."""
    whole: dict[str, Any] = {}
    for key, value in (item for part in parts for item in part.items()):
        joins = isinstance(value, Mapping) and isinstance(whole.get(key), Mapping)
        whole[key] = merged(whole[key], value) if joins else value
    return whole


def leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value, under its dotted key."""
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def check_key(known: Mapping[str, Any], key: str, origin: str) -> None:
    """Refuse a key that the `known` defaults lack. What lies below a value is left to `parse`."""
    node: Any = known
    for part in key.partition("[")[0].split("."):
        if isinstance(node, Mapping) and part not in node:
            nearest = get_close_matches(key, list(dict(leaves(known))), n=1, cutoff=0)[0]
            raise InputError(
                f"{origin} sets {key}, which is not a setting. The nearest is {nearest}."
            )
        node = node[part] if isinstance(node, Mapping) and part not in _OPEN_SECTIONS else None


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, as experiments do."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[\d.]+e[-+]?\d+$"), None)


def read_defaults(path: Path) -> dict[str, Any]:
    try:
        return yaml.load(read_text(path), _Loader) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not a valid YAML file: {error}") from None
