"""The files of a dataset or a model that are fit to share: those that loading it needs, and its card."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import MANIFEST_NAME, Manifest
from intempo.data_contracts.midi.dataset import PIECES_NAME
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME, ModelConfig
from intempo.data_contracts.recordings import RECORDINGS_NAME
from intempo.data_contracts.settings.midi import MIDI_MODEL_NAME, MidiModelConfig
from intempo.data_contracts.versioned import parse_versioned
from intempo.model.layout import TRAINED_ON_NAME
from intempo.tasks.exchange.local_paths import without_local_paths
from intempo.tasks.reports.rendering import render
from intempo.tasks.storage.any_manifest import load_any_manifest
from intempo.tasks.storage.files import sha256_of
from intempo.tasks.storage.shard_store import CARD_NAME
from intempo.tasks.storage.shards import STORED_NAME

_MODEL_CONFIGS: dict[str, Any] = {MODEL_CONFIG_NAME: ModelConfig, MIDI_MODEL_NAME: MidiModelConfig}
_MODEL_FILES = (*_MODEL_CONFIGS, TRAINED_ON_NAME, "config.json", "generation_config.json", "*.safetensors")
_MODEL_FOLDERS = ("text_encoder", "text_embedder", "predictors")
_DATASET_FILES = (MANIFEST_NAME, RECORDINGS_NAME, PIECES_NAME)
_RECORDS = ("provenance", "text_encoder")  # fields of a config that loading does not follow
_FULL_PATH = re.compile(r"/|~/|[A-Za-z]:[/\\]|\w+://")
# What a dataset's card says of the owner's inputs, and of the two files that list them.
_FOR_THE_OWNER = re.compile(r"^Note: `.*`\n\n?| `rejected\.jsonl` lists .*? to play\.", re.MULTILINE)

Files = dict[str, Path | bytes]  # by their names in the repository


@dataclass(frozen=True)
class Bundle:
    kind: Literal["dataset", "model"]
    files: Files
    summary: str  # a few words on what it is

    def has_place_for(self, name: str) -> bool:
        """Return whether a bundle of this kind could have a file of this name, leaving aside its card and licence."""
        if self.kind == "model":
            return _is_model_file(name)
        return name in _DATASET_FILES or (name.startswith("data/") and bool(STORED_NAME.fullmatch(name[5:])))

    def was_pushed_to(self, names: list[str]) -> bool:
        """Return whether a repository with these files holds a bundle of this kind."""
        return any(name in names for name in (_MODEL_CONFIGS if self.kind == "model" else [MANIFEST_NAME]))


def read_bundle(folder: Path, repo_id: str) -> Bundle:
    """Gather the audio or MIDI dataset or model in a local folder, as it is to appear in a repository."""
    licences: Files = {path.name: path for path in sorted(folder.glob("LICEN[CS]E*")) if _is_kept(path.name)}
    if (folder / MANIFEST_NAME).is_file():
        return _dataset_bundle(folder, repo_id, licences)
    for name in _MODEL_CONFIGS:
        if (folder / name).is_file():
            return _model_bundle(folder, name, repo_id, licences)
    unfinished = "; its training has not finished" if (folder / "training").is_dir() else ""
    raise InputError(f"{folder} is not the folder of an intempo dataset or model{unfinished}")


def _dataset_bundle(folder: Path, repo_id: str, files: Files) -> Bundle:
    manifest = load_any_manifest(folder)
    names = [name for split in manifest.membership.values() for name in split]
    if absolute := next(filter(_FULL_PATH.match, names), None):
        raise InputError(
            f"the rows of {folder} name their files by full paths, such as {absolute}, which a push would give away; "
            "make the table's names relative to the audio folder, and build again"
        )
    for shard in manifest.shards:
        if not (path := folder / shard.path).is_file() or sha256_of(path) != shard.sha256:
            raise InputError(f"{path} is missing or damaged; 'intempo verify {folder}' checks every shard")
        files[shard.path] = path
    files |= {name: folder / name for name in _DATASET_FILES if (folder / name).is_file()}

    record = json.loads((folder / MANIFEST_NAME).read_bytes())
    # A rebuild keeps a dataset's settings, and must not call a language model for someone who never asked.
    llm = without_local_paths(record["settings"].pop("llm", None))
    notes = [f"The language model was {llm['model']}."] if llm else []
    settings = without_local_paths(record["settings"])
    files[MANIFEST_NAME] = _as_json(record | {"settings": settings, "inputs": None, "notes": notes})

    if (folder / CARD_NAME).is_file():
        card = _FOR_THE_OWNER.sub("", (folder / CARD_NAME).read_text()).replace("path/to/this/folder", repo_id)
    elif isinstance(manifest, Manifest):
        raise InputError(f"{folder} has no {CARD_NAME}; write one, or build the dataset again")
    else:
        card = render("midi_card.md", manifest=manifest, repo_id=repo_id)
    return Bundle("dataset", files | {CARD_NAME: card.encode()}, f"dataset version {manifest.dataset_version}")


def _model_bundle(folder: Path, config_name: str, repo_id: str, files: Files) -> Bundle:
    parse_versioned(_MODEL_CONFIGS[config_name], path := folder / config_name, path.read_bytes)
    config = json.loads(path.read_bytes())
    shared = without_local_paths(config)
    if needed := [name for name in config if shared[name] != config[name] and name not in _RECORDS]:
        raise InputError(f"{folder} would not load elsewhere: its {needed[0]} is on this machine")

    paths = [*folder.iterdir(), *(path for name in _MODEL_FOLDERS for path in (folder / name).rglob("*"))]
    for path in sorted(filter(Path.is_file, paths)):
        if _is_model_file(name := path.relative_to(folder).as_posix()):
            files[name] = _without_source(path) if path.name in ("config.json", "tokenizer_config.json") else path
    files[config_name] = _as_json(shared)

    if (folder / CARD_NAME).is_file():
        files[CARD_NAME] = folder / CARD_NAME
    else:
        facts = {"is_midi": config_name == MIDI_MODEL_NAME, "files": list(files), "repo_id": repo_id}
        files[CARD_NAME] = render("model_card.md", config=shared, **facts).encode()
    return Bundle("model", files, "model")


def _is_model_file(name: str) -> bool:
    folder, _, rest = name.partition("/")
    is_listed = folder in _MODEL_FOLDERS if rest else any(fnmatchcase(name, pattern) for pattern in _MODEL_FILES)
    return is_listed and _is_kept(name)


def _is_kept(name: str) -> bool:
    """Return whether a file is neither hidden nor a backup."""
    return "/." not in f"/{name}" and not name.endswith(".bak")


def _without_source(config: Path) -> bytes:
    """Return a transformers config without the settings in which some versions record where it was loaded from."""
    settings = json.loads(config.read_bytes())
    return _as_json({name: settings[name] for name in settings if not name.endswith(("name_or_path", "_file"))})


def _as_json(record: dict[str, Any]) -> bytes:
    return json.dumps(record, indent=1).encode() + b"\n"
