"""Take a user's file into the library, once it is known to be playable."""

import shutil
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from fastapi import UploadFile

from intempo.app.studio.making.desk import named
from intempo.app.studio.making.library import UNKNOWN_SUFFIX, Library, Piece
from intempo.app.studio.making.sound import keep_waveform, measure_waveform
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.tasks.inputs.audio_folder import AUDIO_SUFFIXES, may_hold_audio
from intempo.tasks.scores.reading import read_midi


def add_upload(library: Library, upload: UploadFile) -> Piece:
    given = PureWindowsPath(upload.filename or "Upload")  # which splits at either kind of slash
    if not may_hold_audio(given.name):
        raise InputError(f"{given.name} is neither a recording nor a MIDI file")
    suffix = given.suffix.lower() if given.suffix.lower() in AUDIO_SUFFIXES else UNKNOWN_SUFFIX
    with TemporaryDirectory(prefix="intempo-studio-") as scratch:
        with (path := Path(scratch, f"upload{suffix}")).open("wb") as file:
            shutil.copyfileobj(upload.file, file)
        try:
            if suffix in MIDI_SUFFIXES:
                read_midi(path)
                return library.add(path, Piece(name=given.stem, action="upload"))
            measured = measure_waveform(path)
        except IntempoError as error:
            raise named(error, path, given.name) from None
        piece = library.add(path, Piece(name=given.stem, action="upload"))
    damage = [sentence.replace(path.name, given.name) for sentence in measured["damage"]]
    keep_waveform(library, piece, measured | {"damage": damage})
    return piece
