"""The words with which to ask for more of a piece."""

from contextlib import suppress

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.prompts.request import read_request
from intempo.data_contracts.prompts.strict.passage import read_passage
from intempo.model.planning.layout import changes_pace


def style_of(plan: Plan | None, prompt: str) -> str:
    """Return a piece's prompt without its controls, which would undo any that the piece has been given since."""
    words = ""
    with suppress(InputError):  # the first release took prompts that are now refused
        words = read_passage(plan.description if plan.sections else prompt).description if plan else ""
    if _states_nothing(words):
        return words
    # What is left is a form or a change, as in "twelve-bar blues". Its last word names the style, and is kept first.
    kept = ""
    for word in reversed(words.split()):
        if _states_nothing(longer := f"{word} {kept}".strip()):
            kept = longer
    return kept


def _states_nothing(words: str) -> bool:
    try:
        asked = read_request(words)
    except InputError:
        return False
    harmony = asked.stated.chords or asked.stated.key or asked.key_changes
    return not (harmony or asked.sections or asked.bars or asked.seconds or asked.stated.tempo or changes_pace(asked))
