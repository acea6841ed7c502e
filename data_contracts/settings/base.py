"""Settings from a YAML, JSON or TOML file, checked against their model."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from pathlib import Path, PurePath
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from intempo.data_contracts.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


_CHOICES = ("recipe", "stretcher", "kind", "device", "precision", "conditioning", "split")
SettingsT = TypeVar("SettingsT", bound=Settings)


def load_settings(
    model: type[SettingsT], file: Path | None, overrides: Mapping[str, Any], kept: Mapping[str, Any] | None = None
) -> SettingsT:
    """Lay over the defaults the settings `kept` from an earlier run, the file, and each override that is not None."""
    try:
        return model.model_validate(merged({**(kept or {}), **(_read(file) if file else {})}, overrides))
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            near = get_close_matches(name, model.model_fields, n=1)
            hint = f"; did you mean {near[0]!r}?" if near else ""
            raise InputError(f"unknown setting {name!r}{hint}") from None
        problem = first["msg"].removeprefix("Value error, ")
        raise InputError(f"setting {name!r}: {problem}" if name else problem) from None


class _TextLoader(yaml.BaseLoader):
    """Values stay text until their setting's type is known: to YAML, `no` is false and `010` is eight."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return _section((self.construct_object(name), self.construct_object(value)) for name, value in node.value)

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value.lower() in ("", "~", "null") else node.value


def _section(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Names may be in any case, with hyphens or spaces."""
    section = {}
    for written, value in pairs:
        if (name := re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", str(written).strip(" -")).lower()) in section:
            raise ValueError(f"{name} is set twice")
        section[name] = value.lower() if name in _CHOICES and isinstance(value, str) else value
    return section


def _tidied(value: Any) -> Any:
    return _section((name, _tidied(each)) for name, each in value.items()) if isinstance(value, dict) else value


def _read(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        parsers: dict[str, Callable[[str], Any]] = {
            ".toml": tomllib.loads,
            ".json": partial(json.loads, object_pairs_hook=_section),
        }
        values = _tidied(parsers.get(file.suffix.lower(), partial(yaml.load, Loader=_TextLoader))(text))
    except OSError as error:
        raise InputError(f"cannot read the config {file}: {error.strerror}") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"the config {file} is malformed: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise InputError(f"the config {file} must hold 'name: value' settings")
    return values or {}


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for name, value in overrides.items():
        if isinstance(value, Mapping):
            section = result.get(name)
            # A section of another kind shares no settings with the one it replaces.
            inherits = isinstance(section, Mapping) and value.get("kind", section.get("kind")) == section.get("kind")
            value = merged(result[name] if inherits else {}, value) or None
        if value is not None:
            result[name] = str(value) if isinstance(value, PurePath) else value
    return result
