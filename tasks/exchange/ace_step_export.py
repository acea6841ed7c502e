"""What ACE-Step 1.5's trainers read. They take all audio under a folder, so only the training split is written."""

import json
from collections import Counter
from functools import cached_property
from typing import Any

from intempo.data_contracts.augmentation import Augmentation
from intempo.data_contracts.manifest import SUBSET_FILES
from intempo.tasks.exchange.exporter import Exporter, Row, TextFiles, description, stem, tags
from intempo.tasks.exchange.lyrics import lyrics_of_clip
from intempo.tasks.storage.files import open_parquet

_INSTRUMENTAL = "[Instrumental]"


class AceStepExporter(Exporter):
    def audio_file(self, row: Row) -> str | None:
        is_usable = SUBSET_FILES[row["subset"]] == "train" and self._lyrics(row) is not None
        return super().audio_file(row) if is_usable else None

    def text_files(self) -> TextFiles:
        samples, untimed, wordless = [], set(), set()
        for row in self.one_row_per_audio("train"):
            if (lyrics := self._lyrics(row)) is None:
                untimed.add(row["source_id"])
                continue
            if set(tags(row, "voice")) - {"instrumental"} and not row.get("lyrics"):
                wordless.add(row["source_id"])
            yield f"train/{stem(row)}.json", json.dumps(_annotation(row))
            yield f"train/{stem(row)}.lyrics.txt", lyrics or _INSTRUMENTAL
            samples.append(
                _annotation(row)
                | {"audio_path": self.audio_file(row), "filename": f"{stem(row)}.flac", "labeled": True}
                | {"genre": ", ".join(tags(row, "genre")), "duration": round(row["duration"])}
                | {"lyrics": lyrics or _INSTRUMENTAL, "raw_lyrics": lyrics, "is_instrumental": not lyrics}
            )
        self.entries = len(samples)
        # The command-line trainer reads only this file; without it, it takes each file's name for the caption.
        metadata = {"num_samples": len(samples), "all_instrumental": all(each["is_instrumental"] for each in samples)}
        yield "dataset.json", json.dumps({"metadata": metadata, "samples": samples}, indent=1)

        if self.shards("validation") or self.shards("test"):
            self.notes.append("Left out the validation and test clips, as ACE-Step trains on all that it finds.")
        if untimed:
            self.notes.append(
                f"Left out {len(untimed):,} sources, such as {min(untimed)}, whose lyrics span several clips. "
                "Give their lines times, as in [01:23.45], or build with --clip-seconds whole."
            )
        if wordless:
            self.notes.append(
                f"{len(wordless):,} sources, such as {min(wordless)}, are tagged with a voice but have no lyrics. "
                "ACE-Step will take them for instrumentals."
            )

    def _lyrics(self, row: Row) -> str | None:
        if not row.get("lyrics"):
            return ""
        end = row["offset"] + row["duration"] * Augmentation.from_record(row).rate
        return lyrics_of_clip(row["lyrics"], row["offset"], end, self._clip_counts[row["source_id"]] == 1)

    @cached_property
    def _clip_counts(self) -> Counter[str]:
        clips = set()
        for shard in self.shards("train"):
            with open_parquet(shard) as file:
                clips |= {(row["source_id"], row["clip"]) for row in file.read(["source_id", "clip"]).to_pylist()}
        return Counter(source for source, _ in clips)


def _annotation(row: Row) -> dict[str, Any]:
    """Return a clip's caption and its known labels. The trainer writes N/A for a label that is left out."""
    labels = {
        "bpm": row["bpm"] and round(row["bpm"]),
        "keyscale": row["key"],
        "timesignature": row["meter"] and str(row["meter"]),
    }
    return {"caption": description(row)} | {name: value for name, value in labels.items() if value}
