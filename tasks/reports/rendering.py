"""Render the reports and cards from templates. HTML templates escape whatever they are given."""

import re
import shlex
from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from intempo.tasks.reports.axes import chord_names, clock, time_ticks
from intempo.tasks.reports.pictures import frequency_ticks, piano_roll
from intempo.tasks.reports.players import midi_as_mp3

ENVIRONMENT = Environment(
    loader=PackageLoader("intempo.tasks.reports"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
ENVIRONMENT.filters |= {each.__name__: each for each in (chord_names, clock, midi_as_mp3, piano_roll, time_ticks)}
ENVIRONMENT.globals["frequency_ticks"] = frequency_ticks()
ENVIRONMENT.filters["code"] = lambda text: "`" + re.sub(r"[`|\s]", " ", text) + "`"  # so that it stays text
ENVIRONMENT.filters["shell_word"] = shlex.quote
ENVIRONMENT.filters["thousands"] = "{:,}".format
ENVIRONMENT.filters["data_uri"] = lambda content, kind: f"data:{kind};base64,{b64encode(content).decode()}"


def _estimate(score: dict[str, Any]) -> str:
    if score["missing"]:
        return "–"
    form = ".3g" if score["model"] else ".1f"
    return f"{score['value']:{form}} ({score['low']:{form}} to {score['high']:{form}}; {score['clips']})"


ENVIRONMENT.filters["estimate"] = _estimate


def render(template: str, **values: Any) -> str:
    return ENVIRONMENT.get_template(template).render(**values)
