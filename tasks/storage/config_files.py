"""Read settings from a YAML, JSON or TOML file."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.base import Settings, merged, validated
from intempo.tasks.storage.locations import location

_CHOICES = ("recipe", "stretcher", "kind", "device", "precision", "conditioning", "split", "keep", "format")


def load_settings[SettingsT: Settings](kind: type[SettingsT], values: Mapping[str, Any]) -> SettingsT:
    """Return validated settings from the file that `values` names as `config`, overridden by its other values."""
    given = merged({}, values)
    config = given.pop("config", None)
    return validated(kind, _tidied(merged(_read(location(config)) if config else {}, given)))


class _TextLoader(yaml.BaseLoader):
    """A loader that leaves values as text for pydantic, as YAML would read `no` as false and `010` as eight."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return _section((self.construct_object(name), self.construct_object(value)) for name, value in node.value)

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value.lower() in ("", "~", "null") else node.value


def _section(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Return a mapping of settings whose names may have been written in any case, with hyphens or spaces."""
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
