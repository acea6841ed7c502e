"""Options and output that the commands share."""

import json
from dataclasses import asdict, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option


class RecipeName(StrEnum):
    default = "default"
    paper = "paper"


AsJson = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Prune = Annotated[bool, Option("--prune", help="Let a rebuild drop held-out sources, or over a tenth of them all.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files that intempo did not write, or that were edited.")
]
Workers = Annotated[int | None, Option(help="Worker processes. Default: one for each core.")]
Seed = Annotated[int | None, Option(help="Decides every random draw. Default: 0.")]
Config = Annotated[Path | None, Option(help="A YAML or TOML file of further settings.")]
Device = Annotated[str | None, Option(help="cuda, mps or cpu. Default: the best that there is.")]
LlmModel = Annotated[str | None, Option(help="A language model to write with. It may cost money.")]
LlmUrl = Annotated[str | None, Option(help="An OpenAI-compatible server to use in place of OpenAI.")]
RecipeOption = Annotated[
    RecipeName | None, Option(case_sensitive=False, help="'paper' follows the Mustango paper to the letter.")
]


def show(result: Any, as_json: bool, text: str) -> None:
    if is_dataclass(result) and not isinstance(result, type):
        result = asdict(result)
    print(json.dumps(result, default=str) if as_json else text)
