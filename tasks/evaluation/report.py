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
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio.encoding import encode
from intempo.tasks.evaluation.cases import REAL, Take
from intempo.tasks.evaluation.control import PAPER_METRICS, TIMED_METRICS
from intempo.tasks.evaluation.names import METRIC_NAMES
from intempo.tasks.evaluation.results import ScoredTake, SystemResult
from intempo.tasks.reports.pictures import spectrogram
from intempo.tasks.reports.rendering import render
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.outputs import Content, FolderOutputs

CLIPS_NAME = "clips.parquet"
RESULT_NAMES = (CLIPS_NAME, "report.html", "results.json")
DEFAULT_PREFIX = "default_"  # of the columns that hold what the default recipe's listener heard
_GROUP_TITLES = {
    "control": "Percent right, by the paper's listener",
    "default_control": "Percent right, by the default recipe's listener",
    "quality": "Sound; lower is better",
    "predictors": "The beat and chord predictors, against the real clips' labels",
}
_SHOWN_AT_EACH_END = 3
_SHOWN_SECONDS = 30
_RATE = 16_000
_FEATURES = pa.struct([CLIP_SCHEMA.field(name) for name in ("bpm", "meter", "key", "beats", "chords")])
_CLIPS_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("system", "id", "prompt", "path", "error")),
        *((prefix + name, pa.float64()) for prefix in ("", DEFAULT_PREFIX) for name in PAPER_METRICS + TIMED_METRICS),
        ("heard", _FEATURES),
        (f"{DEFAULT_PREFIX}heard", _FEATURES),
        ("is_copy", pa.bool_()),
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
            "copies": system.copies,
            **{
                group: {name: asdict(estimate) for name, estimate in getattr(system, group).items()}
                for group in _GROUP_TITLES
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
        {"system": system.name, **vars(each.take), **_hearing(each, ""), **_hearing(by_default, DEFAULT_PREFIX)}
        | {"path": each.take.path and str(each.take.path).removeprefix(f"{out}/")}
        | {"is_copy": None if system.copies is None else each.take.id in system.copies}
        for system in systems
        for each, by_default in zip(system.takes, system.default_takes, strict=True)
    ]
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, _CLIPS_SCHEMA), table)
    examples = {system.name: _examples(system) for system in systems if system.name != REAL}
    shown = {"systems": described, "titles": _GROUP_TITLES, "names": METRIC_NAMES, **facts}
    page = render("evaluation.html", examples=examples, **shown)
    files: dict[str, Content] = {
        CLIPS_NAME: table.getvalue(),
        "report.html": page,
        "results.json": json.dumps(results, indent=1) + "\n",
    }
    outputs.write(files).report(note)
    return results, render("evaluation.md", **shown)


def _hearing(scored: ScoredTake, prefix: str) -> dict[str, Any]:
    return {prefix + name: value for name, value in {**scored.scores, "heard": scored.heard.to_record()}.items()}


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
