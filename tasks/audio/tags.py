"""Tags in the audio that is written: a plan's tempo and key, or all that an edited file came with."""

import base64
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import mutagen
from mutagen import id3
from mutagen.flac import FLAC, Picture, VCommentDict
from mutagen.mp3 import MP3
from mutagen.mp4 import MP4Cover
from mutagen.oggvorbis import OggVorbis
from mutagen.wave import WAVE

from intempo.data_contracts.plan import Plan
from intempo.data_contracts.signatures import Signature
from intempo.tasks.audio.decoding import read_tags
from intempo.tasks.audio.riff import HAS_ROOT, IS_LONG, MIDDLE_C, STRETCHES, Acid, Chunk, chunks_of, wave_of

_FILES: dict[str, Any] = {"WAV": WAVE, "FLAC": FLAC, "OGG": OggVorbis, "MP3": MP3}
_ID3_FRAMES = {
    **{"title": "TIT2", "artist": "TPE1", "album": "TALB", "albumartist": "TPE2", "composer": "TCOM", "genre": "TCON"},
    **{"date": "TDRC", "tracknumber": "TRCK", "discnumber": "TPOS", "copyright": "TCOP", "publisher": "TPUB"},
    **{"isrc": "TSRC", "bpm": "TBPM", "initialkey": "TKEY", "comment": "COMM", "lyrics": "USLT"},
}
_FROM_FFMPEG = {"album_artist": "albumartist", "track": "tracknumber", "disc": "discnumber"} | {
    frame.lower(): name for name, frame in _ID3_FRAMES.items()
}
# These describe the container that they were in, not the music.
_CONTAINER_TAGS = re.compile(r"encoder|.*_brands?|minor_version|handler_name|vendor_id|duration|tlen|itunsmpb|id3v2_.*")
_CHUNKS_MADE_ANEW = (b"fmt ", b"data", b"fact", b"PEAK", b"levl", b"MD5 ", b"id3 ", b"ID3 ")
_OGG_PICTURE = "metadata_block_picture"


@dataclass(frozen=True)
class Tags:
    comments: Mapping[str, list[str]]  # under their Vorbis names, in lower case
    pictures: list[Picture] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)  # for WAV
    frames: id3.ID3 | None = None  # for WAV and MP3; without them, they are made from the comments and pictures

    @classmethod
    def of_plan(cls, plan: Plan) -> Self:
        comments, bpm, key = {}, plan.features.bpm, plan.features.key
        if bpm:
            comments["bpm"] = [f"{round(bpm, 3):g}"]
        if key:
            comments["initialkey"] = [key.tonic_name + "m" * (key.mode == "minor")]
        return cls(comments, chunks=[_acid(plan, bpm).chunk()] if bpm else [])

    @classmethod
    def of_file(cls, path: Path) -> Self:
        content = path.read_bytes()
        chunks = [Chunk(name, bytes(body)) for name, body in chunks_of(content) if name not in _CHUNKS_MADE_ANEW]
        try:
            file = mutagen.File(io.BytesIO(content))
            own = None if file is None else file.tags
            pictures = [] if own is None else [*_pictures(file)]
        except (mutagen.MutagenError, ValueError):  # FFmpeg forgives more, and still gives the text
            own, pictures = None, []
        if isinstance(own, VCommentDict):
            comments = {name: values for name, values in own.as_dict().items() if name != _OGG_PICTURE}
        else:
            read = {re.sub("^lyrics-.*", "lyrics", name): text for name, text in read_tags(path).items()}
            names = (name for name in read if not _CONTAINER_TAGS.fullmatch(name))
            comments = {_FROM_FFMPEG.get(name, name): [read[name]] for name in names}
        return cls(comments, pictures, chunks, own if isinstance(own, id3.ID3) else None)

    def lengthened(self, seconds: float) -> Self:
        """Return the tags for a file that now lasts longer. A DAW would squeeze it into its old count of beats."""
        chunks = []
        for chunk in self.chunks:
            if chunk.name == b"acid" and 0 < (acid := Acid.parse(chunk.content)).bpm < 10_000:
                chunk = acid._replace(flags=acid.flags | IS_LONG, beats=round(acid.bpm * seconds / 60)).chunk()
            chunks.append(chunk)
        return replace(self, chunks=chunks)

    def written_into(self, content: bytes, container: str) -> bytes:
        buffer = io.BytesIO(wave_of([*chunks_of(content), *self.chunks]) if container == "WAV" else content)
        file, options = _FILES[container](buffer), {}
        if file.tags is None:
            file.add_tags()
        if isinstance(file.tags, id3.ID3):
            for frame in self._made_frames() if self.frames is None else self.frames.values():
                if frame.FrameID != "TLEN":
                    file.tags.add(frame)
            if self.frames is None or self.frames.version < (2, 4):  # more programs read 2.3
                file.tags.update_to_v23()
                options = {"v2_version": 3}
        else:
            self._add_comments(file)
        if file.tags or self.pictures:
            buffer.seek(0)
            file.save(buffer, **options)
        return buffer.getvalue()

    def _made_frames(self) -> Iterator[id3.Frame]:
        for name, texts in self.comments.items():
            if name == "bpm":  # ID3 takes a whole number
                texts = [re.sub(r"\d+\.\d+", lambda number: str(round(float(number[0]))), text) for text in texts]
            kind = _ID3_FRAMES.get(name, "TXXX")
            text = "\n".join(texts) if kind == "USLT" else texts
            yield id3.Frames[kind](encoding=id3.Encoding.UTF8, desc=name.upper() * (kind == "TXXX"), text=text)
        for each in self.pictures:
            yield id3.APIC(encoding=id3.Encoding.UTF8, mime=each.mime, type=each.type, desc=each.desc, data=each.data)

    def _add_comments(self, file: Any) -> None:
        for name, texts in self.comments.items():
            file[re.sub("[^ -<>-}]", "_", name).upper()] = texts
        if "initialkey" in file:  # programs disagree on its name
            file.setdefault("KEY", file["initialkey"])
        if isinstance(file, FLAC):
            for picture in self.pictures:
                file.add_picture(picture)
        elif self.pictures:
            file[_OGG_PICTURE] = [base64.b64encode(picture.write()).decode() for picture in self.pictures]


def _acid(plan: Plan, bpm: float) -> Acid:
    features, key = plan.features, plan.features.key
    signature = plan.signature or Signature(features.meter or 4)
    quarters = Fraction(4 * signature.count, signature.unit * signature.beats)  # in a beat; a DAW's tempo counts them
    beats = round(plan.duration * bpm / 60) * quarters
    finer = beats.denominator if plan.is_loop else 1  # a bar of 7/8 is whole only in eighths
    flags = STRETCHES | HAS_ROOT * bool(key) | IS_LONG * (not plan.is_loop)
    root = MIDDLE_C + (key.tonic if key else 0)
    return Acid(flags, root, round(beats * finer), signature.unit, signature.count, float(bpm * quarters * finer))


def _pictures(file: Any) -> Iterator[Picture]:
    if isinstance(file, FLAC):
        yield from file.pictures
    elif isinstance(file.tags, VCommentDict):
        yield from (Picture(base64.b64decode(text)) for text in file.tags.get(_OGG_PICTURE, ()))
    elif isinstance(file.tags, id3.ID3):
        yield from (_picture(each.data, each.mime, each.type, each.desc) for each in file.tags.getall("APIC"))
    else:
        for cover in file.tags.get("covr", ()):
            mime = "image/png" if cover.imageformat == MP4Cover.FORMAT_PNG else "image/jpeg"
            yield _picture(bytes(cover), mime, id3.PictureType.COVER_FRONT, "")


def _picture(data: bytes, mime: str, kind: int, description: str) -> Picture:
    picture = Picture()
    picture.data, picture.mime, picture.type, picture.desc = data, mime, kind, description
    return picture
