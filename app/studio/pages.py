"""Form fields, error handling and rendering for all of the studio's pages."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, PackageLoader

from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.tasks.reports.rendering import ENVIRONMENT

_ENVIRONMENT = ENVIRONMENT.overlay(
    loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("intempo.tasks.reports")])
)


@dataclass(frozen=True)
class View:
    """One part of the studio, with its link in the navigation."""

    title: str
    address: str
    routes: APIRouter
    warm_up: Callable[[Workspace], object] = lambda _: None  # runs in the background at the start
    # Says whether an address, of any view, is closed for now. It then has no link, and leads to this view.
    hides: Callable[[Workspace, str], bool] = lambda _, __: False


def hidden_by(request: Request, address: str) -> View | None:
    state = request.app.state
    return next((view for view in state.views if view.hides(state.workspace, address)), None)


class Fields(dict[str, str]):
    """A request's form or query fields. A field that was not sent is empty."""

    def __init__(self, request: Request, sent: Mapping[str, Any]) -> None:
        super().__init__({name: value.strip() for name, value in sent.items() if isinstance(value, str)})
        self.request = request

    def __missing__(self, name: str) -> str:
        return ""

    def number(self, name: str, label: str = "") -> float | None:
        if not self[name]:
            return None
        try:
            if math.isfinite(value := float(self[name].replace(",", "."))):
                return value
        except ValueError:
            pass
        raise InputError(f"{label or name} must be a number, not {self[name]!r}")

    def whole(self, name: str) -> int | None:
        if (value := self.number(name)) is not None and not value.is_integer():
            raise InputError(f"{name} must be a whole number, not {self[name]!r}")
        return None if value is None else int(value)

    def link(self, **changes: object) -> str:
        return "?" + urlencode({name: value for name, value in {**self, **changes}.items() if value != ""})


async def _fields(request: Request) -> Fields:
    return Fields(request, await request.form() if request.method == "POST" else request.query_params)


Typed = Annotated[Fields, Depends(_fields)]


def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


Space = Annotated[Workspace, Depends(_workspace)]


class Page:
    """A page being filled. After an error it shows the message, the values so far, and the form as it was typed."""

    def __init__(self, view: str, workspace: Workspace, fields: Fields) -> None:
        self._view = view
        views = [each for each in fields.request.app.state.views if not hidden_by(fields.request, each.address)]
        self.values: dict[str, Any] = {"workspace": workspace, "fields": fields, "views": views, "error": None}

    @contextmanager
    def attempt(self) -> Iterator[dict[str, Any]]:
        try:
            yield self.values
        except (IntempoError, OSError) as error:
            self.values["error"] = self.values["error"] or str(error)

    def response(self) -> HTMLResponse:
        html = _ENVIRONMENT.get_template(f"{self._view}.html").render(**self.values)
        # Back must ask again, as a listening test may have closed the page since.
        return HTMLResponse(html, 400 if self.values["error"] else 200, {"Cache-Control": "no-store"})
