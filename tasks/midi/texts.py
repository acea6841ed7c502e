"""Read each MIDI file's texts and MusicBrainz recording ids from a table."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.sources import MAX_CAPTION_CHARACTERS, Rejection
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import CAPTION_COLUMN, FILE_COLUMN, plain_text, relative_name
from intempo.tasks.inputs.table import Row, read_table

_COLUMNS = {
    "file": (*FILE_COLUMN, "midi", "midi_file", "midi_path", "md5", "id", "name"),
    "text": (*CAPTION_COLUMN, "review", "summary"),
    "mbid": ("mbid", "musicbrainz_id", "recording_id", "recording_mbid"),
}
_MBID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Listing:
    texts: list[str] = field(default_factory=list)
    recordings: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(dict.fromkeys(self.texts))[:MAX_CAPTION_CHARACTERS]


def read_listings(table: Path, midi: Path, by_md5: dict[str, str]) -> tuple[dict[str, Listing], list[Rejection]]:
    """Return each file's listing, and the rows that match no file. Rows may name a file by its MD5, and repeat it."""
    listings: dict[str, Listing] = defaultdict(Listing)
    rejections = []
    rows = _metamidi_rows(table, by_md5) or read_table(table, _COLUMNS, [("file",), ("text", "mbid")])
    folder = AudioFolder(midi, MIDI_SUFFIXES, named=[relative_name(cells["file"]) for _, cells in rows])
    for number, cells in rows:
        name = relative_name(cells["file"])
        try:
            listing = listings[by_md5.get(name.lower()) or folder.name_of(folder.find(name))]
        except UnusableAudioError as error:
            rejections.append(Rejection(name, number, error.reason, error.detail))
            continue
        listing.texts += filter(None, [plain_text(cells.get("text", ""))])
        recordings = _MBID.findall(cells.get("mbid", "").lower())
        if cells.get("mbid") and not recordings:
            raise InputError(f"{table}, row {number}: {cells['mbid'][:60]!r} is not a MusicBrainz id")
        listing.recordings += recordings
    if rejections and not listings:
        raise InputError(f"no row of {table} names a MIDI file in the folder; {rejections[0].detail}")
    return listings, rejections


def _metamidi_rows(table: Path, by_md5: dict[str, str]) -> list[Row]:
    """Return the rows of MetaMIDI's map from MD5 to recording ids, or none if the table is another file."""
    if not table.name.lower().startswith("mmd_md5_to_mbid"):
        return []
    try:
        matches = json.loads(table.read_bytes())
        return [(0, {"file": md5, "mbid": " ".join(matches[md5])}) for md5 in by_md5 if md5 in matches]
    except (ValueError, TypeError):
        raise InputError(f"{table} is not MetaMIDI's map from MD5 to MusicBrainz ids") from None


def piece_text(
    listed: str, found: tuple[str, str] | None, earlier: dict[str, Any], own: Callable[[], str]
) -> dict[str, str]:
    """Return a piece's text and its origin: the table, Wikipedia now or in an earlier build, or its own notes."""
    if not listed and not found and earlier.get("text_from", "").startswith("wikipedia"):
        found = earlier["text"], earlier["text_from"]
    text, origin = (listed, "table") if listed else found or (own(), "notes")
    return {"text": text, "text_from": origin}
