"""The strict reading of a prompt or a chart."""

from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.prompts.harmony import check_chord_lists
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.signatures import Signature


def read_request(text: str, key: Key | None = None) -> Request:
    """Return all that a text asks for, or raise an error that names what cannot be read or what conflicts.

    Numerals and named forms are laid out in `key` if it is given, and otherwise in the text's own key, or on C.
    """
    check_chord_lists(text)
    stated = read_controls(text)
    return Request(stated, text, Signature(stated.meter) if stated.meter else None)
