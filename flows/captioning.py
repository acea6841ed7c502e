"""Appendix F of the Mustango paper: excerpts, tags, captions, and control sentences."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.sentences import control_sentences, controls_of, draw_topics, full_stop
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.settings.evaluation import CaptionSettings
from intempo.data_contracts.settings.parameters import CaptionParameters
from intempo.data_contracts.sources import Rejection
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.captioning.excerpts import study_track
from intempo.tasks.captioning.writing import load_tagger, write_captions
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.language.language_model import LanguageModel
from intempo.tasks.musicbench.clips import audio_name
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.cache import Memo
from intempo.tasks.storage.files import json_lines, write_atomically
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.locks import claimed
from intempo.tasks.storage.outputs import FolderOutputs
from intempo.tasks.storage.remembering import remembered

_REVISION = 2  # raise when a track would be studied otherwise
_TABLES = ("prompts_none.jsonl", "prompts_all.jsonl", "prompts_mix.jsonl", "rejected.jsonl")


@dataclass(frozen=True)
class CaptionedTrack:
    name: str
    excerpt: Path
    study: dict[str, Any]
    caption: str
    writer: str


def caption_tracks(
    runner: Runner, audio: Path, work: Path, settings: CaptionSettings
) -> tuple[list[CaptionedTrack], list[Rejection]]:
    """Caption every track in a folder. `work` keeps the studies, so each track is studied once."""
    folder = AudioFolder(audio)
    paths = {name: folder.root / name for name in folder.tracks}
    if not paths:
        raise InputError(f"{audio} holds no audio files")
    keys = {name: digest(_REVISION, name, folder.identity(path), settings.seed) for name, path in paths.items()}
    excerpts = {name: work / "excerpts" / f"{key}.flac" for name, key in keys.items()}
    fetch_extractors()
    with Memo(work / "captions.sqlite") as memo:
        files = {name: (key, (paths[name], name, excerpts[name])) for name, key in keys.items()}
        for name, key in keys.items():
            if not excerpts[name].exists() and "reason" not in (memo.get(key) or ("reason",)):
                memo.put(key, None)
        studies = remembered(runner, memo, "study", files, partial(_study, settings.seed), most=1)
        usable = {name: study for name, study in studies.items() if "reason" not in study}
        if settings.tagger:
            tags = runner.run("tag", audio, _tags, runner, [excerpts[name] for name in usable], settings.tagger, memo)
            usable = {
                name: study | {"model_tags": each} for (name, study), each in zip(usable.items(), tags, strict=True)
            }
    rejections = [
        Rejection(name, row, **study) for row, (name, study) in enumerate(studies.items(), 1) if name not in usable
    ]
    if not usable:
        raise InputError(f"no file in {audio} is usable: {rejections[0].detail}")
    captions = runner.run("write captions", audio, write_captions, list(usable.values()), settings.llm)
    tracks = [
        CaptionedTrack(name, excerpts[name], usable[name], *each) for name, each in zip(usable, captions, strict=True)
    ]
    return tracks, rejections


def _study(seed: int, track: tuple[Path, str, Path]) -> dict[str, Any]:
    path, name, excerpt = track
    study, flac = study_track(path, name, seed)
    if flac:
        write_atomically(excerpt, flac)
    return study


def _tags(runner: Runner, excerpts: list[Path], tagger: str, memo: Memo) -> list[list[str]]:
    keys = {path: digest(path.name, tagger) for path in excerpts}
    if untagged := [path for path, key in keys.items() if memo.get(key) is None]:
        tag = load_tagger(tagger)
        with runner.progress("tag", len(untagged), "track") as advance:
            for path in untagged:
                memo.put(keys[path], tag(path))
                advance(1)
    return [memo.get(key) for key in keys.values()]


def caption_music(runner: Runner, parameters: CaptionParameters) -> dict[str, Any]:
    settings, overwrite = parameters.settings_of(CaptionSettings), parameters.overwrite
    audio, out = location(parameters.audio), location(parameters.out)
    FolderOutputs(out, overwrite).check(
        [*_TABLES, *(f"audio/{_excerpt_file(name)}" for name in AudioFolder(audio).tracks)]
    )
    if settings.llm:
        with LanguageModel(settings.llm) as model:
            model.check_key()
    with claimed(out, ".intempo-captions", "captioning", overwrite) as (local, work):
        tracks, rejections = caption_tracks(runner, audio, work, settings)
        files: dict[str, str | Path] = {}
        tables: dict[str, list[dict[str, Any]]] = {"none": [], "all": [], "mix": []}
        for track in tracks:
            file = _excerpt_file(track.name)
            files[f"audio/{file}"] = track.excerpt
            rng = rng_for(settings.seed, track.name, "captions")
            sentences = control_sentences(controls_of(Features.from_record(track.study["features"]), None, rng), rng)
            mix = draw_topics(list(sentences), BuildSettings().sentence_weights, rng)
            for version, topics in (("none", []), ("all", list(sentences)), ("mix", mix)):
                prompt = " ".join([full_stop(track.caption), *(sentences[topic] for topic in topics)])
                origin = {"track": track.name, "track_offset": track.study["start"], "writer": track.writer}
                tables[version].append({"file": file, "prompt": prompt, **origin, **track.study["features"]})
        for name, rows in zip(_TABLES, [*tables.values(), [*map(asdict, rejections)]], strict=True):
            files[name] = json_lines(rows)
        FolderOutputs(local, overwrite).write(files).report(runner.note)
    return {"clips": len(tracks), "rejected": len(rejections), "out": str(out.absolute())}


def _excerpt_file(track: str) -> str:
    return f"{audio_name(track, 0, 0)}.flac"
