"""Sound for a report to hold, so that it plays wherever the report is copied."""

from intempo.tasks.audio.encoding import encode


def midi_as_mp3(midi: bytes) -> bytes:
    """Return a MIDI file as audio, which no browser can make of it."""
    from intempo.tasks.audio.synthesis import synthesize  # slow to import

    audio = synthesize(midi)
    return encode(audio.samples, audio.rate, "MP3")
