"""Appendix F of the Mustango paper: excerpts, tags, captions, and control sentences."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.settings.base import load_settings
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.evaluation import CaptionSettings
from intempo.data_contracts.features import Features
from intempo.tasks.storage.files import write_atomically
from intempo.data_contracts.prompts.sentences import control_sentences, controls_of, draw_topics, full_stop
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.sources import Rejection
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.storage.cache import Memo
from intempo.tasks.captioning.excerpts import study_track
from intempo.tasks.captioning.writing import load_tagger, write_captions
from intempo.tasks.musicbench.clips import audio_name
from intempo.tasks.storage.locks import claimed
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.outputs import FolderOutputs
from intempo.tasks.language.language_model import LanguageModel
from intempo.tasks.runtime.workers import Loss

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
        studies = {name: memo.get(key) for name, key in keys.items()}
        new = [
            [name] for name, study in studies.items() if not study or not ("reason" in study or excerpts[name].exists())
        ]
        for name, study, flac in runner.map_files("study", partial(_study, folder.root, settings.seed), new, _lost):
            if flac:
                write_atomically(excerpts[name], flac)
            memo.put_unless_passing(keys[name], study)
            studies[name] = study
        usable = {name: study for name, study in studies.items() if "reason" not in study}
        if settings.tagger:
            tags = runner.run("tag", partial(_tags, runner, [excerpts[name] for name in usable], settings.tagger, memo))
            usable = {
                name: study | {"model_tags": each} for (name, study), each in zip(usable.items(), tags, strict=True)
            }
    rejections = [
        Rejection(name, row, **study) for row, (name, study) in enumerate(studies.items(), 1) if name not in usable
    ]
    if not usable:
        raise InputError(f"no file in {audio} is usable: {rejections[0].detail}")
    captions = runner.run("write captions", partial(write_captions, list(usable.values()), settings.llm))
    tracks = [
        CaptionedTrack(name, excerpts[name], usable[name], *each) for name, each in zip(usable, captions, strict=True)
    ]
    return tracks, rejections


def _study(folder: Path, seed: int, names: list[str]) -> tuple[str, dict[str, Any], bytes | None]:
    (name,) = names
    return name, *study_track(folder / name, name, seed)


def _lost(name: str, loss: Loss) -> tuple[str, dict[str, Any], bytes | None]:
    return name, {"reason": loss.reason, "detail": loss.detail(name)}, None


def _tags(runner: Runner, excerpts: list[Path], tagger: str, memo: Memo) -> list[list[str]]:
    keys = {path: digest(path.name, tagger) for path in excerpts}
    if untagged := [path for path, key in keys.items() if memo.get(key) is None]:
        tag = load_tagger(tagger)
        with runner.progress("tag", len(untagged), "track") as advance:
            for path in untagged:
                memo.put(keys[path], tag(path))
                advance(1)
    return [memo.get(key) for key in keys.values()]


def make_captioned_set(
    runner: Runner, audio: Path, out: Path, config: Path | None, overrides: dict[str, Any], overwrite: bool = False
) -> dict[str, Any]:
    settings = load_settings(CaptionSettings, config, overrides)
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
            files[name] = "".join(json.dumps(row) + "\n" for row in rows)
        FolderOutputs(local, overwrite).write(files).report(runner.note)
    return {"clips": len(tracks), "rejected": len(rejections), "out": str(out.absolute())}


def _excerpt_file(track: str) -> str:
    return f"{audio_name(track, 0, 0)}.flac"
