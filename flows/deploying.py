"""Turn a flow into a Prefect flow whose form has a field for each of its parameters."""

import inspect
from pkgutil import resolve_name
from typing import Annotated, Any, get_args

from prefect import Flow, flow
from prefect.runtime import flow_run
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.settings.base import Parameters
from intempo.tasks.runtime.prefect_runner import PrefectRunner, run_name
from intempo.tasks.storage.config_files import load_settings


def deployed(name: str, function: str, kind: type[Parameters], **defaults: Any) -> Flow[..., Any]:
    """Return the Prefect flow for a `function` under intempo.flows, which is imported only when it runs.

    A field that is left empty was not given, so a config file or the dataset's own settings can supply it.
    """

    def load(values: dict[str, Any]) -> Parameters:
        if values.get("generated"):  # its audio takes the place of the default model and dataset
            values = values | {key: None for key in ("model", "dataset") if values[key] == defaults[key]}
        return load_settings(kind, values)

    def run(*arguments: Any, **named: Any) -> Any:
        parameters = load(dict(zip(fields, arguments, strict=False)) | named)
        with PrefectRunner(parameters.workers) as runner:
            result = resolve_name(f"intempo.flows.{function}")(runner, parameters)
            if type(result).__str__ is not object.__str__:
                runner.note(str(result))
        if getattr(result, "ok", True) is False:
            raise IntempoError(str(result))
        return to_jsonable_python(getattr(result, "results", result), fallback=str)

    def subject() -> str:
        values = flow_run.get_parameters()
        return run_name(name, str(values.get("out") or values.get("dataset") or values.get("config") or ""))

    fields = {key: kind.model_fields[key] for key in (*defaults, *reversed(kind.model_fields))}
    run.__annotations__ = {key: _optional(field) for key, field in fields.items()}
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(key, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=defaults.get(key), annotation=hint)
            for key, hint in run.__annotations__.items()
        ]
    )
    return flow(run, name=name, flow_run_name=subject, validate_parameters=False)  # type: ignore[call-overload]


def _optional(field: Any) -> Any:
    """Return a field's type for the form. A section is a plain mapping there, as part of it may be given elsewhere."""
    is_section = any(inspect.isclass(each) and issubclass(each, BaseModel) for each in get_args(field.annotation))
    kind: Any = dict[str, Any] if is_section else field.annotation
    return Annotated[kind | None, Field(description=field.description)]
