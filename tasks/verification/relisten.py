"""Analyse variants again, to see how often their transformed labels are what the audio sounds like."""

from pathlib import Path

from intempo.data_contracts.features import Features
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.build import Recipe
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import decode
from intempo.tasks.evaluation.control import Scores, control_scores
from intempo.tasks.storage.files import open_parquet

TEMPO_TOLERANCE = 0.04


def relisten(shard: Path, count: int, recipe: Recipe) -> list[Scores]:
    """Score `count` of a shard's variants, in percent. A label that a row does not state is not scored."""
    scores = []
    with open_parquet(shard) as file:
        places = [
            (digest(row["id"]), group, number)
            for group in range(file.num_row_groups)
            for number, row in enumerate(file.read_row_group(group, ["id", "subset"]).to_pylist())
            if row["subset"] == "augmented"
        ]
        for _, group, number in sorted(places)[:count]:
            (row,) = file.read_row_group(group).slice(number, 1).to_pylist()
            heard = extract_features(decode(row["audio"]["bytes"]), recipe)
            scores.append(label_scores(Features.from_record(row), heard))
    return scores


def label_scores(stated: Features, heard: Features) -> Scores:
    scored = control_scores(stated, heard)
    tempo = stated.bpm and 100.0 * (abs((heard.bpm or 0) / stated.bpm - 1) <= TEMPO_TOLERANCE)
    names = {"beats": "beat_F", "metre": "BM", "key": "CK", "chords": "chord_accuracy"}
    return {"tempo": tempo} | {name: scored[metric] for name, metric in names.items()}
