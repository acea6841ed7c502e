"""An evaluation's files: results.json, clips.parquet and report.html."""

import io
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.schema import CLIP_SCHEMA
from intempo.data_contracts.sources import Span
from intempo.tasks.audio.decoding import encode, read_audio
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.control import PAPER_METRICS, TIMED_METRICS
from intempo.tasks.evaluation.results import ScoredTake, SystemResult
from intempo.tasks.reports.pictures import spectrogram
from intempo.tasks.reports.rendering import render
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.outputs import Content, FolderOutputs

REAL = "real audio"
CLIPS_NAME = "clips.parquet"
RESULT_NAMES = (CLIPS_NAME, "report.html", "results.json")
_SHOWN_AT_EACH_END = 3
_SHOWN_SECONDS = 30
_RATE = 16_000
_FEATURES = pa.struct([CLIP_SCHEMA.field(name) for name in ("bpm", "meter", "key", "beats", "chords")])
_CLIPS_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("system", "id", "prompt", "path", "error")),
        *((name, pa.float64()) for name in PAPER_METRICS + TIMED_METRICS),
        ("heard", _FEATURES),
    ]
)


def write_results(
    outputs: FolderOutputs,
    shown_as: Path,
    systems: list[SystemResult],
    facts: dict[str, Any],
    note: Callable[[str], None],
) -> tuple[dict[str, Any], str]:
    """Write the files, and return the results and a Markdown summary. `clips` and `control` are the first system's."""
    out = outputs.folder
    described = {
        system.name: {
            "clips": len(system.takes),
            "refused": sum(each.take.error is not None for each in system.takes),
            **{
                group: {name: asdict(estimate) for name, estimate in getattr(system, group).items()}
                for group in ("control", "quality", "predictors")
            },
        }
        for system in systems
    }
    results = {
        "clips": len(systems[0].takes),
        "control": {name: estimate.value for name, estimate in systems[0].control.items()},
        "systems": described,
        **facts,
        "report": str(shown_as / "report.html"),
    }
    rows = [
        {"system": system.name, **vars(each.take), **each.scores}
        | {"path": each.take.path and str(each.take.path).removeprefix(f"{out}/"), "heard": each.heard.to_record()}
        for system in systems
        for each in system.takes
    ]
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, _CLIPS_SCHEMA), table)
    examples = {system.name: _examples(system) for system in systems if system.name != REAL}
    page = render("evaluation.html", systems=described, examples=examples, **facts)
    files: dict[str, Content] = {
        CLIPS_NAME: table.getvalue(),
        "report.html": page,
        "results.json": json.dumps(results, indent=1) + "\n",
    }
    outputs.write(files).report(note)
    return results, render("evaluation.md", systems=described, **facts)


def saved_takes(out: Path) -> dict[str, list[Take]]:
    """Return each system's takes from an evaluation whose audio is in its own folder."""
    if not (out / CLIPS_NAME).is_file():
        raise InputError(f"{out} is not an evaluation: it has no {CLIPS_NAME}")
    systems: dict[str, list[Take]] = {}
    for row in open_parquet(out / CLIPS_NAME).read(["system", "id", "prompt", "path"]).to_pylist():
        if row["path"] and (not row["path"].startswith("audio/") or ".." in Path(row["path"]).parts):
            raise InputError(f"the audio of {out} is in other folders; name them with --compare, and give --prompts")
        systems.setdefault(row["system"], []).append(Take(row["id"], row["prompt"], row["path"] and out / row["path"]))
    return systems


def _examples(system: SystemResult) -> dict[str, list[dict[str, Any]]]:
    ranked = [each for each in system.takes if each.take.path and each.overall is not None]
    ranked.sort(key=lambda each: -(each.overall or 0))
    best, rest = ranked[:_SHOWN_AT_EACH_END], ranked[_SHOWN_AT_EACH_END:]
    return {"Best": [*map(_example, best)], "Worst": [*map(_example, rest[::-1][:_SHOWN_AT_EACH_END])]}


def _example(scored: ScoredTake) -> dict[str, Any]:
    assert scored.take.path
    audio = read_audio(scored.take.path, Span(0, _SHOWN_SECONDS))
    flac = encode(audio.at_rate(_RATE), _RATE)
    return {"scored": scored, "seconds": audio.duration, "flac": flac, "jpeg": spectrogram(audio)}
