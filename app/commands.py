"""Make a command from a Python function and its flow's parameters, which give the options and their help."""

import inspect
import json
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple, get_args, get_origin

import click

# Settings inside a section that have an option of their own.
_NESTED = {
    "llm_model": ("llm", "model", "A language model to write with. It may cost money."),
    "llm_url": ("llm", "base_url", "An OpenAI-compatible server to use in place of OpenAI."),
    "wikipedia": ("wikipedia", "contact", "Look the ids up online, giving the services this email or URL."),
}


class Shown(NamedTuple):
    """One result as JSON and as text. A failure sets the exit status, and has no JSON if it is only an error."""

    data: Any
    text: str
    failed: bool = False


class FlowCommand(click.Command):
    """A command whose options are read from its parameters only when it is used, so that listing commands is quick."""

    def __init__(
        self, name: str, function: Callable[..., Any], kind: str, show: Callable[[Any, Any], Iterator[Shown]] | None
    ) -> None:
        super().__init__(name, help=inspect.cleandoc(function.__doc__ or "").partition("\n\n")[0], callback=self._run)
        self._function, self._kind_name, self._show = function, kind, show

    @cached_property
    def kind(self) -> Any:
        return resolve_name(f"intempo.data_contracts.settings.{self._kind_name}")

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        self.params = self.params or list(self._options())
        return super().get_params(ctx)

    def _options(self) -> Iterator[click.Parameter]:
        fields, signature = self.kind.model_fields, inspect.signature(self._function).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.values())
        for name in dict.fromkeys([*(name for name in signature if name in fields), *reversed(fields)]):
            if fields[name].description and (takes_any or name in signature):
                yield _option(name, fields[name], name in self.kind.ARGUMENTS)
        for name, (section, _, description) in _NESTED.items():
            if section in fields:
                yield click.Option([f"--{name.replace('_', '-')}"], help=description)
        if self._show:
            yield click.Option(["--json", "as_json"], is_flag=True, help="Print only JSON on standard output.")

    def _run(self, as_json: bool = False, **options: Any) -> None:
        from pydantic_core import to_jsonable_python

        from intempo.tasks.storage.config_files import load_settings

        values = {name: value for name, value in options.items() if name not in _NESTED and value != ()}
        for name, (section, setting, _) in _NESTED.items():
            if name in options:
                values.setdefault(section, {})[setting] = options[name]
        parameters = load_settings(self.kind, values)
        signature = inspect.signature(self._function).parameters
        named = {name: getattr(parameters, name) for name in signature if name in self.kind.model_fields}
        result = self._function(**values | named)
        failed = False
        for shown in self._show(result, parameters) if self._show else ():
            if shown.data is None:
                print(f"intempo: {shown.text}", file=sys.stderr)
            else:
                print(json.dumps(to_jsonable_python(shown.data, fallback=str)) if as_json else shown.text)
            failed |= shown.failed
        if failed:
            sys.exit(1)


def _option(name: str, field: Any, is_argument: bool) -> click.Parameter:
    """Return the option for a field. Values stay text, and are None if not given: the parameters check them."""
    forms = get_args(field.annotation) if get_origin(field.annotation) not in (list, Literal) else ()
    first = (forms or [field.annotation])[0]
    if is_argument:
        return click.Argument([name], required=field.is_required(), nargs=-1 if get_origin(first) is list else 1)
    flag, description = name.replace("_", "-"), field.description
    if first is bool:
        return click.Option(
            [f"--{flag}/--no-{flag}" if field.default else f"--{flag}"], is_flag=True, default=None, help=description
        )
    if field.is_required():
        description += " Required."
    elif field.default not in (None, "", []) and "Default" not in description:
        description += f" Default: {field.default}."
    return click.Option(
        [f"--{flag}"],
        help=description,
        metavar="|".join(get_args(first))
        if get_origin(first) is Literal
        else "N N"
        if get_origin(first) is tuple
        else "N"
        if first in (int, float)
        else None,
        multiple=get_origin(first) is list,
        nargs=2 if get_origin(first) is tuple else 1,
    )
