"""Appendix F of the Mustango paper: excerpts, tags, captions, and control sentences."""

from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.correcting import corrected
from intempo.data_contracts.prompts.sentences import control_sentences, controls_of, draw_topics, full_stop
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.settings.evaluation import CaptionSettings
from intempo.data_contracts.settings.parameters import CaptionParameters
from intempo.data_contracts.sources import Rejection
from intempo.tasks.analysis.downloads import MUSICNN_WEIGHTS
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.captioning.excerpts import study_track
from intempo.tasks.captioning.writing import ask_for_captions, plain_caption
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

_REVISION = 3  # raise when a track would be studied otherwise
_TABLES = ("prompts_none.jsonl", "prompts_all.jsonl", "prompts_mix.jsonl", "rejected.jsonl")


def caption_music(runner: Runner, parameters: CaptionParameters) -> dict[str, Any]:
    settings, overwrite = parameters.settings_of(CaptionSettings), parameters.overwrite
    audio, out = location(parameters.audio), location(parameters.out)
    if not (folder := runner.run("list sources", audio, AudioFolder, audio)).tracks:
        raise InputError(f"{audio} holds no audio files")
    FolderOutputs(out, overwrite).check([*_TABLES, *(f"audio/{_excerpt_file(name)}" for name in folder.tracks)])
    with (
        LanguageModel(settings.llm) if settings.llm else nullcontext() as model,
        claimed(out, ".intempo-captions", "captioning", overwrite) as (local, work),
    ):
        if model:
            model.check_key()
        studies, excerpts = _study_tracks(runner, folder, work, settings)
        rejections = [Rejection(n, row, **s) for row, (n, s) in enumerate(studies.items(), 1) if "reason" in s]
        if not (usable := {name: study for name, study in studies.items() if "reason" not in study}):
            raise InputError(f"no file in {audio} is usable: {rejections[0].detail}")
        tables = runner.run(
            "write captions", f"of {len(usable):,} tracks", _prompt_tables, usable, model, settings.seed
        )
        files: dict[str, str | Path] = {f"audio/{_excerpt_file(name)}": excerpts[name] for name in usable}
        files |= zip(_TABLES, map(json_lines, [*tables, map(asdict, rejections)]), strict=True)
        FolderOutputs(local, overwrite).write(files).report(runner.note)
    return {"clips": len(usable), "rejected": len(rejections), "out": str(out.absolute())}


def _study_tracks(
    runner: Runner, folder: AudioFolder, work: Path, settings: CaptionSettings
) -> tuple[dict[str, Any], dict[str, Path]]:
    """Return each track's study and the path of its excerpt. `work` keeps both, so a track is studied once."""
    fetch_extractors()
    MUSICNN_WEIGHTS.folder()
    files = {}
    with Memo(work / "captions.sqlite") as memo:
        for name in folder.tracks:
            key = digest(_REVISION, name, folder.identity(folder.root / name), settings.seed, settings.tagger)
            files[name] = key, (folder.root / name, name, excerpt := work / "excerpts" / f"{key}.flac")
            if "tags" in (memo.get(key) or ()) and not excerpt.exists():
                memo.put(key, None)
        studies = remembered(runner, memo, "features", files, partial(_study, settings), most=1)
    return studies, {name: track[2] for name, (_, track) in files.items()}


def _study(settings: CaptionSettings, track: tuple[Path, str, Path]) -> dict[str, Any]:
    path, name, excerpt = track
    study, flac = study_track(path, name, settings.seed, settings.tagger)
    if flac:
        write_atomically(excerpt, flac)
    return study


def _prompt_tables(studies: dict[str, Any], model: LanguageModel | None, seed: int) -> list[list[dict[str, Any]]]:
    """Return the prompts with no control sentences, with all of them, and with a mix."""
    tags = [study["tags"] for study in studies.values()]
    replies = ask_for_captions(model, tags) if model else [None] * len(tags)
    tables: list[list[dict[str, Any]]] = [[], [], []]
    for (name, study), reply in zip(studies.items(), replies, strict=True):
        features, rng = Features.from_record(study["features"]), rng_for(seed, name, "captions")
        caption = corrected(reply, features) if reply else plain_caption(study["tags"], features, rng)
        sentences = control_sentences(controls_of(features, None, rng), rng)
        mix = draw_topics(list(sentences), BuildSettings().sentence_weights, rng)
        origin = {"track": name, "track_offset": study["start"], "writer": "llm" if reply else "rules"}
        for table, topics in zip(tables, ([], list(sentences), mix), strict=True):
            prompt = " ".join([full_stop(caption), *(sentences[topic] for topic in topics)])
            table.append({"file": _excerpt_file(name), "prompt": prompt, **origin, **study["features"]})
    return tables


def _excerpt_file(track: str) -> str:
    return f"{audio_name(track, 0, 0)}.flac"
