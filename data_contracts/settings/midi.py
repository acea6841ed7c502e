"""Settings for MIDI datasets and models."""

from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from intempo.data_contracts.settings.base import Settings
from intempo.data_contracts.settings.training import LoopSettings

MIDI_MODEL_NAME = "intempo_midi_model.json"
MIDI_MODEL_VERSION = 1
Conditioning = Literal["cluster", "prefix", "none"]


class WikipediaSettings(Settings):
    contact: str = Field(min_length=5, pattern=r"^[ -~]+$")  # both services ask for one in every request
    musicbrainz: str = "https://musicbrainz.org/ws/2"
    wikidata: str = "https://www.wikidata.org/w/api.php"
    wikipedia: str = "https://en.wikipedia.org/w/api.php"
    requests_per_second: float = Field(1, gt=0)


class MidiBuildSettings(Settings):
    recipe: Literal["default", "paper"] = Field("default", description="'paper' keeps each piece's own tempo and key.")
    seed: int = Field(0, description="Decides every random draw.")
    wikipedia: WikipediaSettings | None = None


class ClusterSettings(Settings):
    embedding: str = Field("sentence-transformers/all-MiniLM-L6-v2", description="tfidf, word2vec or a hub model.")
    clusters: PositiveInt | None = Field(None, le=4096, description="Default: the best of a search.")
    seed: int = Field(0, description="Decides every random draw.")


class MidiTrainSettings(LoopSettings, ClusterSettings):
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "tiny": {"width": 128, "layers": 3, "heads": 4, "dropout": 0, "context_events": 128, "batch_size": 6}
        | {"steps": 1600, "learning_rate": 3e-3, "ema_decay": 0.98, "checkpoint_every": 400},
        "small": {"steps": 100_000, "batch_size": 16, "accumulation": 4, "learning_rate": 6e-4}
        | {"warmup_steps": 1000, "checkpoint_every": 2000},
        "fine-tune": {"steps": 2000, "batch_size": 4, "learning_rate": 3e-5, "ema_decay": 0.99},
    }

    # GPT-2 small, as in the paper. A model to fine-tune brings its own size.
    width: PositiveInt = 768
    layers: PositiveInt = 12
    heads: PositiveInt = 12
    dropout: float = Field(0.1, ge=0, lt=1)
    context_events: int = Field(341, ge=16, le=341)
    conditioning: Conditioning = Field("cluster", description="How the text reaches the model.")
    init_from: str | None = Field(None, description="A model to fine-tune: a folder or a hub id.")
    lora_rank: None = None


class MidiModelConfig(Settings):
    """The defaults describe a public anticipatory checkpoint, which has no such file."""

    format: Literal["intempo-midi-model"] = "intempo-midi-model"
    format_version: int = MIDI_MODEL_VERSION
    steady: bool = False
    context_events: int = 341
    conditioning: Conditioning = "none"
    provenance: dict[str, Any] = Field(default_factory=dict)
