"""Check the file in which a dataset or a model names its format."""

import json
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from intempo.data_contracts.errors import InputError


def parse_versioned[ModelT: BaseModel](kind: type[ModelT], path: Path, read: Callable[[], bytes]) -> ModelT:
    """Parse what `read` gives for `path`. The defaults of `kind` hold the format and the newest version."""
    wanted, newest = (kind.model_fields[field].default for field in ("format", "format_version"))
    noun, folder = wanted.replace("-", " ").replace("midi", "MIDI"), path.parent
    try:
        content = json.loads(read())
        if content["format"] == wanted and content["format_version"] <= newest:
            return kind.model_validate(content)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not an {noun}: it has no {path.name}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not that of an {noun}") from None
    if content["format"] != wanted:
        raise InputError(f"{folder} is not an {noun}: its format is {content['format']!r}")
    raise InputError(f"{folder} has format version {content['format_version']}; upgrade intempo to open it")
