"""The words of a request, some of which may be in files."""

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.generation_parameters import PlanParameters
from intempo.tasks.storage.locations import location

_MOST_BYTES = 1 << 20


def whole_prompt(parameters: PlanParameters) -> str:
    """Return the prompt, and below it the text of any chart file."""
    if not parameters.chart:
        return parameters.prompt
    return f"{parameters.prompt}\n{_read_text(parameters.chart, 'chart')}".strip()


def read_lyrics(given: str) -> str:
    """Return the words themselves, or those of the file that they name."""
    return given if "\n" in given or not given.lower().endswith(".txt") else _read_text(given, "lyrics")


def _read_text(name: str, what: str) -> str:
    path = location(name)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"cannot read the {what}: {name} is over {_MOST_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the {what} in {name}: {error.strerror or error}") from None
    except UnicodeError:
        raise InputError(f"cannot read the {what}: {name} is not UTF-8 text; save it as UTF-8") from None
    if not text.strip():
        raise InputError(f"cannot read the {what}: {name} is empty")
    return text
