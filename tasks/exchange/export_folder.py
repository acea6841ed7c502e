"""Make a folder ready for an export, under the rule for replacing files."""

from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.sharing import ExportFormat
from intempo.data_contracts.sources import SPLITS
from intempo.tasks.exchange.musicbench_fields import FILE_NAMES
from intempo.tasks.storage.files import write_atomically
from intempo.tasks.storage.locks import check_claim
from intempo.tasks.storage.outputs import FolderOutputs

_MARKER = ".intempo-export"
_AUDIO_FOLDERS = ("data", "data_aug2", *SPLITS)


def claim_export(out: Path, dataset_version: str, format: ExportFormat, overwrite: bool) -> FolderOutputs:
    """Return the folder's outputs. An export of other rows is cleared away, as its splits may have been others."""
    marker, outputs = out / _MARKER, FolderOutputs(out, overwrite)
    content = dataset_version if format == "musicbench" else f"{dataset_version} {format}"
    check_claim(out, _MARKER, "an intempo export", overwrite)
    outputs.check(outputs.checksums())
    if marker.is_file() and (earlier := marker.read_text()) != content:
        if not overwrite:
            other = "in another format" if earlier.partition(" ")[0] == dataset_version else "of other rows"
            raise InputError(f"{out} holds an export {other}; choose another folder, or replace it with --overwrite")
        # An interrupted export has audio but no checksums.
        clips = [f"{folder}/{path.name}" for folder in _AUDIO_FOLDERS for path in (out / folder).glob("*@[0-9]*.*")]
        outputs.discard([*outputs.checksums(), *FILE_NAMES.values(), *clips])
    write_atomically(marker, content)
    return outputs
