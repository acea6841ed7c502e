"""What AudioCraft's trainer reads: a manifest for each split, JSON beside each file, and a datasource config."""

import json
from typing import Any

import yaml

from intempo.data_contracts.sources import SPLITS
from intempo.tasks.exchange.exporter import Exporter, Row, TextFiles, description, stem, tags
from intempo.tasks.storage.files import json_lines


class AudioCraftExporter(Exporter):
    def text_files(self) -> TextFiles:
        # The trainer takes a relative path to start from its own working folder.
        root, channels = self.out.absolute(), 1
        folders = {split: str(root / split) for split in filter(self.shards, SPLITS)}
        for split in folders:
            files = []
            for row in self.one_row_per_audio(split):
                yield f"{split}/{stem(row)}.json", json.dumps(_music_info(row))
                path = f"{root}/{self.audio_file(row)}"
                files.append({"path": path, "duration": row["duration"], "sample_rate": row["sample_rate"]})
                channels = max(channels, row.get("channels") or 1)
            self.entries += len(files)
            yield f"{split}/data.jsonl", json_lines(files)
        valid = folders.get("validation", folders.get("train"))
        if "validation" not in folders:
            self.notes.append("The dataset has no validation split, so dset.yaml validates on the training clips.")
        datasource = {
            "max_sample_rate": self.manifest.settings["sample_rate"],
            "max_channels": channels,
            "train": folders.get("train"),
            "valid": valid,
            "evaluate": folders.get("test", valid),
            "generate": valid,
        }
        yield "dset.yaml", "# @package __global__\n\n" + yaml.safe_dump({"datasource": datasource}, sort_keys=False)


def _music_info(row: Row) -> dict[str, Any]:
    """Return the fields of AudioCraft's MusicInfo. It refuses a file that lacks one, and reads null as unknown."""
    return {
        "name": stem(row),
        "description": description(row),
        "title": row.get("title"),
        "artist": row.get("artist"),
        "key": row["key"],
        "bpm": row["bpm"] and round(row["bpm"]),
        "genre": ", ".join(tags(row, "genre")) or None,
        "instrument": ", ".join(tags(row, "instrument")) or None,
        "moods": tags(row, "mood"),
        "keywords": tags(row, "voice"),
    }
