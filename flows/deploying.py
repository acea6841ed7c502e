"""Turn a flow into a Prefect flow whose form has a field for each of its parameters."""

from inspect import Parameter, Signature, isclass
from pkgutil import resolve_name
from typing import Annotated, Any, get_args

from prefect import Flow, flow
from prefect.runtime import flow_run
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python

from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.settings.base import Parameters, Settings
from intempo.tasks.runtime.prefect_runner import PrefectRunner, run_name
from intempo.tasks.storage.config_files import load_settings


class _Given(Settings):
    """The values of a form and of its config file, before they are checked."""

    model_config = ConfigDict(extra="allow")


def deployed(name: str, function: str, kind: type[Parameters], **defaults: Any) -> Flow[..., Any]:
    """Return the Prefect flow for a `function` under intempo.flows, which is imported only when it runs.

    A field that is left empty, or at its default, was not given, so a config file can supply it.
    The fields in `defaults` come first, and may be given by position.
    """

    def load(values: dict[str, Any]) -> Parameters:
        changed = {key: value for key, value in values.items() if value != defaults.get(key)}
        given = load_settings(_Given, changed).model_dump()
        unwanted = ["model", "dataset"] if given.get("generated") else []  # its audio takes their place
        unwanted += ["config"] if changed.get("config") else []  # the one that was given is read already
        return load_settings(kind, {key: defaults[key] for key in defaults if key not in unwanted} | given)

    def run(*arguments: Any, **named: Any) -> Any:
        parameters = load(dict(zip(defaults, arguments, strict=False)) | named)
        with PrefectRunner(parameters.workers) as runner:
            result = runner.logged(resolve_name(f"intempo.flows.{function}"), parameters)
        if getattr(result, "ok", True) is False:
            raise IntempoError(str(result))
        return to_jsonable_python(getattr(result, "results", result), fallback=str)

    def subject() -> str:
        try:
            return run_name(load(flow_run.get_parameters()).subject) or name
        except IntempoError:  # the run itself reports it
            return name

    options_first = sorted(kind.model_fields, key=lambda key: not kind.model_fields[key].description)
    run.__annotations__ = {key: _optional(kind.model_fields[key]) for key in (*defaults, *options_first)}
    run.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(
                key,
                Parameter.POSITIONAL_OR_KEYWORD if key in defaults else Parameter.KEYWORD_ONLY,
                default=defaults.get(key),
                annotation=hint,
            )
            for key, hint in run.__annotations__.items()
        ]
    )
    return flow(run, name=name, flow_run_name=subject, validate_parameters=False)  # type: ignore[call-overload]


def _optional(field: Any) -> Any:
    """Return a field's type for the form. A section is a plain mapping there, as part of it may be given elsewhere."""
    is_section = any(isclass(each) and issubclass(each, BaseModel) for each in get_args(field.annotation))
    kind: Any = dict[str, Any] if is_section else field.annotation
    return Annotated[kind | None, Field(description=field.description)]
