"""What all settings, and all flows' parameters, have in common."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from intempo.data_contracts.errors import InputError


class Settings(BaseModel):
    """Values that decide a result. Those with a description are also options of its command."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


class Parameters(Settings):
    """All that a run of a flow is told: its settings, where its files are, and how to run.

    The flow's command, Python function and deployment are all made from this one object.
    """

    ARGUMENTS: ClassVar[tuple[str, ...]] = ()  # given by position on the command line

    config: str | None = Field(None, description="A YAML, JSON or TOML file of further settings.")
    workers: int | None = Field(None, description="Worker processes. Default: one for each core.")

    @property
    def subject(self) -> str:
        """Return what the run works on, to name it by."""
        return str(next(filter(None, (getattr(self, name, None) for name in ("out", *self.ARGUMENTS))), ""))

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def settings_of[SettingsT: Settings](
        self, kind: type[SettingsT], kept: Mapping[str, Any] | None = None
    ) -> SettingsT:
        """Return the settings among these parameters. Any that was not given is `kept` from an earlier run."""
        given = {name: value for name, value in self.given().items() if name in kind.model_fields}
        return validated(kind, merged(kept or {}, given) | {name: None for name in given if given[name] is None})


class WritingParameters(Parameters):
    overwrite: bool = Field(False, description="Also replace files that intempo did not write, or that were edited.")


def validated[SettingsT: Settings](kind: type[SettingsT], values: Mapping[str, Any]) -> SettingsT:
    """Return the settings, or raise an InputError that names the first fault."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] == "missing")
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            near = get_close_matches(name, kind.model_fields, n=1)
            raise InputError(f"unknown setting {name!r}" + (f"; did you mean {near[0]!r}?" if near else "")) from None
        if first["type"] == "missing" and name in kind.model_fields:
            raise InputError(f"{name} is needed: give --{name.replace('_', '-')}") from None
        problem = first["msg"].removeprefix("Value error, ")
        raise InputError(f"setting {name!r}: {problem}" if name else problem) from None


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Lay each override that is not None over `base`, section by section. Paths become text."""
    result = dict(base)
    for name, value in overrides.items():
        if isinstance(value, Mapping):
            section = result.get(name)
            # A section of another kind shares no settings with the one it replaces.
            inherits = isinstance(section, Mapping) and value.get("kind", section.get("kind")) == section.get("kind")
            value = merged(result[name] if inherits else {}, value) or None
        if value is not None:
            result[name] = str(value) if hasattr(value, "with_suffix") else value
    return result
